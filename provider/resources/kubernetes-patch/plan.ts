import { isDeepStrictEqual } from "node:util";
import { UserError } from "../../core/errors";
import { disagreement, instanceToRecord, isOwnRecord } from "../../core/ownership";
import type { Claim } from "../../core/resource";
import { plainJson, type Values } from "../../core/values";
import type { KubeObject } from "../../kubernetes/objects";
import { type Effect, effectInWords, type Patch } from "../../kubernetes/patch/effect";
import { type FieldPath, fieldAt, pathInWords, withField } from "../../kubernetes/patch/path";
import {
  fieldId,
  LEDGER_ANNOTATION,
  type Ledger,
  type OwnerRecord,
  readLedger,
  withoutLedger,
  writeLedger,
} from "./ledger";
import { ancestorsOf, mergePatchBetween, originalOf, restore, sideEffectsOf } from "./originals";

export interface PatchRequest {
  readonly claim: Claim;
  readonly patch: Patch;
  readonly takeOverFrom: readonly string[];
  readonly restoreOnDelete: boolean;
  readonly hideValues: boolean;
  /** Lets go of this instance's claims, and leaves those that a successor has taken over. */
  readonly releasing: boolean;
}

export interface PatchPlan {
  readonly changes: readonly string[];
  readonly warnings: readonly string[];
  /** The one write that does it all, and that fails if the object has changed since it was read. */
  readonly write: Patch | undefined;
}

/** The effect of no patch, which is what a release asks for. */
export function noEffect(object: KubeObject): Effect {
  return { fields: [], before: object, after: object, differing: [] };
}

/** Pure. Throws if another owner has decided one of the fields differently. */
export function planPatch(effect: Effect, request: PatchRequest): PatchPlan {
  const { claim } = request;
  const stored = readLedger(effect.before);
  const before = withoutLedger(effect.before);
  const after = withoutLedger(effect.after ?? effect.before);
  const fields = effect.fields.map(({ path }) => fieldId(path));
  const mine = stored.owners.filter((record) => isOwnRecord(record, claim, request.releasing));
  const others = stored.owners.flatMap((record) => (mine.includes(record) ? [] : yieldFields(record, fields, request)));
  refuseDisputes(effect, others, request);

  const originals = { ...stored.originals };
  const around = new Set(request.restoreOnDelete ? recordOriginals(originals, effect, before, after) : []);
  const own = request.restoreOnDelete ? carriedAround(stored, effect) : [];
  const record = {
    owner: claim.owner,
    instance: instanceToRecord(claim, mine[0]),
    fields,
    around: [...new Set([...own, ...around])].sort(),
  };
  // A patch that changes nothing claims nothing, unless another claim's release would otherwise undo it.
  const needsRecord =
    effect.differing.length > 0 || stored.owners.some((each) => each.fields.some((id) => fields.includes(id)));
  const owners = others.toSpliced(
    mine[0] ? stored.owners.indexOf(mine[0]) : others.length,
    0,
    ...(needsRecord ? [record] : []),
  );

  const claimed = new Set(owners.flatMap((each) => [...each.fields, ...each.around]));
  const released = Object.entries(originals).filter(([id]) => !claimed.has(id));
  const {
    object: desired,
    restored,
    left,
  } = restore(after, request.restoreOnDelete ? released.map(([, each]) => each) : []);
  for (const id of [...released.map(([each]) => each), ...(request.restoreOnDelete ? [] : fields)])
    delete originals[id];
  for (const [id, original] of Object.entries(request.restoreOnDelete ? originals : {})) {
    // What holds a field changes with it. It is followed only while nobody else has had a hand in it.
    const untouched = isDeepStrictEqual(fieldAt(before, original.path), original.written);
    if (untouched) originals[id] = { ...original, written: fieldAt(desired, original.path) };
  }

  const ledger = plainJson({ ...stored, owners, originals });
  const changes = [
    ...effectInWords(effect, request.hideValues),
    ...restored.map(({ path }) => `restore ${pathInWords(path)}`),
  ];
  const warnings = left.map(
    ({ path }) => `${pathInWords(path)} is left as it is, because someone has changed it since.`,
  );
  if (changes.length === 0 && isDeepStrictEqual(ledger, stored)) return { changes, warnings, write: undefined };
  // The server merges the user's own patch. Only to restore as well is the result spelt out, with its lists in order.
  const spelt = restored.length > 0 || effect.differing.length === 0;
  const { body, type }: Patch = spelt
    ? { type: "merge", body: differenceOf(effect, desired, restored.length > 0) }
    : request.patch;
  const guarded = withField(body, ["metadata", "resourceVersion"], before.metadata.resourceVersion);
  const write = {
    type,
    body: withField(guarded, ["metadata", "annotations", LEDGER_ANNOTATION], writeLedger(ledger)) as Values,
  };
  return { changes: changes.length > 0 ? changes : ["= record who owns the fields"], warnings, write };
}

