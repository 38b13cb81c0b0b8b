import { isDeepStrictEqual } from "node:util";
import type { Values } from "../../core/values";
import type { KubeObject } from "../objects";
import { fingerprintOf, type PatchedField, resembles } from "./fields";
import { fieldAt, wholeItem, withField } from "./path";
import type { DryRun, Patch } from "./write";

interface PatchWithFields {
  readonly patch: Patch;
  readonly fields: readonly PatchedField[];
}

export interface ListField extends PatchedField {
  readonly wanted: readonly unknown[];
}

/** A list that the patch gives whole, with no `$patch` directive that asks for it to be replaced. */
export function isAtomicList(field: PatchedField): field is ListField {
  return Array.isArray(field.wanted) && !field.wanted.some((item) => item?.$patch !== undefined);
}

export function itemsAt(object: unknown, { path }: Pick<PatchedField, "path">): readonly unknown[] {
  const list = fieldAt(object, path);
  return Array.isArray(list) ? list : [];
}

/**
 * Rewrites the patch so that each atomic list keeps its items and gains the missing ones, and makes each declared item
 * a field of its own. Items are compared in the form that the server stores, or its defaults would make them seem
 * missing on every run.
 */
export async function withItemsAdded(
  given: PatchWithFields,
  live: KubeObject,
  dryRun: DryRun,
  settled: string | undefined,
): Promise<PatchWithFields> {
  const asDeclared = adding(given, live, (_list, item) => item);
  if (given.fields.filter(isAtomicList).every((list) => missing(list.wanted, itemsAt(live, list)).length === 0)) {
    return asDeclared;
  }
  // An item that only resembles the declared one may be another, so it counts only if the last apply confirms it.
  const guessed = adding(given, live, (list, item) => {
    const present = itemsAt(live, list);
    if (includes(present, item)) return item;
    return present.findLast((each) => resembles(each, item, list.schema.item)) ?? item;
  });
  if (fingerprintOf(live, guessed.fields) === settled) return guessed;
  const after = await dryRun(asDeclared.patch);
  return adding(given, live, (list, item) => {
    const [sent, stored] = [itemsAt(asDeclared.patch.body, list), itemsAt(after, list)];
    if (includes(stored, item) || stored.length < sent.length) return item;
    const inItsPlace = stored[sent.findIndex((each) => isDeepStrictEqual(each, item))];
    return resembles(inItsPlace, item, list.schema.item) ? inItsPlace : item;
  });
}

function adding(
  { patch, fields }: PatchWithFields,
  live: KubeObject,
  storedForm: (list: ListField, item: unknown) => unknown,
): PatchWithFields {
  let { body } = patch;
  const itemised = fields.flatMap((field): PatchedField[] => {
    if (!isAtomicList(field)) return [field];
    const stored = field.wanted.map((item) => storedForm(field, item));
    const items = missing(stored, []);
    const present = itemsAt(live, field);
    const list = [...present, ...missing(items, present)];
    body = withField(body, field.path, list.length > 0 ? list : undefined) as Values;
    return items.map((wanted) => ({ path: [...field.path, wholeItem(wanted)], wanted, schema: field.schema.item }));
  });
  return { patch: { ...patch, body }, fields: itemised };
}

export function includes(list: readonly unknown[], item: unknown): boolean {
  return list.some((each) => isDeepStrictEqual(each, item));
}

/** Each of `items` that is not in `list`, once. */
function missing(items: readonly unknown[], list: readonly unknown[]): unknown[] {
  return items.filter((item, at) => !includes(list, item) && !includes(items.slice(0, at), item));
}
