import { isDeepStrictEqual } from "node:util";
import { UserError } from "../core/errors";
import { decodeEntry } from "./decode";
import { tryParseList } from "./parse";
import { renderFlow } from "./render";
import type { EntryList, Item, Mapping, Replacement, Value } from "./types";

/** No entry can hold a document marker. */
const SEPARATOR = "\n---\n";

/**
 * Text from which `restore` can put an entry back: a list of that one entry, as it was written. Where that means
 * something else by itself, as with an alias, a first document spells the value out. States store this format.
 */
export function sourceOf(list: EntryList, index: number): string {
  const { start, end, value } = itemAt(list, index);
  const written = list.layout.body.slice(start, end);
  const alone = list.layout.style === "flow" ? `[${written}]` : written;
  return isDeepStrictEqual(onlyValue(alone), value) ? alone : `[${renderFlow(value)}]${SEPARATOR}${alone}`;
}

export function readSource(list: EntryList, source: string): Replacement {
  const [meaning = "", alone = meaning] = source.split(SEPARATOR);
  const value = onlyValue(meaning);
  if (value === undefined) {
    throw new UserError(
      `${list.key} in aws-auth: the saved text of an overwritten entry is damaged, so it cannot be restored.`,
    );
  }
  const flow = alone.startsWith("[");
  if (flow !== (list.layout.style === "flow")) return { value };
  return { value, original: flow ? alone.slice(1, -1) : alone };
}

/** What restoring `source` would map. */
export function mappingIn(list: EntryList, source: string): Mapping {
  return decodeEntry(list.key, { value: readSource(list, source).value, repeated: [] }, 1);
}

export function itemAt(list: EntryList, index: number): Item {
  const item = list.layout.items[index];
  if (!item) throw new RangeError(`${list.key} has no entry ${index}`);
  return item;
}

function onlyValue(text: string): Value | undefined {
  const items = tryParseList(text)?.items;
  return items?.length === 1 ? items[0]?.value : undefined;
}
