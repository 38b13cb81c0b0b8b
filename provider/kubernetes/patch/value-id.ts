import { digest, isRecord } from "../../core/values";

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