function yieldFields(record: OwnerRecord, wanted: readonly string[], { takeOverFrom }: PatchRequest): OwnerRecord[] {
  if (!takeOverFrom.includes(record.owner)) return [record];
  const fields = record.fields.filter((id) => !wanted.includes(id));
  return fields.length > 0 ? [{ ...record, fields }] : [];
}

function refuseDisputes({ differing, before }: Effect, others: readonly OwnerRecord[], request: PatchRequest): void {
  const { originals, owners } = readLedger(before);
  const own = owners.filter((record) => isOwnRecord(record, request.claim, false)).flatMap(({ fields }) => fields);
  const disputes = differing.flatMap(({ path }) => {
    const id = fieldId(path);
    const original = originals[id];
    // Owners that share a field all heal it when a third party changes it.
    const drifted =
      own.includes(id) && original !== undefined && !isDeepStrictEqual(fieldAt(before, path), original.written);
    const overlapping = [...ancestorsOf(path), path].map(fieldId);
    const rivals = drifted ? [] : others.filter(({ fields }) => fields.some((each) => overlapping.includes(each)));
    return rivals.length > 0 ? [{ about: pathInWords(path), rivals: rivals.map(({ owner }) => owner) }] : [];
  });
  if (disputes.length > 0) throw new UserError(disagreement(request.claim.owner, disputes, request.takeOverFrom));
}

/** Notes what each changing field held at first. Returns the ids of what changes only because of them. */
function recordOriginals(
  originals: Ledger["originals"],
  effect: Effect,
  before: KubeObject,
  after: KubeObject,
): string[] {
  const patched = effect.fields.map(({ path }) => path);
  const note = (path: FieldPath): string => {
    const id = fieldId(path);
    const fresh = originalOf(before, after, path);
    originals[id] = originals[id] ? { ...originals[id], written: fresh.written } : fresh;
    return id;
  };
  return effect.differing.flatMap(({ path }) => {
    note(path);
    return sideEffectsOf(before, after, path, patched).map(note);
  });
}

/** The recorded holders and siblings of the patch's fields, which stay claimed for as long as those fields are. */
function carriedAround({ originals, owners }: Ledger, { fields }: Effect): string[] {
  const incidental = new Set(owners.flatMap(({ around }) => around));
  const places = new Set(fields.flatMap(({ path }) => ancestorsOf(path).map(fieldId)));
  const parents = new Set(fields.map(({ path }) => fieldId(path.slice(0, -1))));
  const holdsOthers = (path: FieldPath): boolean =>
    Object.values(originals).some((each) =>
      ancestorsOf(each.path).some((ancestor) => fieldId(ancestor) === fieldId(path)),
    );
  return Object.entries(originals)
    .filter(
      ([id, { path }]) =>
        places.has(id) || (incidental.has(id) && !holdsOthers(path) && parents.has(fieldId(path.slice(0, -1)))),
    )
    .map(([id]) => id);
}

function differenceOf(effect: Effect, desired: KubeObject, restoring: boolean): Values {
  if (!restoring) return {};
  const comparable = (object: KubeObject): Record<string, unknown> => {
    const { status: _, metadata, ...rest } = object as KubeObject & { status?: unknown };
    const { managedFields, generation, resourceVersion, ...kept } = metadata;
    // Annotations are removed one by one, because the ledger is among them.
    return { ...rest, metadata: { annotations: {}, ...kept } };
  };
  return mergePatchBetween(comparable(withoutLedger(effect.before)), comparable(desired));
}
