/** Text in the form in which secrets and messages are compared. */
export interface Canonical {
  readonly text: string;
  /** Where each character of `text` began in the original, and last the original's length. */
  readonly offsets: readonly number[];
}

/** Backslash escapes, quoted any number of times, and runs of percent-encoded bytes. */
const ESCAPE = /\\+(?:u(\p{AHex}{4})|U(00[01]\p{AHex}{5})|x(\p{AHex}{2})|([abfnrtv]))?|(?:%(?:25)*\p{AHex}{2})+/gu;
const LAST_CODE_POINT = 0x10ffff;

/**
 * Undoes what JSON, Go's `%q`, YAML and URLs do to a value, and ignores case and the kind and amount of white space.
 * A secret goes through this too, so a backslash of its own is lost on both sides alike.
 */
export function canonical(original: string): Canonical {
  const characters: string[] = [];
  const offsets: number[] = [];
  const push = (unit: string, offset: number): void => {
    const character = unit <= " " || (unit > "~" && /[\s\x7f]/.test(unit)) ? " " : unit.toLowerCase().charAt(0);
    // YAML doubles an apostrophe, and indents the lines of a value.
    const repeated = (character === " " || character === "'") && characters.at(-1) === character;
    if (repeated || character === "\\") return;
    characters.push(character);
    offsets.push(offset);
  };

  let at = 0;
  for (const escaped of original.matchAll(ESCAPE)) {
    for (; at < escaped.index; at++) push(original.charAt(at), at);
    for (const unit of decode(escaped).split("")) push(unit, at);
    at += escaped[0].length;
  }
  for (; at < original.length; at++) push(original.charAt(at), at);
  offsets.push(original.length);
  return { text: characters.join(""), offsets };
}

function decode([whole, short, long, byte, control]: RegExpExecArray): string {
  if (whole.startsWith("%")) return Buffer.from(whole.replace(/%(?:25)*(\w\w)/g, "$1"), "hex").toString();
  const digits = short ?? long ?? byte;
  if (digits) return String.fromCodePoint(Math.min(Number.parseInt(digits, 16), LAST_CODE_POINT));
  return control ? " " : "";
}
