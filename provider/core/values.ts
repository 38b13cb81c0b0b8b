import { createHash } from "node:crypto";

export type Path = readonly (string | number)[];
export type Values = Readonly<Record<string, unknown>>;

/** Stands for a value that a preview does not know yet. It is Pulumi's marker; other hosts translate to it. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Every value that is neither a list nor an object, with its path. */
export function* leaves(value: unknown, path: Path = []): Generator<[Path, unknown]> {
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* leaves(item, [...path, index]);
  else if (isRecord(value)) for (const [key, item] of Object.entries(value)) yield* leaves(item, [...path, key]);
  else yield [path, value];
}

export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce<unknown>((parent, key) => (parent as Record<string | number, unknown> | null)?.[key], value);
}

/** The map's value for the key, which `create` makes on first use. */
export function getOrAdd<K, V>(map: Map<K, V> | WeakMap<K & object, V>, key: K, create: () => V): V {
  if (!map.has(key as K & object)) map.set(key as K & object, create());
  return map.get(key as K & object) as V;
}

/** Like `Map.groupBy`, but it lists an item under every one of its keys. */
export function indexBy<Item>(items: Iterable<Item>, keysOf: (item: Item) => readonly string[]): Map<string, Item[]> {
  const index = new Map<string, Item[]>();
  for (const item of items) for (const key of keysOf(item)) getOrAdd(index, key, () => []).push(item);
  return index;
}

export function mapValues<A, B>(
  object: Readonly<Record<string, A>>,
  map: (value: A, key: string) => B,
): Record<string, B> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}

export function pickBy<T>(
  object: Readonly<Record<string, T>>,
  keeps: (value: T, key: string) => unknown,
): Record<string, T> {
  return Object.fromEntries(Object.entries(object).filter(([key, value]) => keeps(value, key)));
}

export function hasUnknown(value: unknown): boolean {
  for (const [, leaf] of leaves(value)) if (leaf === UNKNOWN) return true;
  return false;
}

export function formatPath(path: readonly PropertyKey[]): string {
  return path.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at ? "." : ""}${String(key)}`)).join("");
}

/** The value as JSON would carry it: without `undefined`. */
export function plainJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

/** A short hash of a string. Digests are stored, so this may never change. */
export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}

/** Returns `undefined` for a string that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
