import { isRecord } from "../../core/values";
import type { KubeObject } from "../../kubernetes/objects";
import { ancestorsOf, type FieldPath, fieldAt, isSamePath, isWithin, itemNames } from "../../kubernetes/patch/path";
import { isClaimed } from "./claims";
import { type Original, type OwnerRecord, valueId } from "./ledger";
import { restore } from "./restore";

/** One write, without the ledger. */
export interface Change {
  readonly before: KubeObject;
  readonly after: KubeObject;
  /** Every field of the patch, whether it changes or not. */
  readonly patched: readonly FieldPath[];
}

/** The originals that someone still has a use for. Holders and siblings last as long as the fields they came with. */
export function stillNeeded(
  originals: readonly Original[],
  owners: readonly OwnerRecord[],
  patched: readonly FieldPath[],
): Original[] {
  const claimed = originals.filter(({ path, role }) => role !== "holder" && isClaimed(owners, path));
  const fields = [...patched, ...claimed.map(({ path }) => path)];
  const holdsField = (holder: FieldPath): boolean =>
    fields.some((field) => field.length > holder.length && isWithin(field, holder));
  const isHolder = (path: FieldPath): boolean =>
    originals.some((each) => each.role === "holder" && isSamePath(each.path, path));

  return originals.filter((original) => {
    const { path, role } = original;
    if (claimed.includes(original)) return true;
    if (role !== "sibling") return role === "holder" && holdsField(path);
    const parent = path.slice(0, -1);
    return isHolder(parent) ? holdsField(parent) : fields.some((field) => isSamePath(field.slice(0, -1), parent));
  });
}

/**
 * Fields that go back to being absent from a holder in which the server fills in defaults. It may fill these in too, and
 * they must not then keep the holder alive: a probe with nothing but a timeout is invalid.
 */
export function leftToDefaults(kept: readonly Original[], restored: readonly FieldPath[]): Original[] {
  const hasDefaults = (parent: FieldPath): boolean =>
    kept.some(({ role, path }) => role === "holder" && isSamePath(path, parent)) &&
    kept.some(({ role, path }) => role === "sibling" && isSamePath(path.slice(0, -1), parent));
  return restored
    .filter((path) => hasDefaults(path.slice(0, -1)))
    .map((path) => ({ path: [...path], role: "sibling" }));
}

/** Adds what `changing` held before the write. A field that is written again keeps its first earlier value. */
export function withOriginals(known: readonly Original[], changing: readonly FieldPath[], change: Change): Original[] {
  const { before, after } = change;
  // Items that earlier writes removed still count for the order of their list.
  const pristine = restore(before, known).object;
  const originals = [...known];
  const note = (path: FieldPath, role: Original["role"]): void => {
    const written = role === "holder" ? undefined : valueId(fieldAt(after, path));
    const at = originals.findIndex((each) => isSamePath(each.path, path));
    const earlier = originals[at];
    if (!earlier) {
      const follows = itemsAhead(pristine, path);
      originals.push({ path: [...path], role, before: fieldAt(before, path), written, follows });
    } else if (role === "field") originals[at] = { ...earlier, role, written };
  };

  for (const path of changing) {
    const holders = ancestorsOf(path).filter((each) => !exists(before, each) && exists(after, each));
    note(path, "field");
    for (const holder of holders) note(holder, "holder");
    for (const parent of [...holders, path.slice(0, -1)]) {
      for (const sibling of sideEffectsIn(parent, change)) note(sibling, "sibling");
    }
  }
  return originals;
}

function exists(object: KubeObject, path: FieldPath): boolean {
  return fieldAt(object, path) !== undefined;
}

function itemsAhead(object: KubeObject, path: FieldPath): Original["follows"] {
  const item = path.at(-1);
  if (typeof item !== "object") return undefined;
  const names = itemNames(fieldAt(object, path.slice(0, -1)), item.key);
  return names.includes(item.value) ? names.slice(0, names.indexOf(item.value)) : undefined;
}

/**
 * What the server filled in or dropped beside the patched fields. It must go back with them, as `rollingUpdate` must
 * when a strategy goes back to `Recreate`.
 */
function sideEffectsIn(parent: FieldPath, { before, after, patched }: Change): FieldPath[] {
  const [was = {}, is] = [fieldAt(before, parent), fieldAt(after, parent)];
  const last = parent.at(-1);
  if (last === undefined || parent.includes("metadata") || !isRecord(was) || !isRecord(is)) return [];
  return Object.keys({ ...was, ...is })
    .filter((name) => typeof last === "string" || name !== last.key)
    .map((name) => [...parent, name])
    .filter((sibling) => exists(before, sibling) !== exists(after, sibling))
    .filter((sibling) => !patched.some((field) => isWithin(field, sibling)));
}
