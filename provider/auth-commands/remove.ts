import { canonicalArn } from "../aws/arn";
import { ClusterAccess } from "../cluster/access";
import type { Host } from "../core/host";
import { applyTask } from "../core/lifecycle";
import { changesOf, type FinishedStep, type Plan } from "../core/plan";
import type { WritingTask } from "../core/resource";
import { quotedList } from "../core/text";
import type { Values } from "../core/values";
import { flag } from "../core/wording";
import { ownersIn, tagName } from "../resources/aws-auth-mapping/access-entries/tags";
import { principalId } from "../resources/aws-auth-mapping/config-map/ledger";
import { declaredBy } from "../resources/aws-auth-mapping/declared";
import { execute } from "../resources/aws-auth-mapping/execute";
import { type Grant, placeOf } from "../resources/aws-auth-mapping/model/effective";
import { readAccess } from "../resources/aws-auth-mapping/observe/access";
import { modeRefusals, planAccess } from "../resources/aws-auth-mapping/plan";
import type { LiveAccess, Proposal } from "../resources/aws-auth-mapping/proposal";
import {
  type AccessIntent,
  type Memory,
  type Request,
  requestOf,
  type Write,
} from "../resources/aws-auth-mapping/request";
import { type Args, args, type Outputs, subject } from "../resources/aws-auth-mapping/schema";
import { BACKEND_NAMES, type Operation } from "../resources/aws-auth-mapping/steps";

/**
 * Takes away the access of the one principal in `inputs`. A destroy only warns if access remains. This fails, because
 * the command would otherwise report a removal that did not happen.
 */
export function removeAccess(host: Host, inputs: Values): Promise<{ principal: string; removedFrom: string[] }> {
  return applyTask(removal, host, inputs, (_live, { args, finished }) => ({
    principal: principalOf(args),
    removedFrom: removedFrom(finished),
  }));
}

/** A removal that will leave access behind makes its changes and then fails. Its plan shows both. */
export const removal: WritingTask<Args, Outputs, Memory, LiveAccess, Operation, Write | undefined> = {
  args,
  afterFailure: "Everyone else's entries are as they were.",
  subject,
  execute,

  async observe(run) {
    const access = await ClusterAccess.openEks(run);
    return access.retry("reading access", (eks) => readAccess(eks, removalOf(run, eks.cluster.authenticationMode)));
  },

  plan(live, _goal, intent) {
    const request = removalOf(intent, live.mode);
    const refusals = modeRefusals(live.mode, request.namedBackend);
    if (refusals.length > 0) return { steps: [], refusals };
    return planAccess(live, request, (plan, proposal) =>
      plan.refusals?.length ? plan : checked(plan, proposal, intent.finished),
    );
  },
};

function principalOf(args: Args): string {
  return canonicalArn(declaredBy(args)[0]?.principal ?? "");
}

function removalOf(intent: AccessIntent, mode: string): Request {
  const { adopt, takeOverFrom, backend } = intent.args;
  return {
    ...requestOf(intent, "absent", mode),
    leaving: [principalOf(intent.args)],
    releasesRest: false,
    keeps: [],
    former: [],
    formerBackend: "accessEntries",
    needsAwsAuth: backend !== "accessEntries",
    untouched: ({ auto: undefined, configMap: "accessEntries", accessEntries: "configMap" } as const)[backend],
    adopt,
    takeOverFrom: adopt ? takeOverFrom : [],
  };
}

/** Adds what follows from the access that the principal will have once the steps have run. */
function checked(plan: Plan<Operation>, proposal: Proposal, finished: readonly FinishedStep[]): Plan<Operation> {
  const { steps = [], warnings = [] } = plan;
  const { leaving, namedBackend } = proposal.request;
  const [principal] = leaving;
  const oneBackendOnly = namedBackend && proposal.live.mode === "API_AND_CONFIG_MAP";
  const caveat = oneBackendOnly
    ? [`Only ${namedBackend} is looked at. Access through the other backend may remain.`]
    : [];
  const remains = remainingAccess(proposal);
  if (remains.length === 0) {
    const unmatched = unmatchedEntries(proposal);
    if (steps.length + finished.length === 0 && unmatched.length > 0)
      return { steps, refusals: unmatched.map((message) => ({ message })) };
    return { ...plan, warnings: [...warnings, ...caveat, ...unmatched] };
  }
  if (steps.length > 0) {
    const failure = [`${principal} will still have access.`, ...remains].join("\n  ");
    return { ...plan, warnings: caveat, laterRefusals: [failure] };
  }
  const removed = removedFrom(finished).map((place) => `It was removed from ${place}.`);
  return { steps, refusals: [{ message: [`${principal} still has access.`, ...removed, ...remains].join("\n  ") }] };
}

function removedFrom(finished: readonly FinishedStep[]): string[] {
  const removes = (kind: Operation["kind"]): boolean =>
    changesOf(finished.filter(({ operation }) => operation.kind === kind)).some(({ action }) => action === "remove");
  return [
    ...(removes("writeEntry") ? [BACKEND_NAMES.accessEntries] : []),
    ...(removes("writeAwsAuth") ? [BACKEND_NAMES.configMap] : []),
  ];
}

/**
 * Describes each entry that will still let the principal in. Its account's entry gives no groups, so that only gets a
 * warning.
 */
function remainingAccess(proposal: Proposal): string[] {
  const { leaving, untouched } = proposal.request;
  const [removed = ""] = leaving;
  const counts = ({ source, principal }: Grant): boolean =>
    source === "accessEntries" || (untouched !== "configMap" && (source !== "mapAccounts" || principal === removed));
  const grants = proposal.after.grantsOf(removed).filter(counts);
  return [...Map.groupBy(grants, ({ source }) => source).values()].flatMap(([grant]) =>
    grant ? [removalAdvice(proposal, grant)] : [],
  );
}

/**
 * Describes the entries that name the role with a path or a session. They give no access, but it would be wrong to say
 * that the role has no entry.
 */
function unmatchedEntries({ nextAwsAuth, request }: Proposal): string[] {
  const entries = request.untouched === "configMap" ? [] : nextAwsAuth?.nonCanonical(request.leaving[0] ?? "");
  return (entries ?? []).map(
    ({ key, entry }) =>
      `${key} line ${entry.line} names ${entry.principal}, which never matches. Pass --adopt to remove it too.`,
  );
}

function removalAdvice({ live, nextAwsAuth, request }: Proposal, grant: Grant): string {
  const place = `Its ${placeOf(grant)}`;
  const { source, principal, sso } = grant;
  if (sso) return `${place} matches it. Edit that with kubectl.`;
  const claims =
    source === "accessEntries"
      ? ownersIn(live.entries.read.get(principal)?.tags ?? {}).filter(
          ({ owner }) => owner !== tagName(request.claimant.owner),
        )
      : (nextAwsAuth?.claims.get(principalId(source, principal)) ?? []);
  if (claims.length === 0) return `${place} is not one that auth add made. Pass --adopt to take it and remove it.`;
  const owners = [...new Set(claims.map(({ owner }) => owner))];
  return `${place} is owned by ${quotedList(owners)}. Remove it there, or pass --adopt ${flag("takeOverFrom", owners)}.`;
}
