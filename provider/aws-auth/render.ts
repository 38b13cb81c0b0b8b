import { escapeInvisible } from "../core/text";
import { PRINCIPAL_FIELD } from "./decode";
import type { ListKey, Mapping, Value } from "./types";

export interface BlockStyle {
  /** An entry's first line up to its content, such as `  - `. */
  readonly dash: string;
  /** How much further than its key a nested list is indented. */
  readonly nested: string;
  readonly eol: string;
}

/** Starting with a letter rules out numbers, dates and indicators in every YAML version. */
const PLAIN = /^[A-Za-z][\w:/@.+=,{}-]*(?<!:)$/;
const KEYWORD = /^(?:y|n|yes|no|on|off|true|false|null)$/i;

export function mappingValue(key: ListKey, { principal, username, groups }: Mapping): Value {
  if (key === "mapAccounts") return principal;
  return new Map<string, Value>([
    [PRINCIPAL_FIELD[key], principal],
    ["username", username],
    ["groups", [...groups]],
  ]);
}

/** One line, and valid JSON unless someone else's number or boolean has a spelling that only YAML knows. */
export function renderFlow(value: Value): string {
  if (value === null) return "null";
  if (typeof value === "string") return quote(value);
  if (Array.isArray(value)) return `[${value.map(renderFlow).join(",")}]`;
  if (!(value instanceof Map)) return value.spelling;
  return `{${[...value].map(([name, field]) => `${quote(name)}:${renderFlow(field)}`).join(",")}}`;
}

/** An entry of a block list, as whole lines. */
export function renderBlock(value: Value, { dash, nested, eol }: BlockStyle): string {
  if (!(value instanceof Map) || value.size === 0) return dash + inline(value) + eol;
  const lines = [...value].flatMap(([name, field]) =>
    Array.isArray(field) && field.length > 0
      ? [`${inline(name)}:`, ...field.map((item) => `${nested}- ${inline(item)}`)]
      : [`${inline(name)}: ${inline(field)}`],
  );
  return dash + lines.join(eol + " ".repeat(dash.length)) + eol;
}

function inline(value: Value): string {
  return typeof value === "string" && PLAIN.test(value) && !KEYWORD.test(value) ? value : renderFlow(value);
}

/** JSON's escapes are all YAML's too, but JSON leaves bare some characters that Go refuses or takes for line breaks. */
function quote(text: string): string {
  return escapeInvisible(JSON.stringify(text));
}
