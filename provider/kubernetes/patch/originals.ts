import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../core/values";
import type { KubeObject } from "../objects";
import { fieldId, isClaimed, type Original, type OwnerRecord } from "./ledger";
import { ancestorsOf, type FieldPath, fieldAt, isSamePath, isWithin, itemNames, valueId } from "./path";
import { fieldState, isItem, restore } from "./restore";
import type { FieldSchema } from "./schema";

/** One write, without the ledger. */
interface Write {
  readonly before: KubeObject;
  readonly after: KubeObject;
  readonly schema: FieldSchema;
  /** Every field of the patch, whether it changes or not. */
  readonly patched: readonly FieldPath[];
}

/** The server manages these fields, so they can never be restored. */
const SERVER_MANAGED_FIELDS: readonly FieldPath[] = [
  ["status"],
  ["metadata", "generation"],
  ["metadata", "managedFields"],
  ["metadata", "resourceVersion"],
  ["metadata", "annotations", "deprecated.daemonset.template.generation"],
];

/**
 * The originals that an owner may still need. Holders and siblings are kept as long as the fields that they came with.
 */
export function neededOriginals(
  originals: readonly Original[],
  owners: readonly Pick<OwnerRecord, "fields">[],
  patched: readonly FieldPath[],
): Original[] {
  const claimed = originals.filter(({ path, role }) => role !== "holder" && isClaimed(owners, path));
  const fields = [...patched, ...claimed.map(({ path }) => path)];
  const holdsField = (holder: FieldPath): boolean =>
    fields.some((field) => field.length > holder.length && isWithin(field, holder));
  const isHolder = (path: FieldPath): boolean =>
    originals.some((each) => each.role === "holder" && isSamePath(each.path, path));

  return originals.filter((original) => {
    const { path, role, causes } = original;
    if (claimed.includes(original)) return true;
    if (causes) return owners.some((owner) => causes.some((id) => id in owner.fields));
    if (role !== "sibling") return role === "holder" && holdsField(path);
    const parent = path.slice(0, -1);
    return isHolder(parent) ? holdsField(parent) : fields.some((field) => isSamePath(field.slice(0, -1), parent));
  });
}

/**
 * The restored fields that are in a holder whose other fields the server has defaulted. It may default these too, so
 * they are recorded as siblings. Otherwise they would keep the holder from being removed, and a probe with nothing but
 * a timeout is invalid.
 */
export function leftToDefaults(kept: readonly Original[], restored: readonly FieldPath[]): Original[] {
  const hasDefaults = (parent: FieldPath): boolean =>
    kept.some(({ role, path }) => role === "holder" && isSamePath(path, parent)) &&
    kept.some(({ role, path }) => role === "sibling" && isSamePath(path.slice(0, -1), parent));
  return restored
    .filter((path) => hasDefaults(path.slice(0, -1)))
    .map((path) => ({ path: [...path], role: "sibling" }));
}

/**
 * Adds the values that `changing` held before the write. A field that is written again keeps its first earlier value,
 * unless someone else has set it since. What they set is then the value to restore.
 */
export function withOriginals(
  known: readonly Original[],
  changing: readonly FieldPath[],
  write: Write,
  owners: readonly OwnerRecord[],
): Original[] {
  const { before, after } = write;
  const originals = withoutOutdated(known, changing, before);
  // Items that earlier writes removed still count for the order of their list, so positions are taken from the restored
  // object.
  const pristine = restore(before, originals).object;
  const record = (path: FieldPath, role: Original["role"], causes?: string[]): void => {
    const written = role === "holder" ? undefined : valueId(fieldAt(after, path));
    const at = originals.findIndex((each) => isSamePath(each.path, path));
    const earlier = originals[at];
    if (!earlier) {
      const follows = precedingItems(pristine, path);
      originals.push({ path: [...path], role, before: fieldAt(before, path), written, follows, causes });
    } else if (role === "field") {
      // An owner whose claim was lost declares the value that was written before. Restoring another cannot undo theirs.
      const rebuilt = earlier.written === written ? earlier.rebuilt : undefined;
      originals[at] = { ...earlier, role, written, causes: undefined, rebuilt };
    } else if (causes && earlier.causes) {
      originals[at] = { ...earlier, written, causes: [...new Set([...earlier.causes, ...causes])] };
    }
  };

  for (const path of changing) {
    const holders = ancestorsOf(path).filter((each) => !exists(before, each) && exists(after, each));
    record(path, "field");
    for (const holder of holders) record(holder, "holder");
    for (const parent of [...holders, path.slice(0, -1)]) {
      for (const sibling of sideEffectsIn(parent, write)) record(sibling, "sibling");
    }
  }
  for (const path of changing.length > 0 ? sideEffectsElsewhere(write) : []) {
    // A claimed field may hold a secret, and its own owner restores it, so it is not recorded here.
    const claimed = [...ancestorsOf(path), path].some((each) => isClaimed(owners, each));
    const isInAddedItem = originals.some(
      (each) => each.role === "holder" && isItem(each.path) && isWithin(path, each.path),
    );
    if (!claimed && !isInAddedItem) record(path, "sibling", changing.map(fieldId));
  }
  return originals;
}

