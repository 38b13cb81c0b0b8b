import { isDeepStrictEqual } from "node:util";
import { principalKey } from "../../../aws/arn";
import { RefusedKey } from "../../../aws-auth";
import { type Claim, isOwnClaim } from "../../../core/claims";
import { type BackendDiff, type Kept, leftTo, NO_CLAIM } from "../decision";
import { subjectOf } from "../model/access";
import { mappedBefore, type Request, settle } from "../request";
import { idsOf, keyOf, matchesOf, relevantClaims, targetIdFor } from "./claims";
import {
  decideGrant,
  decideRelease,
  decideRemoveAll,
  decideUnmatched,
  type ListDecision,
  type PrincipalEntries,
} from "./entry-rules";
import { contentId, type Ledger, withClaims } from "./ledger";
import { checkMappingsSize } from "./limits";
import type { Snapshot } from "./snapshot";

export interface AwsAuthDiff extends BackendDiff<ListDecision> {
  /** The new ledger. Unset if nothing is to be written. */
  readonly ledger: Ledger | undefined;
}

/** What would bring aws-auth in line with the request. Pure. Throws if a key that it needs cannot be read. */
export function diffAwsAuth(snapshot: Snapshot, request: Request, kept: Kept): AwsAuthDiff {
  const { claimant, backend, only } = request;
  const granted = backend === "configMap" ? request.declared : [];
  checkMappingsSize(granted.map(({ mapping }) => mapping));
  const wanted = new Map(granted.map((declared) => [targetIdFor(snapshot, declared, request), declared]));
  const leaving = only ? [only] : backend === "accessEntries" ? request.declared.map(({ principal }) => principal) : [];
  const leavingIds = leaving.flatMap(idsOf);
  const recorded = relevantClaims(snapshot, request, [...wanted.keys(), ...leavingIds]);
  const declarations = [...wanted].map(([key, { mapping }]) => ({
    key,
    value: contentId(mapping),
    subject: subjectOf(mapping.principal),
  }));
  const settled = settle(recorded, request, declarations, leavingIds);

  const byKey = (claims: readonly Claim[]): Map<string, Claim[]> => Map.groupBy(claims, ({ key }) => key);
  const [claimsBefore, claimsAfter] = [byKey(recorded), byKey(settled.claims)];
  const origins = { ...snapshot.ledger.origins };
  const entriesAt = (id: string, principal = ""): PrincipalEntries => {
    const list = snapshot.read(keyOf(id));
    if (list instanceof RefusedKey) throw list;
    const claimed = claimsBefore.get(id)?.[0]?.value ?? undefined;
    const nonCanonical = snapshot.nonCanonical(principal).filter(({ key }) => key === list.key);
    const origin = claimed === undefined ? undefined : origins[id];
    return { list, matches: matchesOf(snapshot, id), nonCanonical, claimed, origin };
  };
  const principalAt = (id: string): string | undefined => matchesOf(snapshot, id).at(-1)?.entry.principal;
  const decisions: ListDecision[] = [];

  const disputed = new Set(settled.disputes.map(({ subject }) => subject));
  for (const [id, declared] of wanted) {
    if (disputed.has(subjectOf(declared.mapping.principal))) continue;
    const decision = decideGrant(entriesAt(id, declared.principal), declared, request);
    const [oldClaims, newClaims] = [snapshot.claims.get(id) ?? [], claimsAfter.get(id) ?? []];
    decisions.push(
      decision.action || isDeepStrictEqual(oldClaims, newClaims)
        ? decision
        : { ...decision, ...claimAction(newClaims) },
    );
    if (decision.origin) origins[id] = decision.origin;
    else delete origins[id];
  }

  const purged = only && request.adopt ? leavingIds.filter((id) => !claimsAfter.has(id)) : [];
  for (const id of new Set([...settled.released, ...purged])) {
    const [mapped, principal] = [entriesAt(id), principalAt(id)];
    delete origins[id];
    if (principal === undefined) continue;
    const keptBecause = kept.get(principalKey(principal));
    const purges = purged.includes(id) && !keptBecause;
    decisions.push(purges ? decideRemoveAll(mapped, principal) : decideRelease(mapped, principal, keptBecause));
  }
  if (only && request.adopt) decisions.push(...snapshot.nonCanonical(only).map(decideUnmatched));
  for (const id of settled.leftToOthers) {
    const principal = principalAt(id);
    const others = leftTo(claimsAfter.get(id) ?? [], claimant.owner);
    if (principal) decisions.push({ principal, source: keyOf(id), action: "leave", ...others });
  }
  const decided = new Set([...granted, ...decisions].map(({ principal }) => principalKey(principal)));
  const unclaimed = request.former.filter((principal) => !decided.has(principalKey(principal)));
  const written = snapshot.refreshed(request.done?.awsAuth);
  if (mappedBefore(request) === "configMap")
    decisions.push(...unclaimed.flatMap((each) => withoutClaim(snapshot, written, each, request)));

  const ledger = { ...snapshot.ledger, owners: withClaims(snapshot.ledger.owners, recorded, settled.claims), origins };
  const writes = decisions.some(({ action }) => action) || !isDeepStrictEqual(ledger, snapshot.ledger);
  const otherInstances = settled.otherInstances.flatMap(({ key }) => principalAt(key) ?? []).map(subjectOf);
  return { decisions, disputes: settled.disputes, otherInstances, ledger: writes ? ledger : undefined };

  function claimAction(claims: readonly Claim[]): Partial<ListDecision> {
    return claims.every((claim) => isOwnClaim(claim, claimant))
      ? { action: "record", reason: "as this resource's" }
      : { action: "share", reason: "with its other owners" };
  }
}

/** Explains why a formerly mapped principal's entry stays: its claim has been lost or taken over. */
function withoutClaim(snapshot: Snapshot, written: Snapshot, principal: string, { claimant }: Request): ListDecision[] {
  // What this run's own write left has been reported already. Anything more has been put back since.
  const id = idsOf(principal).find((each) => matchesOf(snapshot, each).length > matchesOf(written, each).length);
  if (!id) return [];
  const others = snapshot.claims.get(id);
  const why = others ? leftTo(others, claimant.owner) : { released: true, stays: NO_CLAIM };
  return [{ principal, source: keyOf(id), ...why }];
}
