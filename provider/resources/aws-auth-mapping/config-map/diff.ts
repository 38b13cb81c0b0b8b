import { isDeepStrictEqual } from "node:util";
import { canonicalArn, isRole, principalKey } from "../../../aws/arn";
import { type Edit, type EntryList, editList, type ListKey, RefusedKey, readList } from "../../../aws-auth";
import { type Claim, isOwnClaim } from "../../../core/claims";
import { type BackendDiff, type Kept, leftTo, NO_CLAIM } from "../decision";
import type { Declared } from "../declared";
import { subjectOf } from "../model/access";
import { type Request, settle } from "../request";
import {
  decideGrant,
  decideRelease,
  decideRemoveAll,
  decideUnmatched,
  type ListDecision,
  type PrincipalEntries,
} from "./entry-rules";
import { contentId, isIdOf, type Ledger, principalId, withClaims } from "./ledger";
import { checkMappingsSize, KEYS, type Match, type ParsedAwsAuth } from "./parsed";

export interface AwsAuthDiff extends BackendDiff<ListDecision> {
  /** The new ledger. Unset if nothing is to be written. */
  readonly ledger: Ledger | undefined;
}

/** What would bring aws-auth in line with the request. Pure. Throws if a key that it needs cannot be read. */
export function diffAwsAuth(awsAuth: ParsedAwsAuth, request: Request, kept: Kept): AwsAuthDiff {
  const { claimant, backend, leaving } = request;
  const granted = backend === "configMap" ? request.declared : [];
  checkMappingsSize(granted.map(({ mapping }) => mapping));
  const wanted = new Map(granted.map((declared) => [targetIdFor(awsAuth, declared, request), declared]));
  const leavingIds = backend === "configMap" ? [] : leaving.flatMap(idsOf);
  const purging = !backend && request.adopt;
  const recorded = relevantClaims(awsAuth, request, [...wanted.keys(), ...leavingIds]);
  const declarations = [...wanted].map(([key, { mapping }]) => ({
    key,
    value: contentId(mapping),
    subject: subjectOf(mapping.principal),
  }));
  const settled = settle(recorded, request, declarations, leavingIds);

  const byKey = (claims: readonly Claim[]): Map<string, Claim[]> => Map.groupBy(claims, ({ key }) => key);
  const [claimsBefore, claimsAfter] = [byKey(recorded), byKey(settled.claims)];
  const origins = { ...awsAuth.ledger.origins };
  const entriesAt = (id: string, principal = ""): PrincipalEntries => {
    const list = awsAuth.read(keyOf(id));
    if (list instanceof RefusedKey) throw list;
    const claimed = claimsBefore.get(id)?.[0]?.value ?? undefined;
    const nonCanonical = awsAuth.nonCanonical(principal).filter(({ key }) => key === list.key);
    const origin = claimed === undefined ? undefined : origins[id];
    return { list, matches: matchesOf(awsAuth, id), nonCanonical, claimed, origin };
  };
  const principalAt = (id: string): string | undefined => matchesOf(awsAuth, id).at(-1)?.entry.principal;
  const decisions: ListDecision[] = [];

  const disputed = new Set(settled.disputes.map(({ subject }) => subject));
  for (const [id, declared] of wanted) {
    if (disputed.has(subjectOf(declared.mapping.principal))) continue;
    const decision = decideGrant(entriesAt(id, declared.principal), declared, request);
    const [oldClaims, newClaims] = [awsAuth.claims.get(id) ?? [], claimsAfter.get(id) ?? []];
    decisions.push(
      decision.action || isDeepStrictEqual(oldClaims, newClaims)
        ? decision
        : { ...decision, ...claimAction(newClaims) },
    );
    if (decision.origin) origins[id] = decision.origin;
    else delete origins[id];
  }

  const purged = purging ? leavingIds.filter((id) => !claimsAfter.has(id)) : [];
  for (const id of new Set([...settled.released, ...purged])) {
    const [mapped, principal] = [entriesAt(id), principalAt(id)];
    delete origins[id];
    if (principal === undefined) continue;
    const keptBecause = kept.get(principalKey(principal));
    const purges = purged.includes(id) && !keptBecause;
    decisions.push(purges ? decideRemoveAll(mapped, principal) : decideRelease(mapped, principal, keptBecause));
  }
  if (purging) decisions.push(...leaving.flatMap((each) => awsAuth.nonCanonical(each)).map(decideUnmatched));
  for (const id of settled.leftToOthers) {
    const principal = principalAt(id);
    const others = leftTo(claimsAfter.get(id) ?? [], claimant.owner);
    if (principal) decisions.push({ principal, source: keyOf(id), action: "leave", ...others });
  }
  const decided = new Set([...granted, ...decisions].map(({ principal }) => principalKey(principal)));
  const unclaimed = request.former.filter((principal) => !decided.has(principalKey(principal)));
  const written = awsAuth.refreshed(request.written.awsAuth);
  if (request.formerBackend === "configMap")
    decisions.push(...unclaimed.flatMap((each) => withoutClaim(awsAuth, written, each, request)));

  const ledger = { ...awsAuth.ledger, owners: withClaims(awsAuth.ledger.owners, recorded, settled.claims), origins };
  const writes = decisions.some(({ action }) => action) || !isDeepStrictEqual(ledger, awsAuth.ledger);
  const otherInstances = settled.otherInstances.flatMap(({ key }) => principalAt(key) ?? []).map(subjectOf);
  return { decisions, disputes: settled.disputes, otherInstances, ledger: writes ? ledger : undefined };

  function claimAction(claims: readonly Claim[]): Partial<ListDecision> {
    return claims.every((claim) => isOwnClaim(claim, claimant))
      ? { action: "record", reason: "as this resource's" }
      : { action: "share", reason: "with its other owners" };
  }
}

