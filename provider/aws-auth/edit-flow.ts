import { renderFlow } from "./render";
import { lineEnding, matchAt } from "./text";
import type { Changes, Item, Layout, Span } from "./types";

interface TextEdit extends Span {
  readonly text: string;
}

/** Edits a list in brackets. New entries are JSON, which suits every flow list. A trailing comma stays as it was. */
export function editFlow({ body, items }: Layout, { changed, added }: Changes): string {
  const last = items.at(-1);
  if (!last) return body;
  const removed = (index: number): boolean => changed.has(index) && !changed.get(index);
  const textEdits: TextEdit[] = [];
  for (const [index, item] of items.entries()) {
    const replacement = changed.get(index);
    if (replacement) textEdits.push({ ...item, text: replacement.original ?? renderFlow(replacement.value) });
    else if (removed(index)) textEdits.push(...removal(body, item));
  }

  const lastKept = items.findLast((_, index) => !removed(index));
  if (added.length > 0) {
    if (lastKept && lastKept.comma === undefined) textEdits.push(insertion(lastKept.end, ","));
    textEdits.push(addition(body, last, added.map(renderFlow)));
  } else if (lastKept?.comma !== undefined && last.comma === undefined) {
    textEdits.push(deletion(lastKept.comma, lastKept.comma + 1));
  }
  return applyTextEdits(body, textEdits);
}

function addition(body: string, last: Item, entries: readonly string[]): TextEdit {
  const after = last.comma === undefined ? last.end : last.comma + 1;
  const trailing = last.comma === undefined ? "" : ",";
  const before = spaceBefore(body, last.start);
  const restOfLine = matchAt(/[ \t]*(?:#.*)?(?=\r?\n)/y, body, after);
  const ownLine = restOfLine !== undefined && before.includes("\n");
  const space = ownLine ? lineEnding(body) + before.slice(before.indexOf("\n") + 1) : before && " ";
  return insertion(
    after + (ownLine ? restOfLine.length : 0),
    entries.map((entry) => space + entry).join(",") + trailing,
  );
}

function removal(body: string, { start, end, comma }: Item): TextEdit[] {
  const before = spaceBefore(body, start);
  // The line break before the entry may end a comment, so it is removed only if another follows at once.
  const keepSpace = before.includes("\n") && matchAt(/,?\r?\n/y, body, end) === undefined;
  const entry = deletion(keepSpace ? start : start - before.length, end);
  return comma === undefined ? [entry] : [entry, deletion(comma, comma + 1)];
}

/** The blanks before an offset, with the line break before them, if there is one. */
function spaceBefore(body: string, offset: number): string {
  let start = offset;
  while (body[start - 1] === " " || body[start - 1] === "\t") start--;
  if (body[start - 1] === "\n") start -= body[start - 2] === "\r" ? 2 : 1;
  return body.slice(start, offset);
}

function insertion(offset: number, text: string): TextEdit {
  return { start: offset, end: offset, text };
}

function deletion(start: number, end: number): TextEdit {
  return { start, end, text: "" };
}

/** Edits must not overlap. Insertions at one offset keep their order. */
function applyTextEdits(text: string, textEdits: readonly TextEdit[]): string {
  let result = "";
  let at = 0;
  for (const textEdit of textEdits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(at, textEdit.start) + textEdit.text;
    at = textEdit.end;
  }
  return result + text.slice(at);
}
