import type { Field, Shape } from "../core/shape";
import { isRecord, leaves, type Path, type Values } from "../core/values";
import { isJsonText } from "./values";

/** Shorter numbers are counts and ports, and messages are full of others like them. */
const LONG_NUMBER = 1000;

/**
 * Terraform never says which values are sensitive, so every value in a patch or a Job is taken to be. Names are not,
 * because no message would make sense without them.
 */
export function mayBeSecret(inputs: Values, fields: readonly Field[]): string[] {
  const found = documentsIn(inputs, { type: "object", title: "", fields }).flatMap((document) => [...leaves(document)]);
  const names = new Set(found.filter(([path]) => isName(path)).map(([, value]) => value));
  return found
    .map(([, value]) => value)
    .filter((value) => typeof value === "string" || (typeof value === "number" && Math.abs(value) >= LONG_NUMBER))
    .filter((value) => !names.has(value))
    .map(String);
}

/** Whether it names the object, or an item of a list such as a container. */
function isName(path: Path): boolean {
  const namesItem = path.at(-1) === "name" && typeof path.at(-2) === "number";
  return namesItem || ["apiVersion", "kind", "metadata.name"].includes(path.join("."));
}

/** The values that were given as `jsonencode` text. */
function documentsIn(value: unknown, shape: Shape): unknown[] {
  if (isJsonText(shape)) return [value];
  if (shape.type === "list" && Array.isArray(value)) return value.flatMap((item) => documentsIn(item, shape.of));
  if (shape.type !== "object" || !isRecord(value)) return [];
  return shape.fields.flatMap((field) => documentsIn(value[field.name], field.shape));
}
