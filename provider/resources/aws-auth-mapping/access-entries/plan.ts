import { samePrincipal } from "../../../aws/arn";
import { UserError } from "../../../core/errors";
import { disagreement } from "../../../core/ownership";
import { lockout } from "../config-map/safety";
import type { EntryGrant } from "./access";
import type { Decision, Entry, EntryRequest } from "./decision";
import { decideGrant } from "./grant";
import { type Circumstances, decideRelease } from "./release";
import { callerLoses, type Surroundings } from "./safety";

/** The entries that the resource wants or may own, by principal. */
export type Entries = ReadonlyMap<string, Entry>;

export interface EntriesRequest extends EntryRequest, Surroundings {
  readonly grants: ReadonlyMap<string, EntryGrant>;
}

/** Decides about one principal. Throws if that would lock out the caller, and on a destroy keeps the entry instead. */
export function decide(
  arn: string,
  entry: Entry | undefined,
  request: EntriesRequest,
  how: Circumstances = {},
): Decision {
  const grant = request.grants.get(arn);
  const decision = grant ? decideGrant(entry, grant, request) : decideRelease(entry, request, how);
  const guarded = decision.actions.length > 0 && !request.allowLockout && samePrincipal(arn, request.callerArn);
  const loss = guarded && callerLoses(entry, decision, request);
  if (!loss) return decision;
  if (!request.releasing) throw lockout(request.callerArn, loss.left);
  const keptBecause = "removing it would take away the admin access of whoever is running this destroy";
  return decideRelease(entry, request, { ...how, keptBecause });
}

/** Pure, with grants before releases. Throws for every conflict at once, so nothing is written if anything cannot be. */
export function planEntries(entries: Entries, request: EntriesRequest): Map<string, Decision> {
  const arns = new Set([...request.grants.keys(), ...entries.keys()]);
  const decisions = new Map([...arns].map((arn) => [arn, decide(arn, entries.get(arn), request)]));
  refuseConflicts([...decisions.values()], request);
  return decisions;
}

export function refuseConflicts(decisions: readonly Decision[], { claim, takeOverFrom }: EntryRequest): void {
  const disputes = decisions.flatMap(({ dispute }) => dispute ?? []);
  const conflicts = decisions.flatMap(({ conflict }) => conflict ?? []);
  if (disputes.length > 0) conflicts.push(disagreement(claim.owner, disputes, takeOverFrom));
  if (conflicts.length > 0) throw new UserError(conflicts.join("\n"));
}
