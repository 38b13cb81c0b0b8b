/** The first `limit` items, followed by "and N more" if there are others. */
export function firstFew(items: readonly string[], limit: number): string[] {
  return items.length > limit ? [...items.slice(0, limit), `and ${items.length - limit} more`] : [...items];
}

/** Such as "a, b, c and 2 more". */
export function listOfFew(items: readonly string[], limit: number): string {
  const shown = firstFew(items, limit);
  return [shown.slice(0, limit).join(", "), ...shown.slice(limit)].join(" ");
}

/** `text` as one word of a command that the user may paste into a POSIX shell. It is quoted only if it must be. */
export function shellWord(text: string): string {
  return /^[\w:/@.,=+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
