import { createHash } from "node:crypto";
import { AwsError } from "./service";

interface Paging {
  nextToken?: string;
  maxResults?: number;
}

export function found<T>(item: T | undefined, what: string): T {
  if (!item) throw new AwsError(404, "ResourceNotFoundException", `No ${what}.`);
  return item;
}

/** One page, in an order that is stable but has nothing to do with age or name. */
export function pageBy<T>(all: T[], idOf: (item: T) => string | undefined, input: Paging, size: number) {
  const rankOf = (item: T) => createHash("sha256").update(idOf(item)!).digest("hex");
  const ranked = all.map((item) => ({ item, rank: rankOf(item) })).sort((a, b) => (a.rank < b.rank ? -1 : 1));
  const rest = ranked.filter(({ rank }) => rank > (input.nextToken ?? ""));
  const shown = rest.slice(0, Math.min(Number(input.maxResults ?? size), size));
  return {
    items: shown.map(({ item }) => item),
    nextToken: rest.length > shown.length ? shown.at(-1)?.rank : undefined,
  };
}

export function page(ids: (string | undefined)[], input: Paging, size: number) {
  return pageBy(ids as string[], (id) => id, input, size);
}
