import { isDeepStrictEqual } from "node:util";
import { accountOf, canonicalArn } from "../../../aws/arn";
import type { ListKey, Mapping } from "../../../aws-auth";
import { ADMIN_GROUP, ANY_NODE_GROUP, isIdOf, NODE_GROUP, principalId } from "../grants";
import type { Snapshot } from "./snapshot";

interface Login extends Mapping {
  /** The id of the entry that gives it. */
  readonly id: string;
}

/** A change that may leave the caller with less than it had, and outside `system:masters`. */
export interface CallerAtRisk {
  /** The id of the entry that the change is about. */
  readonly id: string;
  /** Who the caller would be, with templates filled in. Unset if aws-auth would not let it in. */
  readonly after: Mapping | undefined;
  /** What the caller's account gave it. The cluster's creator has its rights without that, and loses nothing. */
  readonly throughAccount?: Mapping;
}

export interface NodeRoleAtRisk {
  readonly arn: string;
  /** Its nodes could still join, but as another kind of node. */
  readonly stillJoins: boolean;
}

export function callerAtRisk(before: Snapshot, next: Snapshot, callerArn: string): CallerAtRisk | undefined {
  const had = loginOf(before, callerArn);
  const will = loginOf(next, callerArn);
  if (isDeepStrictEqual(had, will)) return undefined;
  const after = will && filledIn(will, callerArn);
  if (after?.groups.includes(ADMIN_GROUP)) return undefined;
  if (had && !isIdOf("mapAccounts", had.id)) {
    return after && will && keeps(will, had.username, had.groups) ? undefined : { id: had.id, after };
  }
  // Without an entry the caller may be the cluster's creator. An entry of its own overrides that; its account's does not.
  if (will) return isIdOf("mapAccounts", will.id) ? undefined : { id: will.id, after };
  return had && { id: had.id, after, throughAccount: had };
}

/** The roles whose instances would no longer join as the nodes that they are. */
export function nodeRolesAtRisk(before: Snapshot, next: Snapshot): NodeRoleAtRisk[] {
  const nodes = before.entries("mapRoles").filter(({ groups }) => groups.includes(NODE_GROUP));
  return [...new Set(nodes.map(({ principal }) => principal))].flatMap((arn) => {
    const had = effective(before, "mapRoles", arn);
    const will = effective(next, "mapRoles", arn);
    if (!had?.groups.includes(NODE_GROUP)) return [];
    const needed = had.groups.filter((group) => ANY_NODE_GROUP.has(group));
    if (will && keeps(will, had.username, needed)) return [];
    return [{ arn, stillJoins: will?.groups.includes(NODE_GROUP) ?? false }];
  });
}

function keeps(login: Mapping, username: string, groups: readonly string[]): boolean {
  return login.username === username && groups.every((group) => login.groups.includes(group));
}

function effective(snapshot: Snapshot, key: ListKey, principal: string): Login | undefined {
  const id = principalId(key, principal);
  const entry = snapshot.matches(key, id).at(-1)?.entry;
  return entry && { id, principal, username: entry.username, groups: entry.groups };
}

export function loginOf(snapshot: Snapshot, callerArn: string): Login | undefined {
  const arn = canonicalArn(callerArn);
  const account = accountOf(arn);
  const own = effective(snapshot, "mapRoles", arn) ?? effective(snapshot, "mapUsers", arn);
  if (own) return own;
  const permissionSet = /:role\/awsreservedsso_(.+)_[^_]+$/.exec(arn.toLowerCase())?.[1];
  const sso = snapshot
    .entries("mapRoles")
    .findLast(({ sso }) => sso?.accountId === account && sso.permissionSetName.toLowerCase() === permissionSet);
  if (sso) return { id: principalId("mapRoles", arn), principal: arn, username: sso.username, groups: sso.groups };
  const throughAccount = effective(snapshot, "mapAccounts", account);
  return throughAccount && { ...throughAccount, username: arn };
}

/** As the authenticator fills in templates. It refuses the login if one needs an EC2 instance and the caller is none. */
function filledIn({ principal, username, groups }: Mapping, callerArn: string): Mapping | undefined {
  const session = /:assumed-role\/.+\/(.+)$/.exec(callerArn)?.[1] ?? "";
  const needsInstance = [username, ...groups].some((text) => text.includes("{{EC2PrivateDNSName}}"));
  if (needsInstance && !/^i-\w+$/.test(session)) return undefined;
  const fill = (text: string): string =>
    text
      .replaceAll("{{AccountID}}", accountOf(callerArn))
      .replaceAll("{{SessionName}}", session.replaceAll("@", "-"))
      .replaceAll("{{SessionNameRaw}}", session);
  return { principal, username: fill(username), groups: groups.map(fill) };
}
