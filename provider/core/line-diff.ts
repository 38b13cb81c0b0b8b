import { firstFew } from "./text";

const CONTEXT = 2;
const MOST_LINES = 60;
const LONGEST_LINE = 200;
/** Finding a diff takes quadratic time in its length, so texts that differ more than this are shown as replaced. */
const MOST_EDITS = 500;

/** The lines that differ, with a few around them, indented to stand under a change. */
export function lineDiff(before: readonly string[], after: readonly string[]): string {
  const { diffArrays } = require("diff") as typeof import("diff");
  const parts = diffArrays([...before], [...after], { maxEditLength: MOST_EDITS }) ?? [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ];
  const lines = parts.flatMap(({ value, added, removed }, at) => {
    if (added || removed) {
      const counterpart = added ? parts[at - 1]?.removed && parts[at - 1] : parts[at + 1]?.added && parts[at + 1];
      const others = counterpart ? counterpart.value : [];
      return value.map((line, row) => `${added ? "+" : "-"} ${shortened(line, others[row])}`);
    }
    const [head, tail] = [at > 0 ? CONTEXT : 0, at < parts.length - 1 ? CONTEXT : 0];
    const kept = value.length > head + tail + 1 ? value.toSpliced(head, value.length - head - tail, "…") : value;
    return kept.map((line) => `  ${shortened(line, undefined)}`);
  });
  return firstFew(lines, MOST_LINES)
    .map((line) => `    ${line}`)
    .join("\n");
}

/** A long line is cut to the part where it begins to differ from the line that replaces it. */
function shortened(line: string, other: string | undefined): string {
  if (line.length <= LONGEST_LINE) return line;
  let same = 0;
  while (same < line.length && line[same] === other?.[same]) same++;
  const start = Math.max(0, same - LONGEST_LINE / 4);
  const end = start + LONGEST_LINE;
  return `${start > 0 ? "…" : ""}${line.slice(start, end)}${end < line.length ? "…" : ""}`;
}
