import { notFound } from "./errors";
import type { Listing, Query } from "./listing";
import type { ComputeState } from "./state";

export interface Route {
  /** The IAM permission that it needs. */
  action: string;
  /** For the call log. */
  input?: Record<string, string>;
  run(): object;
}

const SCOPED = /^((zone|region)s\/([^/]+))\/(disks|operations)(?:\/([^/]+))?(?:\/([^/]+))?$/;

/** `path` is below the project. */
export function route(
  compute: ComputeState & { listing: Listing },
  method: string,
  path: string,
  query: Query,
  body: any,
): Route | undefined {
  const { listing, disks } = compute;
  if (method === "GET" && path === "aggregated/disks") {
    return { action: "compute.disks.list", run: () => listing.aggregated(disks, query) };
  }
  if (method === "GET" && path === "global/snapshots") {
    const run = () => ({ kind: "compute#snapshotList", ...listing.page(() => compute.snapshots, query) });
    return { action: "compute.snapshots.list", run };
  }

  const [, scope = "", kind = "", place = "", collection, name, verb] = SCOPED.exec(path) ?? [];
  const target = `${scope}/${collection}/${name}`;
  const to = (action: string, run: () => object): Route => ({
    action: `compute.${action}`,
    input: { [kind]: place, ...(name && { [collection === "disks" ? "disk" : "operation"]: name }) },
    run,
  });
  const once = compute.once.bind(compute, query.requestId);
  switch ([method, collection, name && "NAME", verb].filter(Boolean).join(" ")) {
    case "GET disks":
      return to("disks.list", () => listing.scoped(disks, scope, query));
    case "POST disks":
      return to("disks.create", () => once(() => compute.startInsert(body.name ?? "", { ...body, [kind]: place })));
    case "GET disks NAME":
      return to("disks.get", () => compute.get(target));
    case "DELETE disks NAME":
      return to("disks.delete", () => once(() => compute.startDelete(compute.get(target))));
    case "POST disks NAME createSnapshot":
      return to("disks.createSnapshot", () => once(() => compute.startSnapshot(compute.get(target), body)));
    // `wait` may return before the operation is done, and here it always does so at once.
    case "POST operations NAME wait":
    case "GET operations NAME":
      return to(`${kind}Operations.get`, () => {
        const operation = compute.operations.get(target);
        if (!operation) throw notFound(`projects/${compute.project}/${target}`);
        return operation;
      });
    default:
      return undefined;
  }
}
