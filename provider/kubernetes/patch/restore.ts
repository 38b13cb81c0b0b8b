import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../objects";
import type { Original } from "./ledger";
import { ancestorsOf, type FieldPath, fieldAt, isWithin, itemNames, valueId, withField } from "./path";

export interface Restored {
  readonly object: KubeObject;
  readonly restored: readonly FieldPath[];
  /** The fields that someone else has changed since, which are left as they are. */
  readonly left: readonly FieldPath[];
  /** What must hold its earlier value once the object is stored. The server or a webhook may set it again. */
  readonly expected: readonly Original[];
}

/** Puts back the earlier values of the fields that still hold what was written. */
export function restore(live: KubeObject, originals: readonly Original[]): Restored {
  const changedFields = originals.filter((each) => each.role === "field" && fieldState(each, live) === "changed");
  // An item that a patch added stays whole once someone has changed it, because half of one might not be valid.
  const keptItems = originals.filter(
    ({ role, path }) => role === "holder" && isItem(path) && changedFields.some((field) => isWithin(field.path, path)),
  );
  const innermostFirst = originals
    .filter(({ path }) => !keptItems.some((item) => isWithin(path, item.path)))
    .toSorted((a, b) => b.path.length - a.path.length);

  let object = live;
  const restored: FieldPath[] = [];
  for (const original of innermostFirst) {
    const { path, role, before } = original;
    const isRestorable =
      role === "holder" ? isRemovableHolder(object, path) : fieldState(original, object) === "as written";
    if (!isRestorable) continue;
    object = withField(object, path, before, positionOf(original, object)) as KubeObject;
    if (role === "field") restored.push(path);
  }
  const left = changedFields.map(({ path }) => path);
  const expected = innermostFirst.filter(
    ({ written, path }) => written && !left.some((field) => isWithin(path, field)),
  );
  return { object, restored, left, expected };
}

export function isItem(path: FieldPath): boolean {
  return typeof path.at(-1) === "object";
}

export function fieldState(
  { path, before, written }: Original,
  object: KubeObject,
): "as before" | "as written" | "changed" {
  const current = fieldAt(object, path);
  if (isDeepStrictEqual(current, before)) return "as before";
  const itemIsGone = ancestorsOf(path).some((each) => isItem(each) && fieldAt(object, each) === undefined);
  return !itemIsGone && (written === undefined || valueId(current) === written) ? "as written" : "changed";
}

/** An item is removed with its fields. A map or a list is removed only if nobody has put anything else in it. */
function isRemovableHolder(object: KubeObject, holder: FieldPath): boolean {
  const value = fieldAt(object, holder);
  return isItem(holder) || (typeof value === "object" && value !== null && Object.keys(value).length === 0);
}

/** A restored item is put just after the last item that it used to follow. */
function positionOf({ path, follows = [] }: Original, object: KubeObject): number | undefined {
  const item = path.at(-1);
  if (typeof item !== "object") return undefined;
  return itemNames(fieldAt(object, path.slice(0, -1)), item.key).findLastIndex((name) => follows.includes(name)) + 1;
}
