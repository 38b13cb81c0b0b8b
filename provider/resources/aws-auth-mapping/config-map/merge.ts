import { isDeepStrictEqual } from "node:util";
import { type Edit, type EntryList, editList, type ListKey, readList } from "../../../aws-auth";
import { UserError } from "../../../core/errors";
import type { Claim } from "../../../core/legacy";
import { disagreement, instanceToRecord, isOwnRecord } from "../../../core/ownership";
import { contentId, type Grant, isIdOf, nameOf, principalId } from "../grants";
import type { Args } from "../schema";
import { type Decision, decideGrant, decideRelease, type Standing } from "./entry-rules";
import type { Ledger, OwnerRecord } from "./ledger";
import { refuseOversized } from "./limits";
import { KEYS, type Snapshot } from "./snapshot";

export interface MergeRequest extends Pick<Args, "adopt" | "onConflict" | "takeOverFrom"> {
  readonly claim: Claim;
  readonly grants: readonly Grant[];
  /** Lets go of this instance's claims, and leaves those that a successor has taken over. */
  readonly releasing: boolean;
  /** Principals, by id, whose entries stay although their last owner lets go, each with the reason. */
  readonly keep?: ReadonlyMap<string, string>;
}

export interface Merged {
  /** The same snapshot when there is nothing to write. */
  readonly next: Snapshot;
  readonly changes: readonly string[];
  readonly warnings: readonly string[];
}

/** Brings one owner's entries in line with its grants. Pure. Throws on a conflict or an unreadable key. */
export function merge(snapshot: Snapshot, request: MergeRequest): Merged {
  const { claim, releasing } = request;
  refuseOversized(request.grants);
  const before = snapshot.ledger;
  const wanted = new Map(request.grants.map((grant) => [principalId(grant.key, grant.principal), grant]));
  const mine = before.owners.filter((record) => isOwnRecord(record, claim, releasing));
  const ledger: Ledger = {
    ...before,
    owners: before.owners.flatMap((record) => (mine.includes(record) ? [] : yieldClaims(record, wanted, request))),
    origins: { ...before.origins },
    blanks: { ...before.blanks },
  };
  const claimedBefore = claimsByPrincipal(before.owners);
  const claimedByOthers = claimsByPrincipal(ledger.owners);
  const ids = new Set([...wanted.keys(), ...mine.flatMap((record) => Object.keys(record.claims))]);

  const decide = (list: EntryList, id: string): Decision => {
    const claimed = claimedBefore.get(id)?.[0]?.content;
    const standing: Standing = { list, matches: snapshot.matches(list.key, id), claimed, origin: before.origins[id] };
    const others = claimedByOthers.get(id) ?? [];
    const grant = wanted.get(id);
    if (!grant) return others.length > 0 ? { origin: standing.origin } : decideRelease(standing, request.keep?.get(id));
    const rivals = others.filter(({ content }) => content !== contentId(grant)).map(({ owner }) => owner);
    if (rivals.length > 0) return { dispute: { about: nameOf(list.key, grant), rivals } };
    return decideGrant(standing, grant, request);
  };

  const decisions: Decision[] = [];
  const edits = new Map<EntryList, Edit[]>();
  for (const key of KEYS) {
    const idsHere = [...ids].filter((id) => isIdOf(key, id));
    if (idsHere.length === 0) continue;
    const list = snapshot.read(key);
    if (list instanceof UserError) throw list;
    const editsHere: Edit[] = [];
    for (const id of idsHere) {
      const decision = decide(list, id);
      decisions.push(decision);
      editsHere.push(...(decision.edits ?? []));
      if (decision.origin) ledger.origins[id] = decision.origin;
      else delete ledger.origins[id];
    }
    if (editsHere.length > 0) edits.set(list, editsHere);
  }
  const conflicts = decisions.flatMap(({ conflict }) => conflict ?? []);
  const disputes = decisions.flatMap(({ dispute }) => dispute ?? []);
  if (disputes.length > 0) conflicts.push(disagreement(claim.owner, disputes, request.takeOverFrom));
  if (conflicts.length > 0) throw new UserError(conflicts.join("\n"));

  if (wanted.size > 0) {
    const claims = Object.fromEntries([...wanted].map(([id, grant]) => [id, contentId(grant)]));
    const record = { owner: claim.owner, instance: instanceToRecord(claim, mine[0]), claims };
    // Staying in place keeps an unchanged ledger equal to the one that was read.
    ledger.owners.splice(mine[0] ? before.owners.indexOf(mine[0]) : ledger.owners.length, 0, record);
  }
  const warnings = decisions.flatMap(({ warning }) => warning ?? []);
  if (edits.size === 0 && isDeepStrictEqual(ledger, before)) return { next: snapshot, changes: [], warnings };

  const edited = new Map([...edits].map(([list, its]) => [list.key, editKey(snapshot, list, its, ledger.blanks)]));
  const changes = decisions.flatMap(({ change }) => change ?? []);
  return {
    next: snapshot.with(edited, ledger),
    changes: changes.length > 0 ? changes : ["= record who owns the entries"],
    warnings,
  };
}

/** Only claims on principals that are wanted here are taken over: taking the rest would remove their entries. */
function yieldClaims(record: OwnerRecord, wanted: ReadonlyMap<string, Grant>, request: MergeRequest): OwnerRecord[] {
  if (!request.takeOverFrom.includes(record.owner)) return [record];
  const left = Object.entries(record.claims).filter(([id]) => !wanted.has(id));
  return left.length > 0 ? [{ ...record, claims: Object.fromEntries(left) }] : [];
}

function claimsByPrincipal(owners: readonly OwnerRecord[]): Map<string, { owner: string; content: string }[]> {
  const all = owners.flatMap(({ owner, claims }) =>
    Object.entries(claims).map(([id, content]) => ({ id, owner, content })),
  );
  return Map.groupBy(all, ({ id }) => id);
}

/** The edited list, or `null` for a key that goes back to being absent. Notes in `blanks` what an empty key held. */
function editKey(snapshot: Snapshot, list: EntryList, edits: Edit[], blanks: Ledger["blanks"]): EntryList | null {
  const key: ListKey = list.key;
  const edited = editList(list, edits);
  const bare = (): boolean =>
    editList(
      edited,
      edited.entries.map((_, index) => ({ kind: "remove", index })),
    ).text === "";
  if (list.entries.length === 0 && (list.text === "" || bare())) blanks[key] = snapshot.configMap.data?.[key] ?? null;
  const blank = blanks[key];
  if (edited.text !== "" || blank === undefined) return edited;
  delete blanks[key];
  return blank === null ? null : readList(key, blank);
}
