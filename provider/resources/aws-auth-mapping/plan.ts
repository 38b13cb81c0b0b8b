import { principalKey } from "../../aws/arn";
import { disputeRefusals, sharedOwnerWarnings } from "../../core/claim-messages";
import type { Plan } from "../../core/legacy";
import type { Change, Refusal } from "../../core/plan";
import { refusalsFrom } from "../../core/refusals";
import { listOfFew } from "../../core/text";
import type { Path } from "../../core/values";
import { inexpressible } from "./access-entries/declared";
import { awsAuthWarnings } from "./config-map/advice";
import type { Decision } from "./decision";
import { guarded } from "./guards";
import type { LiveAccess } from "./live";
import { changeValue, STANDARD, subjectOf } from "./model/access";
import { overlapsOf } from "./overlaps";
import { needsAwsAuth, type Proposal } from "./proposal";
import type { Request } from "./request";
import type { Backend } from "./schema";

export const BACKEND_NAMES: Readonly<Record<Backend, string>> = {
  configMap: "aws-auth",
  accessEntries: "access entries",
};

const MOVE_BEFORE_API_MODE =
  'The cluster\'s authentication mode is API_AND_CONFIG_MAP. Move these mappings with backend: "accessEntries" before ' +
  'the one-way switch to API, after which EKS ignores aws-auth. Set backend: "configMap" to silence this.';

export interface AccessPlan extends Plan {
  /** What the changes were made from, guards included. Unset if the cluster is not up, or cannot be planned for. */
  readonly proposal?: Proposal | undefined;
  /** Set by `auth remove` if access will remain. It is the error that follows once the changes are made. */
  readonly laterRefusal?: string;
}

/** Plans the request from what was read, guards included. It sends no request. */
export function planAccess(live: LiveAccess, request: Request): AccessPlan {
  const refusals = modeRefusals(live.mode, request);
  if (refusals.length > 0) return { changes: [], refusals };
  try {
    const { proposal, refusals: guardRefusals } = guarded(live, request);
    return planOf(proposal, guardRefusals);
  } catch (error) {
    // The parsers throw for a key that cannot be edited, a damaged record of owners and a map that would not fit.
    return { changes: [], refusals: refusalsFrom(error) };
  }
}

function planOf(proposal: Proposal, guardRefusals: readonly string[]): AccessPlan {
  const { live, request, decisions } = proposal;
  const { claimant, backend, takeOverFrom } = request;
  const diffs = [proposal.entries, proposal.awsAuth].filter((diff) => diff !== undefined);
  const overlaps = overlapsOf(proposal);
  const disputes = [...diffs.flatMap((diff) => diff.disputes), ...overlaps.disputes];
  const conflicts = decisions.flatMap(({ conflict, notInIam }) =>
    conflict ? { message: conflict, retried: notInIam } : [],
  );
  // Editing the YAML can fail, so the edit is forced now to make that failure part of the plan.
  void proposal.nextAwsAuth;
  return {
    proposal,
    changes: changesOf(proposal),
    refusals: [
      ...guardRefusals.map((message) => ({ message })),
      ...conflicts,
      ...overlaps.conflicts.map((message) => ({ message })),
      ...disputeRefusals(claimant, disputes, takeOverFrom),
    ],
    warnings: [
      ...(backend === "configMap" && live.awsAuth ? awsAuthWarnings(live.awsAuth) : []),
      ...decisions.flatMap(({ warning }) => warning ?? []),
      ...emptyNameWarnings(proposal),
      ...lostClaimWarnings(proposal),
      ...overlaps.warnings,
      ...(backend
        ? sharedOwnerWarnings(
            claimant,
            diffs.flatMap((diff) => diff.otherInstances),
          )
        : []),
      ...(backend === "configMap" && !request.namedBackend && live.mode === "API_AND_CONFIG_MAP"
        ? [MOVE_BEFORE_API_MODE]
        : []),
    ],
    notes: overlaps.notes,
  };
}

/** An empty name is accepted so that an entry which has one can be shared. In a new entry it is probably a mistake. */
function emptyNameWarnings({ request, decisions }: Proposal): string[] {
  const writes = ({ action }: Decision): boolean => action === "add" || action === "update";
  return request.declared
    .filter(({ hasEmptyName, from }) => hasEmptyName && decisions.some((each) => each.from === from && writes(each)))
    .map(
      ({ principal }) => `${subjectOf(principal)} is declared with an empty username or group, which RBAC cannot bind.`,
    );
}

