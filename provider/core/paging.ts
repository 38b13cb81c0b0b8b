/** Every item of a paged listing. A page may be empty and still have a next one. */
export async function allPages<Page, Item>(
  readPage: (token: string | undefined) => Promise<Page>,
  open: (page: Page) => readonly [items: readonly Item[] | undefined, next: string | undefined],
): Promise<Item[]> {
  const all: Item[] = [];
  let token: string | undefined;
  do {
    const [items = [], next] = open(await readPage(token));
    all.push(...items);
    token = next;
  } while (token);
  return all;
}
