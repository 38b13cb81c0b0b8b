import { matchAt, YamlError } from "./text";
import type { Span } from "./types";

export const TAB = "a tab is used as indentation; use spaces";

/** Go refuses control characters, and ends a line at a lone CR, NEL, LS or PS, where YAML 1.2 does not. */
export function checkCharacters(text: string): void {
  const found = /\r(?!\n)|[^\t\n\r -~\u00a0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\u{10000}-\u{10ffff}]/u.exec(
    text,
  );
  if (!found) return;
  const code = found[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  throw new YamlError(found.index, `it holds the invisible character U+${code}; remove it`);
}

export function checkQuotedScalar(source: string, start: number): void {
  // The `yaml` package takes an escaped quote at the very end of the text for the closing one.
  const single = source.startsWith("'");
  if (
    !source
      .slice(1)
      .replace(single ? /''/g : /\\./gs, "")
      .endsWith(single ? "'" : '"')
  ) {
    throw new YamlError(start, "this quote is not closed; close it, or indent the lines that continue it");
  }
  if (single || !source.includes("\\")) return;
  for (const { 0: sequence, index } of source.matchAll(/\\(?:(?:u|U0000)[dD][89a-fA-F]..|\r?\n[ \t]*\r?\n|.)/gs)) {
    if (sequence.length === 2 && sequence !== "\\/") continue;
    const reason = sequence.includes("\n")
      ? "parsers disagree on a blank line after a backslash; remove it"
      : `the authenticator does not know the escape ${sequence}; write the character itself`;
    throw new YamlError(start + index, reason);
  }
}

/** Spaces on the blank lines that end a block scalar are content to Go, and not always to the `yaml` package. */
export function checkBlockScalar(text: string, header: Span, source: string, start: number): void {
  if (/^ *\t/.test(source)) throw new YamlError(start, TAB);
  const lines = source.split(/\r?\n/);
  const first = lines.find((line) => /[^ ]/.test(line));
  const indent = first === undefined || /\d/.test(text.slice(header.start, header.end)) ? 0 : first.search(/[^ ]/);
  let contentEnd = source.length;
  while (contentEnd > 0 && " \r\n".includes(source.charAt(contentEnd - 1))) contentEnd--;
  const after = (matchAt(/[ \r\n]*/y, text, start + contentEnd) ?? "").split(/\r?\n/);
  const reachesEnd = /^[ \r\n]*$/.test(text.slice(start + contentEnd));
  const blanks = after.slice(first === undefined ? 0 : 1, reachesEnd ? undefined : -1);
  if (blanks.some((line) => line.length > indent)) {
    throw new YamlError(header.start, "this block scalar ends in a line of spaces; remove them");
  }
}
