import { canonicalArn, isRole } from "../../../aws/arn";
import type { ListKey } from "../../../aws-auth";
import { type Claim, isOwnClaim } from "../../../core/claims";
import type { Declared } from "../declared";
import type { Request } from "../request";
import { contentId, isIdOf, principalId } from "./ledger";
import { KEYS, type Match, type Snapshot } from "./snapshot";

export function keyOf(id: string): ListKey {
  return KEYS.find((key) => isIdOf(key, id)) ?? "mapRoles";
}

/** Returns the principal's id in each key where the authenticator looks for it. */
export function idsOf(principal: string): string[] {
  const keys: ListKey[] = principal.includes(":") ? ["mapRoles", "mapUsers"] : ["mapAccounts"];
  return keys.map((key) => principalId(key, canonicalArn(principal)));
}

export function matchesOf(snapshot: Snapshot, id: string): readonly Match[] {
  return snapshot.matches(keyOf(id), id);
}

/**
 * The authenticator finds any principal in either list. One whose entry is in the other list is therefore mapped there,
 * where that entry is shared, disputed, overwritten or adopted like any other.
 */
export function targetIdFor(snapshot: Snapshot, { principal, mapping }: Declared, { claimant }: Request): string {
  const [inRoles = "", inUsers] = idsOf(principal);
  if (!inUsers) return inRoles;
  const first = matchesOf(snapshot, inRoles).at(-1);
  if (isRole(principal)) return !first && matchesOf(snapshot, inUsers).length > 0 ? inUsers : inRoles;
  const claimedInMapUsers = snapshot.claims.get(inUsers)?.some((claim) => isOwnClaim(claim, claimant));
  return first && !(claimedInMapUsers && contentId(first.entry) === contentId(mapping)) ? inRoles : inUsers;
}

/**
 * Returns the claims that a run may change: this owner's or instance's, and everyone's on the same entries and on
 * `ids`.
 */
export function relevantClaims(snapshot: Snapshot, { claimant, only }: Request, ids: readonly string[]): Claim[] {
  const records = snapshot.ledger.owners.filter(
    (record) => record.owner === claimant.owner || isOwnClaim(record, claimant),
  );
  const own = only ? [] : records.flatMap(({ claims }) => Object.keys(claims));
  return [...new Set([...own, ...ids])].flatMap((id) => snapshot.claims.get(id) ?? []);
}
