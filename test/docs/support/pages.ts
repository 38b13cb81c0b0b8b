import { readFileSync } from "node:fs";
import { join } from "node:path";
import { REPOSITORY } from "../../sandbox/environment";

export const readPage = (name: string) => readFileSync(join(REPOSITORY, "docs", name), "utf8");

/** A page's fenced blocks, in order. */
export function blocksOf(page: string): { language: string; code: string }[] {
  return [...page.matchAll(/^```(\w*)\n(.*?)^```/gms)].map(([, language, code]) => ({
    language: language!,
    code: code!,
  }));
}

/** What stands under a second-level heading, up to the next. */
export function readSection(name: string, heading: string): string {
  const section = readPage(name)
    .split(/^## /m)
    .find((text) => text.startsWith(`${heading}\n`));
  if (!section) throw new Error(`${name} has no section "${heading}"`);
  return section;
}