/** Explains why a formerly mapped principal's entry stays: its claim has been lost or taken over. */
function withoutClaim(
  awsAuth: ParsedAwsAuth,
  written: ParsedAwsAuth,
  principal: string,
  { claimant }: Request,
): ListDecision[] {
  // What this run's own write left has been reported already. Anything more has been put back since.
  const id = idsOf(principal).find((each) => matchesOf(awsAuth, each).length > matchesOf(written, each).length);
  if (!id) return [];
  const others = awsAuth.claims.get(id);
  const why = others ? leftTo(others, claimant.owner) : { released: true, stays: NO_CLAIM };
  return [{ principal, source: keyOf(id), ...why }];
}

function keyOf(id: string): ListKey {
  return KEYS.find((key) => isIdOf(key, id)) ?? "mapRoles";
}

/** Returns the principal's id in each key where the authenticator looks for it. */
function idsOf(principal: string): string[] {
  const keys: ListKey[] = principal.includes(":") ? ["mapRoles", "mapUsers"] : ["mapAccounts"];
  return keys.map((key) => principalId(key, canonicalArn(principal)));
}

function matchesOf(awsAuth: ParsedAwsAuth, id: string): readonly Match[] {
  return awsAuth.matches(keyOf(id), id);
}

/**
 * The authenticator finds any principal in either list. One whose entry is in the other list is therefore mapped there,
 * where that entry is shared, disputed, overwritten or adopted like any other.
 */
function targetIdFor(awsAuth: ParsedAwsAuth, { principal, mapping }: Declared, { claimant }: Request): string {
  const [inRoles = "", inUsers] = idsOf(principal);
  if (!inUsers) return inRoles;
  const first = matchesOf(awsAuth, inRoles).at(-1);
  if (isRole(principal)) return !first && matchesOf(awsAuth, inUsers).length > 0 ? inUsers : inRoles;
  const claimedInMapUsers = awsAuth.claims.get(inUsers)?.some((claim) => isOwnClaim(claim, claimant));
  return first && !(claimedInMapUsers && contentId(first.entry) === contentId(mapping)) ? inRoles : inUsers;
}

/**
 * Returns the claims that a run may change: this owner's or instance's, and everyone's on the same entries and on
 * `ids`.
 */
function relevantClaims(awsAuth: ParsedAwsAuth, { claimant, releasesRest }: Request, ids: readonly string[]): Claim[] {
  const records = awsAuth.ledger.owners.filter(
    (record) => record.owner === claimant.owner || isOwnClaim(record, claimant),
  );
  const own = releasesRest ? records.flatMap(({ claims }) => Object.keys(claims)) : [];
  return [...new Set([...own, ...ids])].flatMap((id) => awsAuth.claims.get(id) ?? []);
}

/**
 * Returns aws-auth with the diff applied. Throws if the result is too large, or would change other entries' meaning.
 */
export function editAwsAuth(awsAuth: ParsedAwsAuth, { decisions, ledger }: AwsAuthDiff): ParsedAwsAuth {
  if (!ledger) return awsAuth;
  const blanks = { ...ledger.blanks };
  const edited = new Map<ListKey, EntryList | null>();
  for (const key of KEYS) {
    const edits = decisions.flatMap(({ source, edits = [] }) => (source === key ? edits : []));
    if (edits.length === 0) continue;
    const list = awsAuth.read(key);
    if (list instanceof RefusedKey) throw list;
    edited.set(key, editKey(awsAuth, list, edits, blanks));
  }
  return awsAuth.with(edited, { ...ledger, blanks });
}

/** The edited list, or `null` for a key that goes back to being absent. Notes in `blanks` what an empty key held. */
function editKey(awsAuth: ParsedAwsAuth, list: EntryList, edits: Edit[], blanks: Ledger["blanks"]): EntryList | null {
  const { key } = list;
  const edited = editList(list, edits);
  const emptiesCompletely = (): boolean =>
    editList(
      edited,
      edited.entries.map((_, index) => ({ kind: "remove", index })),
    ).text === "";
  if (list.entries.length === 0 && (list.text === "" || emptiesCompletely()))
    blanks[key] = awsAuth.configMap.data?.[key] ?? null;
  const blank = blanks[key];
  if (edited.text !== "" || blank === undefined) return edited;
  delete blanks[key];
  return blank === null ? null : readList(key, blank);
}
