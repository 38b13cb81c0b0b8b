import type { Ec2Settings, Place } from "./ec2-state";
import { AwsError } from "./service";

export const refusal = (code: string, message: string) => new AwsError(400, code, message);
export const isIn = (item: Place, { account, region }: Place) => item.account === account && item.region === region;
export const tagSet = (tags: Record<string, string>) =>
  Object.keys(tags).length > 0 ? Object.entries(tags).map(([key, value]) => ({ key, value })) : undefined;

export type Pager = ReturnType<typeof pager>;

export function pager(ec2: Pick<Ec2Settings, "pageSize" | "emptyPages">) {
  /** A token names a position that deletes between two pages do not move. */
  const positions = new WeakMap<object, number>();
  let lastPosition = 0;
  return function page<Item extends object>(
    all: Iterable<Item>,
    wanted: (item: Item) => boolean,
    { MaxResults, NextToken }: { MaxResults?: number; NextToken?: string },
    most: number,
  ): { items: Item[]; nextToken?: string } {
    const asked = Number(MaxResults ?? Infinity);
    if (asked < 5) throw refusal("InvalidParameterValue", `Value ( ${asked} ) for parameter maxResults is invalid.`);
    const token = /^(full|next)\/(\d+)$/.exec(NextToken ?? "next/0");
    if (!token) throw refusal("InvalidPaginationToken", "The pagination token is invalid");
    if (ec2.emptyPages && token[1] === "next") return { items: [], nextToken: `full/${token[2]}` };
    const from = Number(token[2]);
    const size = Math.min(ec2.pageSize, MaxResults === undefined ? Infinity : Math.min(asked, most));
    const items: Item[] = [];
    for (const item of all) {
      if (!positions.has(item)) positions.set(item, ++lastPosition);
      const position = positions.get(item)!;
      if (position < from || !wanted(item)) continue;
      if (items.length === size) return { items, nextToken: `next/${position}` };
      items.push(item);
    }
    return { items };
  };
}

/** The account hides what a service manages, such as the nodes of EKS Auto Mode, from a listing that does not ask. */
export const showsManaged = (input: { IncludeManagedResources?: unknown }) => input.IncludeManagedResources === "true";
