import { digest, isRecord } from "../../core/values";

/** An item of a keyed list, such as `{ key: "name", value: "aws-node" }`. */
export interface ItemKey {
  readonly key: string;
  readonly value: string | number;
}

/** The path to a field. It names list items by key, so it stays valid when lists are reordered. */
export type FieldPath = readonly (string | ItemKey)[];

/** JSON that does not depend on the order of keys. Digests of it are stored, so this may never change. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isRecord(value)) return JSON.stringify(value ?? null);
  const names = Object.keys(value).sort();
  return `{${names.map((name) => `${JSON.stringify(name)}:${canonicalJson(value[name])}`).join(",")}}`;
}

export function valueId(value: unknown): string {
  return digest(canonicalJson(value ?? null));
}

/** An atomic list has no merge key, so an item of one is named by the digest of all of it. This key is stored. */
const WHOLE_ITEM = "$item";

export function wholeItem(item: unknown): ItemKey {
  return { key: WHOLE_ITEM, value: valueId(item) };
}

export function isWholeItem(step: FieldPath[number] | undefined): boolean {
  return typeof step === "object" && step.key === WHOLE_ITEM;
}

function indexOfItem(list: unknown, { key, value }: ItemKey): number {
  return itemNames(list, key).indexOf(value);
}

export function itemNames(list: unknown, key: string): ItemKey["value"][] {
  return Array.isArray(list) ? list.map((item) => (key === WHOLE_ITEM ? valueId(item) : item?.[key])) : [];
}

function childOf(parent: unknown, step: string | ItemKey): unknown {
  if (typeof step !== "string") return Array.isArray(parent) ? parent[indexOfItem(parent, step)] : undefined;
  return isRecord(parent) && Object.hasOwn(parent, step) ? (parent[step] ?? undefined) : undefined;
}

/** `undefined` if the field is absent. */
export function fieldAt(object: unknown, path: FieldPath): unknown {
  return path.reduce(childOf, object);
}

/** A copy with the field set, or removed by `undefined`. An item that is new to its list goes at `position`. */
export function withField(object: unknown, path: FieldPath, value: unknown, position: number = Infinity): unknown {
  const [step, ...rest] = path;
  if (step === undefined) return value;
  const current = childOf(object, step);
  if (current === undefined && value === undefined) return object;
  const child = withField(current, rest, value, position);
  if (typeof step === "string") {
    const { [step]: _, ...others } = isRecord(object) ? object : {};
    return child === undefined ? others : { ...others, [step]: child };
  }
  const list = Array.isArray(object) ? object : [];
  const item = isRecord(child) && !isWholeItem(step) ? { [step.key]: step.value, ...child } : child;
  const items = item === undefined ? [] : [item];
  return current === undefined
    ? list.toSpliced(position, 0, ...items)
    : list.toSpliced(indexOfItem(list, step), 1, ...items);
}

export function isWithin(path: FieldPath, ancestor: FieldPath): boolean {
  return JSON.stringify(path.slice(0, ancestor.length)) === JSON.stringify(ancestor);
}

export function overlap(a: FieldPath, b: FieldPath): boolean {
  return isWithin(a, b) || isWithin(b, a);
}

export function isSamePath(a: FieldPath, b: FieldPath): boolean {
  return a.length === b.length && isWithin(a, b);
}

/** Outermost first. */
export function ancestorsOf(path: FieldPath): FieldPath[] {
  return path.slice(0, -1).map((_, depth) => path.slice(0, depth + 1));
}

export function pathInWords(path: FieldPath): string {
  const steps = path.map((step) => {
    if (isWholeItem(step)) return "[]";
    if (typeof step !== "string") return `[${step.key}=${step.value}]`;
    return /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  });
  return steps.join("").replace(/^\./, "");
}

/** Each keyed item on the way to a field: its list, its key, and the rest of the path inside it. */
export function itemsOn(path: FieldPath): { list: FieldPath; item: ItemKey; inside: FieldPath }[] {
  return path.flatMap((item, at) =>
    typeof item === "string" ? [] : [{ list: path.slice(0, at), item, inside: path.slice(at + 1) }],
  );
}
