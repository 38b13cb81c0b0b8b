import { isDeepStrictEqual } from "node:util";
import { UserError } from "../../core/errors";
import { digest, isRecord } from "../../core/values";
import { canonicalJson, type FieldPath, fieldAt, pathInWords, wholeItem } from "./path";
import type { FieldSchema } from "./schema";

export type PatchType = "strategic" | "merge";

/** One field that a patch sets or removes. */
export interface PatchedField {
  readonly path: FieldPath;
  /** `undefined` if the patch removes it. */
  readonly wanted: unknown;
  readonly schema: FieldSchema;
}

const DELETE_FROM_LIST = "$deleteFromPrimitiveList/";

/**
 * The fields that a patch sets or removes. A list without a merge key is one field, as is whatever a directive
 * replaces.
 */
export function patchedFields(
  patch: unknown,
  type: PatchType,
  schema: FieldSchema,
  path: FieldPath = [],
): PatchedField[] {
  const whole = (wanted: unknown): PatchedField[] => [{ path, wanted, schema }];
  const strategic = type === "strategic";
  if (Array.isArray(patch)) {
    const key = strategic ? schema.mergeKey : undefined;
    if (key === undefined || patch.some((item) => item?.$patch === "replace")) return whole(patch);
    return patch.flatMap((item: unknown) => {
      const { [key]: value, ...rest } = isRecord(item) ? item : {};
      if (typeof value !== "string" && typeof value !== "number") {
        throw new UserError(
          `each item of ${pathInWords(path)} in the patch needs "${key}", which says which one it is.`,
        );
      }
      return patchedFields(rest, type, schema.item, [...path, { key, value }]);
    });
  }
  if (!isRecord(patch)) return whole(patch ?? undefined);
  if (strategic && patch.$patch === "delete") return whole(undefined);
  if (strategic && (patch.$patch !== undefined || patch.$retainKeys !== undefined)) return whole(patch);
  if (Object.keys(patch).length === 0) return path.length > 0 ? whole(patch) : [];
  return Object.entries(patch).flatMap(([name, value]): PatchedField[] => {
    if (!strategic || !name.startsWith("$")) return patchedFields(value, type, schema.field(name), [...path, name]);
    const list = name.slice(DELETE_FROM_LIST.length);
    return name.startsWith(DELETE_FROM_LIST) ? [{ path: [...path, list], wanted: { [name]: value }, schema }] : [];
  });
}

export function changedBetween(a: unknown, b: unknown, fields: readonly PatchedField[]): PatchedField[] {
  return fields.filter(({ path }) => !isDeepStrictEqual(fieldAt(a, path), fieldAt(b, path)));
}

/** A digest of the patch together with the object's values in its fields. */
export function fingerprintOf(object: unknown, fields: readonly PatchedField[]): string {
  return digest(
    fields
      .map(({ path, wanted }) => canonicalJson([path, wanted, fieldAt(object, path)]))
      .sort()
      .join(),
  );
}

/** The path of everything inside a live value that a patch could name. */
export function pathsWithin(value: unknown, schema: FieldSchema, path: FieldPath): FieldPath[] {
  const from = (step: FieldPath[number], child: unknown, childSchema: FieldSchema): FieldPath[] => [
    [...path, step],
    ...pathsWithin(child, childSchema, [...path, step]),
  ];
  const key = schema.mergeKey;
  if (isRecord(value)) return Object.entries(value).flatMap(([name, child]) => from(name, child, schema.field(name)));
  if (!Array.isArray(value)) return [];
  if (key === undefined) return value.map((item) => [...path, wholeItem(item)]);
  return value.flatMap((item) => from({ key, value: item[key] }, item, schema.item));
}

/** The wanted value, in a form that is the same for `1000m` and `1`. */
export function declaredValue({ wanted, schema }: PatchedField): unknown {
  return schema.isQuantity && wanted !== undefined ? Number(quantityOf(wanted).toPrecision(15)) : wanted;
}

/**
 * Whether a live value already looks like the wanted one, for when no dry run can be made. It allows for defaults and
 * for quantities, but not for webhooks.
 */
export function resembles(live: unknown, wanted: unknown, schema: FieldSchema): boolean {
  if (wanted === undefined || wanted === null) return live === undefined || live === null;
  if (Array.isArray(wanted)) {
    const items = wanted.filter((item) => item?.$patch === undefined);
    const present: unknown = live ?? [];
    return (
      Array.isArray(present) &&
      present.length === items.length &&
      items.every((item, at) => resembles(present[at], item, schema.item))
    );
  }
  if (isRecord(wanted)) {
    return (
      Object.entries(wanted).every(([name, value]) => {
        if (name.startsWith(DELETE_FROM_LIST)) return ![value].flat().some((item) => [live].flat().includes(item));
        return name.startsWith("$") || resembles(isRecord(live) ? live[name] : undefined, value, schema.field(name));
      }) &&
      (live !== undefined || Object.keys(wanted).length > 0)
    );
  }
  // The server leaves out most fields that hold false, 0 or an empty string.
  if (live === undefined) return !wanted && !schema.isQuantity;
  if (schema.isQuantity) return Math.abs(quantityOf(live) - quantityOf(wanted)) <= 1e-12 * Math.abs(quantityOf(wanted));
  return live === wanted;
}

/** Each suffix stands for 1,000 or 1,024 times the one before it. The space is a number without one. */
const SUFFIXES = "num kMGTPE";

export function quantityOf(value: unknown): number {
  const [, amount, suffix, binary] = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([numkKMGTPE]?)(i?)$/.exec(String(value)) ?? [];
  const power = SUFFIXES.indexOf(suffix?.replace("K", "k") || " ") - SUFFIXES.indexOf(" ");
  return Number(amount) * (binary ? 1024 : 1000) ** power;
}
