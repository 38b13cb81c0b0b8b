import type { compute_v1 } from "@googleapis/compute";
import { GceError, invalid } from "./errors";
import { parseFilter } from "./filter";
import { type GceDisk, scopeOf } from "./state";

export type Query = Record<string, string | undefined>;

const USUAL_SCOPES = ["regions/us-central1", "zones/us-central1-a", "zones/us-central1-b", "zones/europe-west1-b"];
const NO_RESULTS = { code: "NO_RESULTS_ON_PAGE", message: "There are no results for this scope on this page." };

interface Cursor {
  filter: string | undefined;
  matches: unknown[];
  offset: number;
  wasEmpty: boolean;
}

/** Paging and partial results. Later pages continue the matches of the first, so a long listing filters only once. */
export class Listing {
  /** The most on a page, whatever was asked for. */
  pageSize = 500;
  /** Puts an empty page, with a token, before each page of results. */
  emptyPages = false;
  /** Scopes that cannot be listed, such as `zones/us-central1-a`. */
  unreachable: string[] = [];
  /** Where an aggregated list owns up to them. */
  reportsIn: "unreachables" | "scope-warning" | "warning" | "all" = "all";
  private readonly cursors: Cursor[] = [];

  page<Item>(all: () => Item[], { filter, maxResults = "500", pageToken }: Query) {
    if (!/^\d+$/.test(maxResults) || Number(maxResults) > 500) throw invalid("maxResults", maxResults);
    const cursor =
      pageToken === undefined
        ? { filter, matches: all().filter(parseFilter(filter)), offset: 0, wasEmpty: false }
        : this.cursors[Number(/^page\+\/(\d+)=$/.exec(pageToken)?.[1])];
    if (!cursor || cursor.filter !== filter) throw invalid("pageToken", pageToken);
    const wasEmpty = this.emptyPages && !cursor.wasEmpty;
    const offset = cursor.offset + (wasEmpty ? 0 : Math.min(this.pageSize, Number(maxResults) || 500));
    const more = wasEmpty || offset < cursor.matches.length;
    // The token holds characters that a URL must escape.
    const nextPageToken = more ? `page+/${this.cursors.push({ ...cursor, offset, wasEmpty }) - 1}=` : null;
    return { items: cursor.matches.slice(cursor.offset, offset) as Item[], nextPageToken };
  }

  scoped(disks: Map<string, GceDisk>, scope: string, query: Query): compute_v1.Schema$DiskList {
    if (this.unreachable.includes(scope)) throw unavailable(scope);
    return {
      kind: "compute#diskList",
      ...this.page(() => within(disks, (path) => path.startsWith(`${scope}/`)), query),
    };
  }

  aggregated(disks: Map<string, GceDisk>, query: Query): compute_v1.Schema$DiskAggregatedList {
    const { unreachable, reportsIn } = this;
    if (unreachable[0] && query.returnPartialSuccess !== "true") throw unavailable(unreachable[0]);
    const reachable = (path: string) => !unreachable.some((scope) => path.startsWith(`${scope}/`));
    const { items: found, nextPageToken } = this.page(() => within(disks, reachable), query);
    const items: Record<string, compute_v1.Schema$DisksScopedList> = {};
    for (const scope of USUAL_SCOPES) items[scope] = { warning: NO_RESULTS };
    for (const disk of found) {
      const list = items[scopeOf(disk)]?.disks;
      if (list) list.push(disk);
      else items[scopeOf(disk)] = { disks: [disk] };
    }
    const reply: compute_v1.Schema$DiskAggregatedList = { kind: "compute#diskAggregatedList", items, nextPageToken };
    const says = (place: string) => unreachable.length > 0 && (reportsIn === place || reportsIn === "all");
    if (says("unreachables")) reply.unreachables = unreachable;
    if (says("warning")) reply.warning = { code: "PARTIAL_SUCCESS", message: "Some scopes could not be listed." };
    for (const scope of says("scope-warning") ? unreachable : []) {
      items[scope] = { warning: { code: "UNREACHABLE", message: `${scope} is unreachable.` } };
    }
    return reply;
  }
}

function within(disks: Map<string, GceDisk>, wanted: (path: string) => boolean): GceDisk[] {
  const found: GceDisk[] = [];
  for (const [path, disk] of disks) if (wanted(path)) found.push(disk);
  return found;
}

const unavailable = (scope: string) => new GceError(503, "backendError", `${scope} is unavailable.`);
