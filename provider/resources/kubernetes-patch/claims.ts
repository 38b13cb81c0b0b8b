import { isDeepStrictEqual } from "node:util";
import { UserError } from "../../core/errors";
import type { Claim } from "../../core/legacy";
import { disagreement, instanceToRecord, isOwnRecord } from "../../core/ownership";
import { isRecord } from "../../core/values";
import type { Effect } from "../../kubernetes/patch/effect";
import { declaredValue, type PatchedField, placesWithin } from "../../kubernetes/patch/fields";
import { ancestorsOf, type FieldPath, fieldAt, pathInWords } from "../../kubernetes/patch/path";
import { fieldId, type OwnerRecord, valueId } from "./ledger";

export interface Claimant {
  readonly claim: Claim;
  readonly takeOverFrom: readonly string[];
  readonly hideValues: boolean;
  /** Lets go of this instance's claims, and leaves those that a successor has taken over. */
  readonly releasing: boolean;
}

export function isClaimed(owners: readonly OwnerRecord[], path: FieldPath): boolean {
  const id = fieldId(path);
  return owners.some(({ fields }) => id in fields);
}

/** Whether some of the field's live value came from a secret, which must be neither shown nor kept. */
export function holdsSecret(owners: readonly OwnerRecord[], { before }: Effect, field: PatchedField): boolean {
  const { path, schema } = field;
  const places = [...ancestorsOf(path), path, ...placesWithin(fieldAt(before, path), schema, path)];
  return places.map(fieldId).some((id) => owners.some(({ fields }) => fields[id] === null));
}

/** The owners once the claimant has claimed just the patch's fields. Throws if another decides one differently. */
export function ownersAfter(stored: readonly OwnerRecord[], effect: Effect, claimant: Claimant): OwnerRecord[] {
  const { claim, releasing } = claimant;
  const isMine = (record: OwnerRecord): boolean => isOwnRecord(record, claim, releasing);
  const others = stored.filter((record) => !isMine(record)).flatMap((record) => yielded(record, effect, claimant));
  refuseDisputes(others, effect, claimant);

  // A patch that changes nothing needs no write, unless the release of another claim would undo it.
  const needsRecord = effect.differing.length > 0 || effect.fields.some(({ path }) => isClaimed(stored, path));
  if (!needsRecord) return others;
  const earlier = stored.find(isMine);
  const fields = Object.fromEntries(effect.fields.map((field) => [fieldId(field.path), declared(field, claimant)]));
  const mine = { ...earlier, owner: claim.owner, instance: instanceToRecord(claim, earlier), fields };
  // The record keeps its place, or owners would move each other's on every run.
  return others.toSpliced(earlier ? stored.indexOf(earlier) : others.length, 0, mine);
}

function declared(field: PatchedField, { hideValues }: Claimant): string | null {
  return hideValues ? null : valueId(declaredValue(field));
}

/** Ids of the places whose values change with the field: itself, what holds it, and parts of it. */
function disturbedBy(field: PatchedField, { before, after, differing }: Effect): string[] {
  if (!differing.includes(field)) return [];
  const { path, schema } = field;
  const parts = [before, after]
    .flatMap((object) => placesWithin(fieldAt(object, path), schema, path))
    .filter((part) => after && !isDeepStrictEqual(fieldAt(before, part), fieldAt(after, part)));
  return [...ancestorsOf(path), path, ...parts].map(fieldId);
}

/** What is left of another owner's record after `takeOverFrom`. */
function yielded(record: OwnerRecord, effect: Effect, { takeOverFrom }: Claimant): OwnerRecord[] {
  if (!takeOverFrom.includes(record.owner)) return [record];
  const taken = effect.fields.flatMap((field) => [fieldId(field.path), ...disturbedBy(field, effect)]);
  const kept = Object.entries(record.fields).filter(([id]) => !taken.includes(id));
  return kept.length > 0 ? [{ ...record, fields: Object.fromEntries(kept) }] : [];
}

function refuseDisputes(others: readonly OwnerRecord[], effect: Effect, claimant: Claimant): void {
  const disputes = effect.fields.flatMap((field) => {
    const mine = declared(field, claimant);
    const disturbed = disturbedBy(field, effect);
    const isPlain = !isRecord(field.wanted) && !Array.isArray(field.wanted);
    const rivals = others.filter(({ fields }) => {
      const theirs = fields[fieldId(field.path)];
      const comparable = mine !== null && typeof theirs === "string";
      if (comparable && mine === theirs) return false;
      // Secrets cannot be compared, and maps and lists may differ only in defaults. For those the server's word decides.
      return (comparable && isPlain) || disturbed.some((id) => id in fields);
    });
    return rivals.length > 0 ? [{ about: pathInWords(field.path), rivals: rivals.map(({ owner }) => owner) }] : [];
  });
  if (disputes.length > 0) throw new UserError(disagreement(claimant.claim.owner, disputes, claimant.takeOverFrom));
}
