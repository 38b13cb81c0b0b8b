import { Obstacle } from "./errors";

/** Every item of a paged listing. A page may be empty and still have a next one. */
export async function allPages<Page, Item>(
  readPage: (token: string | undefined) => Promise<Page>,
  open: (page: Page) => readonly [items: readonly Item[] | undefined, next: string | undefined],
): Promise<Item[]> {
  const all: Item[] = [];
  const tokens = new Set<string | undefined>();
  let token: string | undefined;
  do {
    // Each page is progress, so a listing that went round in a circle would never stall.
    if (tokens.has(token)) throw new Obstacle("a listing gave the same page twice");
    tokens.add(token);
    const [items = [], next] = open(await readPage(token));
    all.push(...items);
    token = next;
  } while (token);
  return all;
}

export function inBatches<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

/** Maps the items, `limit` at a time. Once one has thrown, no further one starts. */
export async function mapFewAtOnce<Item, Result>(
  items: readonly Item[],
  limit: number,
  map: (item: Item, at: number) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  // Unlike an array's iterator, a generator ends for all its readers when one of them throws.
  const queue = (function* () {
    yield* items.entries();
  })();
  const work = async (): Promise<void> => {
    for (const [at, item] of queue) results[at] = await map(item, at);
  };
  await Promise.all(items.slice(0, limit).map(work));
  return results;
}

/** As `Promise.all`, but neither is left running after a failure, and the first one's error wins. */
export async function both<A, B>(first: A, second: B): Promise<[Awaited<A>, Awaited<B>]> {
  await Promise.allSettled([first, second]);
  return [await first, await second];
}
