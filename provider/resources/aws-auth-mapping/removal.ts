import { z } from "zod";
import { canonicalArn } from "../../aws/arn";
import { ClusterAccess } from "../../cluster/access";
import type { Intent, Resource } from "../../core/legacy";
import { ownersIn, tagName } from "./access-entries/tags";
import { listFlag } from "./command-line";
import { principalId } from "./config-map/ledger";
import { declaredBy } from "./declared";
import { execute } from "./execute";
import type { LiveAccess } from "./live";
import { type Grant, placeOf } from "./model/effective";
import { readAccess } from "./observe/access";
import { type AccessPlan, BACKEND_NAMES, planAccess } from "./plan";
import type { Proposal } from "./proposal";
import { type CompletedWrites, type Request, requestOf } from "./request";
import { type Args, args, subject } from "./schema";

const outputs = z.strictObject({ principal: z.string(), removedFrom: z.array(z.string()) });
export type Removal = z.output<typeof outputs>;

type RemovalIntent = Intent<Args, Removal, unknown, CompletedWrites>;

/**
 * The resource behind `auth remove`, which removes one principal's access with the mapping's own plan. A destroy only
 * warns if access remains. This one fails, because the command would otherwise report a removal that did not happen.
 */
export const accessRemoval: Resource<Args, Removal, unknown, LiveAccess, AccessPlan, CompletedWrites> = {
  kind: "AccessRemoval",
  description: "Takes away one principal's access.",
  args,
  outputs,
  replaceOn: [],
  afterFailure: "Everyone else's entries are as they were.",
  subject,

  async observe(run) {
    const access = await ClusterAccess.openEks(run);
    return access.retry("reading access", (eks) =>
      readAccess(eks, removalRequest(run, eks.cluster.authenticationMode)),
    );
  },

  plan(live, _goal, intent) {
    const plan = planAccess(live, removalRequest(intent, live.mode));
    const { proposal, changes, refusals = [], warnings = [] } = plan;
    if (!proposal || refusals.length > 0) return plan;
    const { backend } = intent.args;
    const oneBackendOnly = backend !== "auto" && live.mode === "API_AND_CONFIG_MAP";
    const caveat = oneBackendOnly ? [`Only ${backend} is looked at. Access through the other backend may remain.`] : [];
    const remains = remainingAccess(proposal);
    const principal = principalOf(intent.args);
    if (remains.length === 0) {
      const unmatched = unmatchedEntries(proposal);
      const removes = changes.length > 0 || intent.done !== undefined;
      if (removes || unmatched.length === 0) return { ...plan, warnings: [...warnings, ...caveat, ...unmatched] };
      return { changes, refusals: unmatched.map((message) => ({ message })) };
    }
    if (changes.length > 0) {
      const laterRefusal = [`${principal} will still have access.`, ...remains].join("\n  ");
      return { ...plan, warnings: [...caveat, laterRefusal], laterRefusal };
    }
    const removed = removedFrom(intent).map((place) => `It was removed from ${place}.`);
    return {
      changes,
      refusals: [{ message: [`${principal} still has access.`, ...removed, ...remains].join("\n  ") }],
    };
  },

  execute,
  outcome: (_live, intent) => ({ outputs: { principal: principalOf(intent.args), removedFrom: removedFrom(intent) } }),
};

function principalOf(args: Args): string {
  return canonicalArn(declaredBy(args)[0]?.principal ?? "");
}

function removalRequest(intent: RemovalIntent, mode: string): Request {
  const { adopt, takeOverFrom } = intent.args;
  const request = requestOf({ ...intent, prior: undefined }, "absent", mode);
  return { ...request, only: principalOf(intent.args), former: [], adopt, takeOverFrom: adopt ? takeOverFrom : [] };
}

function removedFrom({ done }: RemovalIntent): string[] {
  return (["accessEntries", "configMap"] as const)
    .filter((each) => done?.removedFrom.includes(each))
    .map((each) => BACKEND_NAMES[each]);
}

/**
 * Describes each entry that will still let the principal in. Its account's entry gives no groups, so that only gets a
 * warning.
 */
function remainingAccess(proposal: Proposal): string[] {
  const { only = "", namedBackend } = proposal.request;
  const counts = ({ source, principal }: Grant): boolean =>
    source === "accessEntries" ||
    (namedBackend !== "accessEntries" && (source !== "mapAccounts" || principal === only));
  const grants = proposal.after.grantsOf(only).filter(counts);
  return [...Map.groupBy(grants, ({ source }) => source).values()].flatMap(([grant]) =>
    grant ? [removalAdvice(proposal, grant)] : [],
  );
}

/**
 * Describes the entries that name the role with a path or a session. They give no access, but it would be wrong to say
 * that the role has no entry.
 */
function unmatchedEntries({ nextAwsAuth, request }: Proposal): string[] {
  const entries = request.namedBackend === "accessEntries" ? [] : nextAwsAuth?.nonCanonical(request.only ?? "");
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
  const quoted = owners.map((owner) => JSON.stringify(owner));
  const flags = listFlag("take-over-from", owners);
  return `${place} is owned by ${quoted.join(", ")}. Remove it there, or pass --adopt ${flags}.`;
}
