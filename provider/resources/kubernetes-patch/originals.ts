import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../core/values";
import type { KubeObject } from "../../kubernetes/objects";
import { type FieldPath, fieldAt, indexOfItem, isWithin, withField } from "../../kubernetes/patch/path";
import type { Original } from "./ledger";

export function originalOf(before: KubeObject, after: KubeObject, path: FieldPath): Original {
  const last = path.at(-1);
  const position = typeof last === "object" ? indexOfItem(fieldAt(before, path.slice(0, -1)), last) : -1;
  return {
    path: [...path],
    before: fieldAt(before, path),
    written: fieldAt(after, path),
    ...(position >= 0 && { position }),
  };
}

export function ancestorsOf(path: FieldPath): FieldPath[] {
  return path.slice(0, -1).map((_, depth) => path.slice(0, depth + 1));
}

/**
 * What changed only because the field did: whatever was made to hold it, and siblings that the server filled in or
 * dropped. Those must go back with it, as `rollingUpdate` must when a strategy goes back to `Recreate`.
 */
export function sideEffectsOf(
  before: KubeObject,
  after: KubeObject,
  path: FieldPath,
  patched: readonly FieldPath[],
): FieldPath[] {
  const isNew = (each: FieldPath): boolean => fieldAt(before, each) === undefined && fieldAt(after, each) !== undefined;
  const parent = path.slice(0, -1);
  const [was, is] = [fieldAt(before, parent), fieldAt(after, parent)];
  const names = isRecord(was) && isRecord(is) && !parent.includes("metadata") ? Object.keys({ ...was, ...is }) : [];
  const siblings = names
    .map((name) => [...parent, name])
    .filter((sibling) => (fieldAt(before, sibling) === undefined) !== (fieldAt(after, sibling) === undefined))
    .filter((sibling) => !patched.some((field) => isWithin(field, sibling)));
  return [...ancestorsOf(path).filter(isNew), ...siblings];
}

export interface Restored {
  readonly object: KubeObject;
  readonly restored: readonly Original[];
  /** Changed by someone else since, and so left as they are. */
  readonly left: readonly Original[];
}

/** Puts back the earlier values of the fields that still hold what was written. */
export function restore(live: KubeObject, originals: readonly Original[]): Restored {
  let object: unknown = live;
  const restored: Original[] = [];
  const left: Original[] = [];
  // Removals go first and items return in their old order, so that each position means what it meant.
  const ordered = originals.toSorted(
    (a, b) => a.path.length - b.path.length || (a.position ?? -1) - (b.position ?? -1),
  );
  for (const original of ordered) {
    const { path, before, written, position } = original;
    if ([...restored, ...left].some((outer) => isWithin(path, outer.path))) continue;
    const current = fieldAt(live, path);
    if (isDeepStrictEqual(current, before)) continue;
    const holder = path.findLastIndex((step, depth) => typeof step === "object" && depth < path.length - 1);
    const orphaned = holder >= 0 && fieldAt(live, path.slice(0, holder + 1)) === undefined;
    if (!orphaned && isDeepStrictEqual(current, written)) {
      object = withField(object, path, before, position);
      restored.push(original);
      continue;
    }
    // A map or a list that others have added to gives up its fields one by one. Half an item might not be valid.
    const divisible =
      typeof path.at(-1) === "string" && originals.some((inner) => inner !== original && isWithin(inner.path, path));
    if (!divisible) left.push(original);
  }
  return { object: object as KubeObject, restored, left };
}

/** The RFC 7386 patch that turns one value into the other. */
export function mergePatchBetween(from: Record<string, unknown>, to: Record<string, unknown>): Record<string, unknown> {
  const changes = Object.keys({ ...from, ...to })
    .filter((name) => !isDeepStrictEqual(from[name], to[name]))
    .map((name) => {
      const [was, is] = [from[name], to[name]];
      return [name, isRecord(was) && isRecord(is) ? mergePatchBetween(was, is) : (is ?? null)];
    });
  return Object.fromEntries(changes);
}