/**
 * Drops the originals of the changing fields that someone else has set since. If an item was added for just one such
 * field, it is now theirs too.
 */
function withoutOutdated(known: readonly Original[], changing: readonly FieldPath[], live: KubeObject): Original[] {
  const fields = known.filter(({ role }) => role === "field");
  const outdated = fields.filter(
    (each) => changing.some((path) => isSamePath(path, each.path)) && fieldState(each, live) === "changed",
  );
  const isTheirItem = ({ role, path }: Original): boolean => {
    const inside = fields.filter((field) => isWithin(field.path, path));
    const [only] = inside;
    if (role !== "holder" || !isItem(path) || !only || inside.length > 1) return false;
    return outdated.includes(only) && exists(live, only.path);
  };
  const theirItems = known.filter(isTheirItem);
  return known.filter((each) => !outdated.includes(each) && !theirItems.some((item) => isWithin(each.path, item.path)));
}

function exists(object: KubeObject, path: FieldPath): boolean {
  return fieldAt(object, path) !== undefined;
}

function precedingItems(object: KubeObject, path: FieldPath): Original["follows"] {
  const item = path.at(-1);
  if (typeof item !== "object") return undefined;
  const names = itemNames(fieldAt(object, path.slice(0, -1)), item.key);
  return names.includes(item.value) ? names.slice(0, names.indexOf(item.value)) : undefined;
}

/**
 * What the server filled in or dropped beside the patched fields. It must be restored with them. For example,
 * `rollingUpdate` must be removed when a strategy is restored to `Recreate`.
 */
function sideEffectsIn(parent: FieldPath, { before, after, patched }: Write): FieldPath[] {
  const [was = {}, is] = [fieldAt(before, parent), fieldAt(after, parent)];
  const last = parent.at(-1);
  if (last === undefined || parent.includes("metadata") || !isRecord(was) || !isRecord(is)) return [];
  return Object.keys({ ...was, ...is })
    .filter((name) => typeof last === "string" || name !== last.key)
    .map((name) => [...parent, name])
    .filter((sibling) => (fieldAt(before, sibling) === undefined) !== (fieldAt(after, sibling) === undefined))
    .filter((sibling) => !patched.some((field) => isWithin(field, sibling)));
}

/**
 * Everything else that the write changes outside its fields, such as what a webhook injects or a Service's node ports.
 */
function sideEffectsElsewhere({ before, after, schema, patched }: Write): FieldPath[] {
  const walk = (path: FieldPath, was: unknown, is: unknown, described: FieldSchema): FieldPath[] => {
    if (isDeepStrictEqual(was, is) || [...patched, ...SERVER_MANAGED_FIELDS].some((each) => isSamePath(each, path)))
      return [];
    const holdsPatched = patched.some((field) => isWithin(field, path));
    const steps = holdsPatched || (was !== undefined && is !== undefined) ? stepsInto([was, is], described) : undefined;
    if (!steps) return holdsPatched ? [] : [path];
    return steps.flatMap((step) => {
      const inner = typeof step === "string" ? described.field(step) : described.item;
      return walk([...path, step], fieldAt(was, [step]), fieldAt(is, [step]), inner);
    });
  };
  return walk([], before, after, schema);
}

/** The keys or items of these values. `undefined` if they have none that a path could name. */
function stepsInto(versions: readonly unknown[], { mergeKey: key }: FieldSchema): FieldPath | undefined {
  const present = versions.filter((each) => each !== undefined);
  if (present.every(isRecord)) return [...new Set(present.flatMap(Object.keys))];
  if (key === undefined || !present.every(Array.isArray)) return undefined;
  const names = present.map((list) => itemNames(list, key));
  if (names.some((each) => new Set(each).size < each.length)) return undefined;
  return [...new Set(names.flat())].map((value) => ({ key, value }));
}
