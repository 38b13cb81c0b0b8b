import { ArgumentError, UserError } from "../../../core/errors";
import { disagreement } from "../../../core/ownership";
import { lockout } from "../config-map/safety";
import { type Access, type EntryGrant, inexpressible, isAdmin, principalKey } from "./access";
import { type Decision, decideGrant, decideRelease, type Entry, type EntryRequest } from "./decide";

/** The entries that exist, by `principalKey`, among those that the resource wants or may own. */
export type Entries = ReadonlyMap<string, Entry>;

export interface EntriesRequest extends EntryRequest {
  readonly grants: ReadonlyMap<string, EntryGrant>;
  readonly callerArn: string;
  readonly allowLockout: boolean;
  /** What aws-auth gives the caller without an entry. `undefined` if it is not known, and `[]` in `API` mode. */
  readonly callerGroups: readonly string[] | undefined;
  /** Principals, by key, that aws-auth now serves as well as their entries did. */
  readonly movedToAwsAuth: ReadonlySet<string>;
}

export function checkExpressible(
  args: Parameters<typeof inexpressible>[0],
  authenticationMode: string | undefined,
): void {
  const problems = inexpressible(args);
  if (problems.length > 0) throw new ArgumentError(problems);
  if (authenticationMode !== "CONFIG_MAP") return;
  throw new UserError(
    "the cluster's authentication mode is CONFIG_MAP, which has no access entries or policies. Switch it to " +
      'API_AND_CONFIG_MAP, which cannot be undone, or leave out "policies" and "backend".',
  );
}

/** Decides about one principal. Throws if that would lock out the caller, and on a destroy keeps the entry instead. */
export function decide(
  key: string,
  entry: Entry | undefined,
  request: EntriesRequest,
  keptBecause?: string,
  justLeft = false,
): Decision {
  const grant = request.grants.get(key);
  const decision = grant ? decideGrant(entry, grant, request) : decideRelease(entry, request, keptBecause, justLeft);
  const guarded = key === principalKey(request.callerArn) && !request.allowLockout && !request.movedToAwsAuth.has(key);
  if (!guarded || decision.actions.length === 0 || !losesAdmin(entry, decision.after, request.callerGroups))
    return decision;
  if (request.releasing) {
    return decideRelease(
      entry,
      request,
      "removing it would take away the admin access of whoever is running this destroy",
      justLeft,
    );
  }
  const { after } = decision;
  throw lockout(request.callerArn, after && { principal: "", username: after.username ?? "", groups: after.groups });
}

/** Pure. Throws for every conflict at once, so that nothing is written if anything cannot be. */
export function planEntries(entries: Entries, request: EntriesRequest): Map<string, Decision> {
  const keys = new Set([...request.grants.keys(), ...entries.keys()]);
  const decisions = new Map([...keys].map((key) => [key, decide(key, entries.get(key), request)]));
  refuseConflicts([...decisions.values()], request);
  return decisions;
}

export function refuseConflicts(decisions: readonly Decision[], { claim, takeOverFrom }: EntryRequest): void {
  const disputes = decisions.flatMap(({ dispute }) => dispute ?? []);
  const conflicts = decisions.flatMap(({ conflict }) => conflict ?? []);
  if (disputes.length > 0) conflicts.push(disagreement(claim.owner, disputes, takeOverFrom));
  if (conflicts.length > 0) throw new UserError(conflicts.join("\n"));
}

/** Without a route to ask RBAC, any group or username that the caller loses may be what made it an admin. */
function losesAdmin(
  before: Access | undefined,
  after: Access | undefined,
  awsAuthGroups: readonly string[] | undefined,
): boolean {
  if (isAdmin(after)) return false;
  // A new entry overrides whatever aws-auth, or having created the cluster, gave.
  if (!before) return after !== undefined && !awsAuthGroups?.every((group) => after.groups.includes(group));
  if (isAdmin(before)) return true;
  return before.groups.some((group) => !after?.groups.includes(group));
}
