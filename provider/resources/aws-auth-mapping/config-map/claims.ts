import { canonicalArn, isRole } from "../../../aws/arn";
import type { EntryList, ListKey } from "../../../aws-auth";
import { type Claim, isOwnClaim } from "../../../core/claims";
import { digest } from "../../../core/values";
import type { Declared } from "../declared";
import type { Request } from "../request";
import { contentId, isIdOf, principalId } from "./ledger";
import { KEYS, type Match, type Snapshot } from "./snapshot";

export function keyOf(id: string): ListKey {
  return KEYS.find((key) => isIdOf(key, id)) ?? "mapRoles";
}

/** The places where the authenticator would find a principal's own entry. */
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
export function placeFor(snapshot: Snapshot, { principal, mapping }: Declared, { claimant }: Request): string {
  const [inRoles = "", inUsers] = idsOf(principal);
  if (!inUsers) return inRoles;
  const first = matchesOf(snapshot, inRoles).at(-1);
  if (isRole(principal)) return !first && matchesOf(snapshot, inUsers).length > 0 ? inUsers : inRoles;
  const atHome = snapshot.claims.get(inUsers)?.some((claim) => isOwnClaim(claim, claimant));
  return first && !(atHome && contentId(first.entry) === contentId(mapping)) ? inRoles : inUsers;
}

/** The claims of this owner or instance, and everyone's on the same entries and on `ids`. No other is touched. */
export function claimsAround(snapshot: Snapshot, { claimant, only }: Request, ids: readonly string[]): Claim[] {
  const records = snapshot.ledger.owners.filter(
    (record) => record.owner === claimant.owner || isOwnClaim(record, claimant),
  );
  const own = only ? [] : records.flatMap(({ claims }) => Object.keys(claims));
  return [...new Set([...own, ...ids])].flatMap((id) => snapshot.claims.get(id) ?? []);
}

/** Of an entry's very text, so that an equal one that someone else wrote is not taken for it. */
function proofOf({ layout }: EntryList, { index }: Match): string {
  const { start, end } = layout.items[index] ?? {};
  return digest(layout.body.slice(start, end).trim());
}

function proofsAt(snapshot: Snapshot, id: string): [string, Match][] {
  const list = snapshot.read(keyOf(id));
  return "layout" in list ? matchesOf(snapshot, id).map((match) => [proofOf(list, match), match]) : [];
}

/** Proofs of the entries that the claimant alone holds, and that its destroy would remove. */
export function madeInAwsAuth(snapshot: Snapshot, request: Request): string[] {
  return claimsAround(snapshot, request, []).flatMap((claim) => {
    const { key } = claim;
    const alone = isOwnClaim(claim, request.claimant) && snapshot.claims.get(key)?.length === 1;
    const proofs = alone && !snapshot.ledger.origins[key] ? proofsAt(snapshot, key) : [];
    return proofs.length === 1 ? proofs.map(([proof]) => proof) : [];
  });
}

/** The claims that the annotation has lost, on entries that the state proves to be this resource's. */
export function lostClaims(snapshot: Snapshot, { claimant, memory, former, done }: Request): Claim[] {
  const { owner, instance } = claimant;
  const made = new Set(memory?.made);
  if (made.size === 0 || instance === undefined || done?.awsAuth) return [];
  // The state of a failed update keeps the proofs, but not the principals.
  const everyEntry = (): string[] =>
    KEYS.flatMap((key) => snapshot.entries(key).map(({ principal }) => principalId(key, principal)));
  const ids = new Set(former.length > 0 ? former.flatMap(idsOf) : everyEntry());
  return [...ids].flatMap((key) => {
    const [, match] =
      (snapshot.claims.has(key) ? [] : proofsAt(snapshot, key)).find(([proof]) => made.has(proof)) ?? [];
    return match ? [{ owner, instance, key, value: contentId(match.entry) }] : [];
  });
}
