import { isDeepStrictEqual } from "node:util";
import { disputeRefusals, sharedOwnerWarnings } from "../../core/claim-messages";
import { type Claim, type Claimant, type Declaration, isOwnClaim, settleClaims } from "../../core/claims";
import type { Findings } from "../../core/plan";
import { isRecord } from "../../core/values";
import type { KubeObject } from "../objects";
import type { Effect } from "./effect";
import { declaredValue, type PatchedField, pathsWithin } from "./fields";
import { fieldId, isClaimed, type Ledger, type OwnerRecord } from "./ledger";
import { ancestorsOf, type FieldPath, fieldAt, pathInWords, valueId } from "./path";

export interface ClaimRequest {
  readonly claim: Claimant;
  readonly takeOverFrom: readonly string[];
  /** The values are secret, so not even their digests are recorded. */
  readonly secret: boolean;
  /** Fields that are set only once. They can conflict with another owner's claim, but are not claimed. */
  readonly unclaimed?: readonly FieldPath[] | undefined;
}

export interface FieldSettlement extends Findings {
  readonly owners: OwnerRecord[];
  /** The ids of the fields that the claimant releases and that other owners still claim. */
  readonly leftToOthers: readonly string[];
}

export function ownRecord(owners: readonly OwnerRecord[], claim: Claimant): OwnerRecord | undefined {
  return owners.find((record) => isOwnClaim(record, claim));
}

/** Whether some of the field's live value came from a secret. Such a value must be neither shown nor recorded. */
export function holdsSecret(owners: readonly OwnerRecord[], live: KubeObject, { path, schema }: PatchedField): boolean {
  if (!owners.some(({ fields }) => Object.values(fields).includes(null))) return false;
  const paths = [...ancestorsOf(path), path, ...pathsWithin(fieldAt(live, path), schema, path)];
  return paths.map(fieldId).some((id) => owners.some(({ fields }) => fields[id] === null));
}

/** The owners after the claimant has claimed the patch's fields and released its others. */
export function settleFields(ledger: Ledger, effect: Effect, request: ClaimRequest): FieldSettlement {
  const { claim, takeOverFrom, unclaimed = [] } = request;
  const held = ledger.owners.flatMap(({ owner, instance, fields }) =>
    Object.entries(fields).map(([key, value]) => ({ owner, instance, key, value })),
  );
  const declared = effect.fields.map((field) => declarationOf(field, effect, request));
  const { claims, disputes, leftToOthers, otherInstances } = settleClaims(held, claim, declared, takeOverFrom);

  // A patch that changes nothing needs no record, unless releasing another claim on its fields would undo it.
  const needsRecord = effect.differing.length > 0 || effect.fields.some(({ path }) => isClaimed(ledger.owners, path));
  const unclaimedIds = unclaimed.map(fieldId);
  const recorded = claims.filter(
    (each) => !isOwnClaim(each, claim) || (needsRecord && !unclaimedIds.includes(each.key)),
  );

  const paths = new Map([...ledger.originals, ...effect.fields].map(({ path }) => [fieldId(path), pathInWords(path)]));
  // A destroy declares nothing, and the other instance is then usually its replacement, so it gets no warning.
  const shared = declared.length > 0 ? otherInstances.map(({ key }) => paths.get(key) ?? "a field of this object") : [];
  return {
    owners: recordsOf(recorded, ledger.owners),
    leftToOthers,
    refusals: disputeRefusals(claim, disputes, takeOverFrom),
    warnings: sharedOwnerWarnings(claim, shared),
  };
}

function declarationOf(field: PatchedField, effect: Effect, { secret }: ClaimRequest): Declaration {
  const key = fieldId(field.path);
  const value = secret ? null : valueId(declaredValue(field));
  const affected = new Set(affectedBy(field, effect));
  const isPlain = !isRecord(field.wanted) && !Array.isArray(field.wanted);
  const conflictsWith = (other: Claim): boolean => {
    const comparable = other.key === key && value !== null && other.value !== null;
    if (comparable && other.value === value) return false;
    // Secrets cannot be compared, and maps and lists may differ only in defaults. For those, the dry run decides.
    return (comparable && isPlain) || affected.has(other.key);
  };
  return { key, value, subject: pathInWords(field.path), conflictsWith };
}

/**
 * The ids of the paths whose values change with the field: the field, its ancestors, and the parts of it that change.
 */
function affectedBy(field: PatchedField, { before, after, differing }: Effect): string[] {
  if (!differing.includes(field)) return [];
  const { path, schema, wanted } = field;
  const [was, is] = [fieldAt(before, path), after ? fieldAt(after, path) : wanted];
  const parts = [was, is]
    .flatMap((value) => pathsWithin(value, schema, []))
    .filter((part) => (after || wanted === undefined) && !isDeepStrictEqual(fieldAt(was, part), fieldAt(is, part)));
  return [...ancestorsOf(path), path, ...parts.map((part) => [...path, ...part])].map(fieldId);
}

/** One record for each instance. It keeps the other properties of its stored record, or else of its owner's. */
function recordsOf(claims: readonly Claim[], stored: readonly OwnerRecord[]): OwnerRecord[] {
  const records = new Map<string, OwnerRecord>();
  for (const { owner, instance, key, value } of claims) {
    const name = JSON.stringify([owner, instance]);
    const sameOwner = stored.filter((each) => each.owner === owner);
    const earlier = sameOwner.find((each) => each.instance === instance) ?? sameOwner[0];
    records.set(name, { ...earlier, owner, instance, fields: { ...records.get(name)?.fields, [key]: value } });
  }
  return [...records.values()];
}
