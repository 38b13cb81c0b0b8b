import type { Findings, Refusal } from "../../core/plan";
import { counted } from "../../core/text";
import { isRecord, valueAt } from "../../core/values";
import { setting, term } from "../../core/wording";
import type { KubeObject } from "../objects";
import { includes, isAtomicList, itemsAt } from "./added-items";
import type { Effect } from "./effect";
import { declaredValue, type PatchedField, resembles } from "./fields";
import { fieldId, LEDGER_ANNOTATION, type Ledger, writeLedger } from "./ledger";
import { fieldAt, isSamePath, itemsOn, pathInWords, valueId } from "./path";
import { fieldState } from "./restore";

/** The server's limit on all the annotations of one object, names included. */
const MAX_ANNOTATION_BYTES = 256 * 1024;
/** A patch gives these lists in order to replace them, so dropping their items needs no warning. */
const COMMAND_LINES = ["command", "args"];
const REPEATS_ADVICE =
  'Remove the repeats from the object, or give the whole list, starting with the item { $patch: "replace" }.';

/**
 * Reports the fields that the server would not store as patched. A field that still holds what an earlier write of the
 * same value gave is not one.
 */
export function ignoredFields({ ignored, before }: Effect, { owners, originals }: Ledger): Findings {
  const wasWritten = (field: PatchedField): boolean =>
    owners.some(({ fields }) => fields[fieldId(field.path)] === valueId(declaredValue(field))) &&
    originals.some((each) => isSamePath(each.path, field.path) && fieldState(each, before) === "as written");
  const found = ignored.filter(({ field }) => !wasWritten(field));
  const named = (certain: boolean): string[] =>
    found.filter((each) => each.certain === certain).map(({ field }) => pathInWords(field.path));
  return {
    refusals: named(true).map((name) => ({
      message:
        `the patch would have no effect on ${name}: the server accepts it, and does not store it. ` +
        "Either the field is read-only, or a mutating webhook overrides it.",
    })),
    warnings: named(false).map(
      (name) => `${name} keeps its value, because a default or a mutating webhook turns the patched value into it.`,
    ),
  };
}

/**
 * Reports items that share a merge key. A strategic patch reaches only the first, while for environment variables the
 * last takes effect.
 */
export function repeatedItems({ fields, differing, before }: Effect, restores: boolean): Findings {
  const messages = new Set<string>();
  for (const field of fields) {
    for (const { list, item, inside } of itemsOn(field.path)) {
      const repeats = itemsAt(before, { path: list }).filter((each) => valueAt(each, [item.key]) === item.value);
      if (repeats.length < 2) continue;
      const say = (what: string): unknown =>
        messages.add(`the object has ${pathInWords([...list, item])} more than once, and a strategic patch ${what}.`);
      // Ports that share a number are different ports, and a patch that would change the first one's protocol was meant
      // for another. Of any repeats, only the first could be restored.
      const isPort = item.key !== "name";
      const missesItem = isPort
        ? differing.includes(field) && isSamePath(inside, ["protocol"])
        : !resembles(fieldAt(repeats.at(-1), inside), field.wanted, field.schema);
      const removes = inside.length === 0 && field.wanted === undefined;
      if (removes ? restores || isPort : missesItem) say(removes ? "removes them all" : "reaches only the first");
    }
  }
  return { refusals: [...messages].map((message) => ({ message: `${message} ${REPEATS_ADVICE}` })), warnings: [] };
}

/** Warns of each atomic list that would lose items that no patch put there. */
export function droppedItems({ differing, before, after }: Effect, { originals }: Ledger, advice: string): string[] {
  return differing.filter(isAtomicList).flatMap((list) => {
    if (COMMAND_LINES.includes(String(list.path.at(-1)))) return [];
    const original = originals.find(({ path, role }) => role === "field" && isSamePath(path, list.path));
    const ours = original && fieldState(original, before) === "as written";
    const kept = after ? itemsAt(after, list) : list.wanted;
    const stays = (item: unknown): boolean =>
      includes(kept, item) ||
      kept.some((each) => isRecord(each) && isRecord(item) && each.name !== undefined && each.name === item.name);
    const theirs = itemsAt(before, list).filter((item) => !ours || includes([original.before ?? []].flat(), item));
    const count = theirs.filter((item) => !stays(item)).length;
    if (count === 0) return [];
    const items = counted(count, "item");
    return [`Kubernetes replaces ${pathInWords(list.path)} whole, so the patch drops ${items} from it. ${advice}`];
  });
}

export function oversizedLedger({ metadata }: KubeObject, ledger: Ledger): Refusal[] {
  const annotations = Object.entries({ ...metadata.annotations, [LEDGER_ANNOTATION]: writeLedger(ledger) ?? "" });
  const bytes = Buffer.byteLength(annotations.flat().join(""));
  if (bytes <= MAX_ANNOTATION_BYTES || ledger.originals.length === 0) return [];
  const message =
    `the earlier values are too large to keep: the object's annotations would take ${Math.ceil(bytes / 1024)} KiB, ` +
    `and Kubernetes allows 256. ${term("Set")} ${setting("restoreOnDelete", false)}, which keeps none.`;
  return [{ message }];
}
