import { decode, ExtData, encode } from "@msgpack/msgpack";
import { isDocument } from "../core/documents";
import type { ArgumentProblem } from "../core/errors";
import { type Field, objectOf, partOf, type Shape } from "../core/shape";
import { formatPath, isRecord, mapValues, type Path, parseJson, UNKNOWN, type Values } from "../core/values";
import { snakeCase } from "../core/wording";
import { isUntyped } from "./misspellings";
import type { Value } from "./protocol";

/** A value as Terraform has it: in snake case, with `null` for what is left out, and `ExtData` for what is unknown. */
export type Attributes = Readonly<Record<string, unknown>>;

export const UNKNOWN_VALUE: ExtData = new ExtData(0, new Uint8Array(1));

/** A configured value must be sent back exactly, so whole numbers past 2^53 are decoded as BigInt. */
const MSGPACK_OPTIONS = { useBigInt64: true };

export function unpack(value: Value | undefined): Attributes | null {
  return value?.msgpack?.length ? (decode(value.msgpack, MSGPACK_OPTIONS) as Attributes | null) : null;
}

export function pack(attributes: Attributes | null): Value {
  return { msgpack: encode(attributes, MSGPACK_OPTIONS) };
}

export function isUnknown(value: unknown): boolean {
  return value instanceof ExtData;
}

/** A value that may have several types is sent together with its type. Terraform itself makes a string of any scalar. */
export function isDynamic(shape: Shape): boolean {
  if (shape.type !== "union") return shape.type === "any" || isUntyped(shape);
  return !shape.of.some(isDocument) && !shape.of.every(({ type }) => ["string", "number", "boolean"].includes(type));
}

/** The arguments as resources take them. A string that should be JSON and is not is added to `problems`. */
export function toInputs(
  attributes: Attributes,
  fields: readonly Field[],
  problems: ArgumentProblem[],
  path: Path = [],
): Values {
  const given = fields.filter(({ name }) => (attributes[snakeCase(name)] ?? null) !== null);
  const inputs = given.map(({ name, shape }) => [
    name,
    toInput(attributes[snakeCase(name)], shape, problems, [...path, name]),
  ]);
  return Object.fromEntries(inputs.filter(([, value]) => value !== null));
}

function toInput(value: unknown, shape: Shape, problems: ArgumentProblem[], path: Path): unknown {
  if (isUnknown(value)) return UNKNOWN;
  if (isUntyped(shape)) return withFieldNames(withoutTypes(value), partOf(shape, 0));
  // Terraform has no type for "any object", so patches and Jobs are `jsonencode` strings.
  if (isDocument(shape) && typeof value === "string") {
    const parsed = parseJson(value);
    if (parsed === undefined)
      problems.push({ path: formatPath(path), message: "must be a string of JSON. Use jsonencode()" });
    // `jsonencode(null)` leaves the argument out, as `null` does.
    return parsed === undefined ? UNKNOWN : parsed;
  }
  if (shape.type === "list" && Array.isArray(value))
    return value.map((item, at) => toInput(item, shape.of, problems, [...path, at]));
  if (shape.type === "object" && isRecord(value)) return toInputs(value, shape.fields, problems, path);
  return withoutTypes(value);
}

/** Respells the names that the shape has, and leaves any other for validation to refuse. A null counts as left out. */
function withFieldNames(value: unknown, shape: Shape): unknown {
  if (Array.isArray(value)) return value.map((item) => withFieldNames(item, shape));
  if (!isRecord(value) || shape.type !== "object") return value;
  const nameOf = (key: string): string => shape.fields.find(({ name }) => snakeCase(name) === key)?.name ?? key;
  const given = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(given.map(([key, item]) => [nameOf(key), item]));
}

/** Plain JSON from a value in which each dynamic part is a pair of its type, as bytes, and its value. */
function withoutTypes(value: unknown): unknown {
  if (isUnknown(value)) return UNKNOWN;
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (Array.isArray(value)) return value[0] instanceof Uint8Array ? withoutTypes(value[1]) : value.map(withoutTypes);
  return isRecord(value) ? mapValues(value, withoutTypes) : value;
}

/** Gives each object all its attributes, null if `spell` finds no such field in it. `leaf` converts all other values. */
function withAllAttributes(
  value: unknown,
  shape: Shape,
  spell: (name: string) => string,
  leaf: (value: unknown, shape: Shape) => unknown,
): unknown {
  const convert = (part: unknown, of: Shape): unknown => withAllAttributes(part, of, spell, leaf);
  if (value === undefined || value === null) return null;
  if (shape.type === "list" && Array.isArray(value)) return value.map((item) => convert(item, shape.of));
  if (shape.type !== "object" || !isRecord(value)) return leaf(value, shape);
  return Object.fromEntries(
    shape.fields.map((each) => [snakeCase(each.name), convert(value[spell(each.name)], each.shape)]),
  );
}

export function toAttribute(value: unknown, shape: Shape): unknown {
  return withAllAttributes(value, shape, String, (leaf) => leaf);
}

/** A resource from the JSON of a state file. Attributes that are new are null, and those that are gone are dropped. */
export function fromStateFile(json: string, fields: readonly Field[]): Attributes {
  // Terraform's numbers are more exact than JavaScript's. It accepts them as strings, so their digits are kept as such.
  const exactly = (_key: string, value: unknown, context?: { source?: string }): unknown =>
    typeof value === "number" && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
  // In a state file a dynamic value is `{ value, type }`.
  const withType = (stored: unknown, shape: Shape): unknown =>
    isDynamic(shape) && isRecord(stored) ? [Buffer.from(JSON.stringify(stored.type)), stored.value] : stored;
  return withAllAttributes(JSON.parse(json, exactly), objectOf(fields), snakeCase, withType) as Attributes;
}
