import { isDeepStrictEqual } from "node:util";
import { isOwnClaim } from "../../core/claims";
import type { Change, Findings } from "../../core/plan";
import { type Path, plainJson } from "../../core/values";
import type { KubeObject } from "../objects";
import { hasRollout } from "../rollout-status";
import { isJob } from "../verdict";
import { fieldChanges, heldCredential, leaveChanges, restoreChanges } from "./changes";
import { type ClaimRequest, holdsSecret, ownRecord, settleFields } from "./claims";
import type { Effect } from "./effect";
import { droppedItems, ignoredFields, oversizedLedger, repeatedItems } from "./guards";
import { isClaimed, type Ledger, type Original, withoutLedger } from "./ledger";
import { leftToDefaults, neededOriginals, withOriginals } from "./originals";
import { type FieldPath, isWithin, overlap, pathInWords } from "./path";
import { inDoubt, notRestoredWarning, type Remembered, recordingWarnings, withRemembered } from "./remembered";
import { restore } from "./restore";
import { conditionalPatch, inEarlierOrder, type Patch, patchBetween } from "./write";

const ROLLING_FIELDS = ["template", "replicas", "paused", "updateStrategy", "ordinals"];

export interface PatchRequest extends ClaimRequest {
  /** Whether earlier values are recorded, and restored when a field is released. */
  readonly restores: boolean;
  /** The argument that holds the patch. */
  readonly from: Path;
  /** The object's name in messages, for a resource that patches several. */
  readonly within?: string | undefined;
  /** The advice on how this resource can keep an atomic list's other items. */
  readonly listAdvice: string;
  readonly remembered?: Remembered | undefined;
  /** The host cannot mark secrets, so warnings quote no value. */
  readonly hidesValues?: boolean;
}

export interface PatchPlan extends Findings {
  readonly changes: readonly Change[];
  /** The patch to send. It fails if the object has changed since it was read. */
  readonly write?: Patch | undefined;
  /** Whether the write changes any of the patch's fields, as opposed to only claims or released fields. */
  readonly patches?: boolean;
  readonly startsRollout?: boolean;
  /** The annotation, as it is after the write. */
  readonly ledger?: Ledger;
  /** The earlier values that the object must hold after the write. */
  readonly expected?: readonly Original[];
}

/** Whether a change to this field makes the object's controller replace, add or remove pods. */
export function startsRollout(object: KubeObject, path: FieldPath): boolean {
  return hasRollout(object) && !isJob(object) && ROLLING_FIELDS.some((name) => overlap(path, ["spec", name]));
}

/** Plans one write that applies the patch, restores the fields that it no longer has, and records both. It is pure. */
export function planPatch(effect: Effect, request: PatchRequest): PatchPlan {
  const { claim, restores, from, within, secret } = request;
  if (effect.refusals.length > 0) return { changes: [], refusals: effect.refusals, warnings: [] };
  const stored = effect.ledger;
  const known = withRemembered(stored, effect.before, request, request.remembered);
  const [before, after] = [withoutLedger(effect.before), withoutLedger(effect.after ?? effect.before)];
  const patched = effect.fields.map(({ path }) => path);

  // The claims after this write decide which earlier values are kept and which are restored.
  const settlement = settleFields(known, effect, request);
  const others = settlement.owners.filter((record) => !isOwnClaim(record, claim));
  const kept = neededOriginals(known.originals, settlement.owners, patched).filter(
    (each) => restores || !heldCredential(each) || isClaimed(others, each.path),
  );
  const unneeded = known.originals.filter((each) => restores && !kept.includes(each) && canReturn(each, before));
  const doubtful = inDoubt(unneeded, before);
  const released = unneeded.filter((each) => !doubtful.includes(each));

  // Where a released field and a patched one overlap, only the server can say what patching the restored object gives.
  // So this write only restores, and the next plan applies the patch.
  const restoresFirst = released.some(({ path }) => patched.some((field) => overlap(field, path)));
  const merged = restoresFirst ? before : inEarlierOrder(before, after, patched);
  const { object: desired, restored, left, expected } = restore(merged, released);

  // Each changing field's earlier value is recorded, or forgotten if the field is never to be restored.
  const changing = restoresFirst ? [] : effect.differing;
  const restorable = changing.filter((field) => restores && !holdsSecret(known.owners, effect.before, field));
  const final = changing.filter((field) => !restorable.includes(field));
  const originals = withOriginals(
    [...kept, ...leftToDefaults(kept, restored)].filter(({ path }) => !final.some((each) => isWithin(path, each.path))),
    restorable.map(({ path }) => path),
    { before, after: merged, schema: effect.schema, patched },
    known.owners,
  );

  const rolls = [...effect.differing.map(({ path }) => path), ...restored].some((path) => startsRollout(before, path));
  const own = rolls ? ownRecord(settlement.owners, claim) : undefined;
  const generation = (before.metadata.generation ?? 0) + 1;
  const owners = settlement.owners.map((record) => (record === own ? { ...record, generation } : record));
  const ledger = plainJson({ ...stored, owners, originals });

  const ofValues = [...fieldChanges(effect, known), ...restoreChanges(restored, before, desired)];
  const changes: Change[] = [
    ...ofValues.map((change) => ({ ...change, from, document: true, secret: secret || change.secret })),
    ...(restores ? leaveChanges(settlement.leftToOthers, known) : []),
  ];
  if (changes.length === 0 && !isDeepStrictEqual(ledger, stored)) {
    const subject = patched.length > 0 ? "who owns the fields" : "that the fields are no longer claimed";
    changes.push({ action: "record", subject });
  }

  // The user's own patch is sent whenever it gives the desired object.
  const patch =
    effect.differing.length > 0 && isDeepStrictEqual(desired, after) ? effect.patch : patchBetween(before, desired);
  const findings = [settlement, ignoredFields(effect, known), repeatedItems(effect, restores)];
  return {
    changes: changes.map((change) => ({ ...change, within })),
    refusals: [...findings.flatMap(({ refusals }) => refusals), ...oversizedLedger(desired, ledger)],
    warnings: [
      ...findings.flatMap(({ warnings }) => warnings),
      ...droppedItems(effect, known, request.listAdvice),
      ...recordingWarnings(originals, stored, claim),
      ...doubtful.filter(({ role }) => role === "field").map((each) => notRestoredWarning(each, request.hidesValues)),
      ...left.map((path) => `${pathInWords(path)} is left as it is, because someone has changed it since.`),
    ],
    write: changes.length > 0 ? conditionalPatch(patch, before, ledger) : undefined,
    patches: changing.length > 0,
    startsRollout: rolls,
    ledger,
    expected,
  };
}

/** The server lets nobody add a finalizer to an object that is being deleted. */
function canReturn({ path, before }: Original, object: KubeObject): boolean {
  const addsFinalizer = (): boolean =>
    [before ?? []].flat().some((name) => !object.metadata.finalizers?.includes(String(name)));
  return !(object.metadata.deletionTimestamp && isWithin(path, ["metadata", "finalizers"]) && addsFinalizer());
}