/** Other owners' claims may have been lost with this resource's, so the entry cannot count as its own again. */
function lostClaimWarnings({ request, decisions }: Proposal): string[] {
  const former = new Set(request.formerBackend === request.backend ? request.former.map(principalKey) : []);
  const lost = decisions.filter(({ unowned, principal }) => unowned && former.has(principalKey(principal)));
  if (lost.length === 0) return [];
  const subjects = listOfFew(
    lost.map(({ principal }) => subjectOf(principal)),
    10,
  );
  return [
    `The record of who owns ${subjects} has been lost. Another resource may rely on that access, so it will stay ` +
      "after a destroy. If none does, apply once with adopt: true.",
  ];
}

function changesOf({ live, request, decisions, awsAuth, retired }: Proposal): Change[] {
  const { backend, formerBackend, done } = request;
  const namesBackend = (decision: Decision): boolean =>
    backend ? backendOf(decision) !== backend : live.mode === "API_AND_CONFIG_MAP";
  const writing = decisions.filter(({ action }) => action);
  const changes = writing.map((decision) => changeOf(decision, namesBackend(decision)));
  if (awsAuth?.ledger && writing.every(({ source }) => source === "accessEntries")) {
    changes.push({ action: "record", subject: "who owns the entries", within: BACKEND_NAMES.configMap });
  }
  const retirements = retired.map(({ principalArn }): Change => {
    const subject = `the end of the access entry of ${subjectOf(principalArn)}`;
    return { action: "record", subject, within: BACKEND_NAMES.configMap };
  });
  changes.push(...retirements);
  if (!live.awsAuth && needsAwsAuth(live, request)) {
    const reason = `its entries are released once it can be read (${live.awsAuthProblem})`;
    changes.push({ action: "wait", subject: BACKEND_NAMES.configMap, reason });
  }
  if (!backend) return changes;
  const other = backend === "configMap" ? "accessEntries" : "configMap";
  const moves = (formerBackend === other && !done) || writing.some(namesBackend);
  return moves
    ? [{ action: "move", subject: "access", before: BACKEND_NAMES[other], after: BACKEND_NAMES[backend] }, ...changes]
    : changes;
}

export function backendOf({ source }: Decision): Backend {
  return source === "accessEntries" ? source : "configMap";
}

function changeOf(decision: Decision, namesBackend: boolean): Change {
  const { action = "record", principal, source, before, after, reason, from } = decision;
  const values =
    source === "mapAccounts" ? {} : { before: before && changeValue(before), after: after && changeValue(after) };
  const within = namesBackend ? BACKEND_NAMES[backendOf(decision)] : undefined;
  return { action, subject: subjectOf(principal), within, ...values, reason, from: from ?? listOf(decision) };
}

/**
 * A principal that is no longer declared has no path in the arguments. Its list's path is used instead, so that its
 * values are masked if that list holds a secret.
 */
function listOf({ principal, before }: Decision): Path {
  if (before && before.type !== STANDARD) return ["nodeRoles"];
  return [subjectOf(principal).startsWith("role") ? "roleMappings" : "userMappings"];
}

/** Refuses a request that the cluster's authentication mode, or the backend that it leads to, cannot support. */
function modeRefusals(mode: string, request: Request): Refusal[] {
  const { backend, only, namedBackend } = request;
  const asked = only ? namedBackend : backend;
  if (asked === "configMap" && mode === "API") {
    const ignored = "the cluster's authentication mode is API, in which EKS ignores aws-auth.";
    return [{ message: `${ignored} Leave out "backend" to use access entries.` }];
  }
  if (asked === "accessEntries" && mode === "CONFIG_MAP") {
    const message =
      "the cluster's authentication mode is CONFIG_MAP, which has no access entries or policies. Switch it to " +
      'API_AND_CONFIG_MAP, which cannot be undone, or leave out "policies", "backend" and node roles of type "auto".';
    return [{ message }];
  }
  const problems = backend === "accessEntries" ? inexpressible(request.declared) : [];
  return problems.map(({ path, message }) => ({ argument: path, message }));
}
