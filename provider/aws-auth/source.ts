import { isDeepStrictEqual } from "node:util";
import { UserError } from "../core/errors";
import { decodeEntry } from "./decode";
import { tryParseList } from "./read";
import { renderFlow } from "./render";
import type { EntryList, Item, Mapping, Replacement, Value } from "./types";

/** No entry can contain a document marker, so it can separate the two parts of a saved entry. */
const SEPARATOR = "\n---\n";

/**
 * Returns the text from which a `restore` edit can put an entry back: a list of that one entry, as it was written. If
 * that text means something else by itself, as with an alias, a first document holds the resolved value. Clusters store
 * this format, so it must not change.
 */
export function sourceOf(list: EntryList, index: number): string {
  const { start, end, value } = itemAt(list, index);
  const written = list.layout.body.slice(start, end);
  const standalone = list.layout.style === "flow" ? `[${written}]` : written;
  return isDeepStrictEqual(onlyValue(standalone), value)
    ? standalone
    : `[${renderFlow(value)}]${SEPARATOR}${standalone}`;
}

export function readSource(list: EntryList, source: string): Replacement {
  const [resolved = "", standalone = resolved] = source.split(SEPARATOR);
  const value = onlyValue(resolved);
  if (value === undefined) {
    throw new UserError(
      `${list.key} in aws-auth: the saved text of an overwritten entry is damaged, so it cannot be restored.`,
    );
  }
  const flow = standalone.startsWith("[");
  if (flow !== (list.layout.style === "flow")) return { value };
  return { value, original: flow ? standalone.slice(1, -1) : standalone };
}

/** Returns the mapping that restoring `source` would write. */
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
