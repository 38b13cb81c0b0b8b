import { lineStart, YamlError } from "./text";
import type { Token } from "./validate-tokens";

const MISPLACED =
  "parsers disagree on where this line belongs; indent it, and any comment above it, like its neighbours";

/**
 * Checks the block structure by Go's rule, a stack of columns. The `yaml` package keeps one number instead, which an
 * outdented comment can lower, and then a scalar swallows the entries after it.
 */
export function checkIndentation(text: string, tokens: readonly Token[]): void {
  const columns: number[] = [];
  const parent = (): number => columns.at(-1) ?? -1;
  let wantsValue = true;
  let flowDepth = 0;
  let keyEnd = -1;
  for (const [index, token] of tokens.entries()) {
    const { type, start } = token;
    const inFlow = flowDepth > 0;
    if (type === "flow-seq-start" || type === "flow-map-start") flowDepth++;
    if (type === "flow-seq-end" || type === "flow-map-end") flowDepth--;
    if (inFlow || index <= keyEnd) continue;
    if (type === "scalar" || type === "block-scalar") checkScalarLines(text, token, parent());
    if (type === "block-scalar") continue;

    const column = start - lineStart(text, start);
    keyEnd = colonOfKey(text, tokens, index);
    if (type === "seq-item-ind" || keyEnd !== -1) {
      if (wantsValue && column > parent()) columns.push(column);
      while (parent() > column) columns.pop();
      if (parent() !== column) throw new YamlError(start, MISPLACED);
      wantsValue = true;
    } else {
      if (!wantsValue || column <= parent()) throw new YamlError(start, MISPLACED);
      wantsValue = type === "anchor" || type === "tag";
    }
  }
}

/** If a key starts at this token, the index of its colon; else -1. */
function colonOfKey(text: string, tokens: readonly Token[], first: number): number {
  // An anchor, a tag and a scalar at most.
  for (let index = first + 1; index <= first + 3; index++) {
    const before = tokens[index - 1];
    const token = tokens[index];
    if (!before || !token) break;
    if (token.type === "map-value-ind") return index;
    const property = before.type === "anchor" || before.type === "tag";
    if (!property || text.slice(before.end, token.start).includes("\n")) break;
  }
  return -1;
}

function checkScalarLines(text: string, { type, start, end }: Token, parent: number): void {
  const from = type === "block-scalar" ? start - 1 : start;
  const source = text.slice(from, end);
  if (!source.includes("\n")) return;
  for (const { 0: lead, index } of source.matchAll(/\n *(?=[^ \r\n])/g)) {
    if (lead.length - 1 <= parent) throw new YamlError(from + index + 1, MISPLACED);
  }
}
