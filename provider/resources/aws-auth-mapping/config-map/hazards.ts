import { accountOf, canonicalArn } from "../../../aws/arn";
import type { ListKey, Mapping } from "../../../aws-auth";
import { ADMIN_GROUP, NODE_GROUP, principalId } from "../grants";
import type { Snapshot } from "./snapshot";

interface Login extends Mapping {
  /** The id of the entry that gives it. */
  readonly id: string;
}

/** A change that leaves the caller with less than it had, and outside `system:masters`. */
export interface CallerAtRisk {
  /** The id of the entry that the change is about. */
  readonly id: string;
  /** Who the caller would be. Without an entry it would be nobody. */
  readonly after: Mapping | undefined;
}

export function callerAtRisk(before: Snapshot, next: Snapshot, callerArn: string): CallerAtRisk | undefined {
  const had = loginOf(before, callerArn);
  const after = loginOf(next, callerArn);
  if (after?.groups.includes(ADMIN_GROUP)) return undefined;
  // A caller without an entry is the cluster's creator. An entry of its own overrides that; its account's does not.
  if (!had) return after?.principal.startsWith("arn:") ? { id: after.id, after } : undefined;
  const losesNothing = after?.username === had.username && had.groups.every((group) => after.groups.includes(group));
  return losesNothing ? undefined : { id: had.id, after };
}

/** The roles whose instances could join as nodes before the change, and could not after it. */
export function nodeRolesAtRisk(before: Snapshot, next: Snapshot): string[] {
  const joins = (snapshot: Snapshot, arn: string): boolean =>
    effective(snapshot, "mapRoles", arn)?.groups.includes(NODE_GROUP) ?? false;
  return before
    .entries("mapRoles")
    .filter(
      ({ groups, principal }) => groups.includes(NODE_GROUP) && joins(before, principal) && !joins(next, principal),
    )
    .map(({ principal }) => principal);
}

function effective(snapshot: Snapshot, key: ListKey, principal: string): Login | undefined {
  const id = principalId(key, principal);
  const entry = snapshot.matches(key, id).at(-1)?.entry;
  return entry && { ...entry, id };
}

function loginOf(snapshot: Snapshot, callerArn: string): Login | undefined {
  const arn = canonicalArn(callerArn);
  const account = accountOf(arn);
  const own = effective(snapshot, "mapRoles", arn) ?? effective(snapshot, "mapUsers", arn);
  if (own) return own;
  const permissionSet = /:role\/awsreservedsso_(.+)_[^_]+$/.exec(arn.toLowerCase())?.[1];
  const sso = snapshot
    .entries("mapRoles")
    .findLast(({ sso }) => sso?.accountId === account && sso.permissionSetName.toLowerCase() === permissionSet);
  if (sso) return { ...sso, id: principalId("mapRoles", arn) };
  const throughAccount = effective(snapshot, "mapAccounts", account);
  return throughAccount && { ...throughAccount, username: arn };
}
