/** The first `limit` items, followed by "and N more" if there are others. */
export function firstFew<T>(items: readonly T[], limit: number, more = "more"): (T | string)[] {
  return items.length > limit ? [...items.slice(0, limit), `and ${items.length - limit} ${more}`] : [...items];
}

/** Such as "a, b, c and 2 more". */
export function listOfFew(items: readonly string[], limit: number): string {
  const shown = firstFew(items, limit);
  return [shown.slice(0, limit).join(", "), ...shown.slice(limit)].join(" ");
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count || "no"} ${count === 1 ? noun : plural}`;
}

/** Such as `"a", "b"`, with each name once. */
export function quotedList(names: readonly string[]): string {
  return [...new Set(names)].map((name) => JSON.stringify(name)).join(", ");
}

/** `text` as one word of a command that the user may paste into a POSIX shell. It is quoted only if it must be. */
export function shellWord(text: string): string {
  return /^[\w:/@.,=+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Escapes line breaks and invisible characters as `\uXXXX`, which JSON, YAML, TypeScript and HCL all read in a string. */
export function escapeInvisible(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Noncharacter_Code_Point}]/gu, (character) =>
    character.length === 1 ? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}` : character,
  );
}

/**
 * Names and reasons come from clouds and clusters, and a control character in one could redraw or reorder what a
 * terminal shows. So every host passes all that it prints through this. It keeps lines and tabs, and JSON stays valid.
 */
export function printable(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, escapeInvisible);
}
