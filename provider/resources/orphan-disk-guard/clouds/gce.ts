import { randomUUID } from "node:crypto";
import { inBatches } from "../../../core/batches";
import { SECOND } from "../../../core/duration";
import { Obstacle } from "../../../core/errors";
import { Pace } from "../../../core/pace";
import { allPages } from "../../../core/paging";
import type { Run } from "../../../core/resource";
import { Compute, type ComputeRequest } from "../../../gcp/compute";
import { classifyOperationError, isRefusal } from "../../../gcp/errors";
import { type Disk, type DiskCloud, DiskInUse, type Pending, type Selector, type Snapshot } from "../disk";
import { diskOf, type GceDisk } from "./gce-disk";

/** Marks the guard's snapshots. Its value is the format's version and the disk's id. */
const SNAPSHOT_LABEL = "eks-converge-snapshot";
const NAMES_PER_FILTER = 40;
/** Under the default quota of 1,500 requests a minute. */
const REQUESTS_PER_SECOND = 20;
const PARTIAL_GRACE = { kind: "partial-listing", ms: 30 * SECOND };

interface Warning {
  readonly code?: string;
  readonly message?: string;
}

interface AggregatedDisks {
  readonly items?: Readonly<Record<string, { readonly disks?: readonly GceDisk[]; readonly warning?: Warning }>>;
  readonly unreachables?: readonly string[];
  readonly warning?: Warning;
  readonly nextPageToken?: string;
}

interface SnapshotList {
  readonly items?: readonly { name: string; status?: string; sourceDiskId?: string; creationTimestamp?: string }[];
  readonly nextPageToken?: string;
}

interface Operation {
  readonly name?: string;
  readonly status?: string;
  readonly error?: { readonly errors?: readonly Warning[] };
}

/** A disk's name holds only these characters. So any other text matches no disk, and never reaches a filter. */
export function canMatchGceName(pattern: string): boolean {
  return /^[a-z0-9*-]+$/.test(pattern);
}

export class Gce implements DiskCloud {
  readonly recordsDetach = true;
  private readonly compute: Compute;
  private readonly pace: Pace;

  constructor(
    private readonly run: Run<unknown>,
    project: string,
  ) {
    const { runtime } = run;
    this.compute = runtime.shared(["compute", project], () => new Compute(project, runtime.clock));
    this.pace = runtime.shared(["compute-pace", project], () => new Pace(runtime.clock, REQUESTS_PER_SECOND));
  }

  async list({ zones, names, tags = {} }: Selector): Promise<Disk[]> {
    // These are all in the regular-expression dialect, since the two cannot be mixed. A label has no special characters.
    const labels = Object.entries(tags).flatMap(([key, value]) => (value ? [`(labels.${key} eq "${value}")`] : []));
    const patterns = names?.filter(canMatchGceName).map((name) => name.replace(/\*+/g, ".*"));
    const byName = patterns && inBatches(patterns, NAMES_PER_FILTER).map((some) => [`(name eq "${some.join("|")}")`]);
    const found = new Map<string, Disk>();
    for (const terms of byName ?? [[]]) {
      const query = { filter: [...terms, ...labels].join(" "), maxResults: "500", returnPartialSuccess: "true" };
      const disks = await allPages(
        (pageToken) =>
          this.get<AggregatedDisks>("compute.disks.list", ["aggregated", "disks"], { ...query, pageToken }, (page) =>
            requireComplete(page, zones),
          ),
        ({ items = {}, nextPageToken }) => [
          Object.values(items).flatMap((scope) => (scope.disks ?? []).map(diskOf)),
          nextPageToken,
        ],
      );
      for (const disk of disks) found.set(disk.id, disk);
    }
    return [...found.values()];
  }

  async read(disk: Disk): Promise<Disk | undefined> {
    try {
      const found = diskOf(await this.get<GceDisk>("compute.disks.get", pathOf(disk)));
      return found.id === disk.id ? found : undefined;
    } catch (error) {
      if (isRefusal(error, "notFound")) return undefined;
      throw error;
    }
  }

  snapshotsOf({ id }: Disk): Promise<Snapshot[]> {
    const filter = `labels.${SNAPSHOT_LABEL} eq "v1-${id}"`;
    return allPages(
      (pageToken) => this.get<SnapshotList>("compute.snapshots.list", ["global", "snapshots"], { filter, pageToken }),
      ({ items = [], nextPageToken }) => [
        // A snapshot is asked for by the disk's name, so it may be of another disk that took the name.
        items
          .filter(({ sourceDiskId, status }) => sourceDiskId === id || (!sourceDiskId && status !== "READY"))
          .map(({ name, status, creationTimestamp = "" }): Snapshot => {
            const pending = status === "CREATING" || status === "UPLOADING";
            const state = status === "READY" ? "complete" : pending ? "pending" : "failed";
            return { id: name, startedAt: Date.parse(creationTimestamp), state, problem: `its status is ${status}` };
          }),
        nextPageToken,
      ],
    );
  }

  async startSnapshot(disk: Disk, requestId: string): Promise<Pending & { id: string }> {
    const name = `${disk.name.slice(0, 54)}-${requestId.slice(0, 8)}`;
    const description = `Taken by eks-converge before deleting ${disk.name} in ${disk.zone}`;
    const body = { name, description, labels: { [SNAPSHOT_LABEL]: `v1-${disk.id}` } };
    const path = [...pathOf(disk), "createSnapshot"];
    await this.pace.turn(this.run.signal);
    const request = { what: "compute.disks.createSnapshot", method: "POST", path, query: { requestId }, body } as const;
    return { ...(await this.start(disk, request)), id: name };
  }

  async startDelete(disk: Disk, lastLook: () => Promise<void>): Promise<Pending> {
    await this.pace.turn(this.run.signal);
    // A delete is by name and has no precondition, so every attempt first checks whose name it is.
    await lastLook();
    const query = { requestId: randomUUID() };
    return this.start(disk, { what: "compute.disks.delete", method: "DELETE", path: pathOf(disk), query });
  }

  private async start(disk: Disk, request: ComputeRequest): Promise<Pending> {
    await this.run.beforeWrite();
    let operation = await this.compute.send<Operation>(request).catch(rethrowForDisk);
    const path = [...scopeOf(disk), "operations", operation.name ?? ""];
    const what = `compute.${disk.replicaZones ? "region" : "zone"}Operations.get`;
    return {
      check: async () => {
        if (operation.status !== "DONE") operation = await this.get<Operation>(what, path);
        const [failure] = operation.error?.errors ?? [];
        if (failure) rethrowForDisk(classifyOperationError(failure.code ?? "", failure.message ?? "", request.what));
        return operation.status === "DONE";
      },
    };
  }

  private get<Reply>(
    what: string,
    path: readonly string[],
    query: ComputeRequest["query"] = {},
    check?: (reply: Reply) => void,
  ): Promise<Reply> {
    return this.run.wait.retry("calling Google Cloud", async () => {
      await this.pace.turn(this.run.signal);
      const reply = await this.compute.send<Reply>({ what, method: "GET", path, query });
      check?.(reply);
      return reply;
    });
  }
}

function scopeOf({ zone, replicaZones }: Disk): string[] {
  return [replicaZones ? "regions" : "zones", zone];
}

function pathOf(disk: Disk): string[] {
  return [...scopeOf(disk), "disks", disk.name];
}

function rethrowForDisk(error: unknown): never {
  if (isRefusal(error, "resourceInUseByAnotherResource")) throw new DiskInUse();
  // The disk went under the request. The next attempt starts by looking at it again.
  throw isRefusal(error, "notFound") ? new Obstacle((error as Error).message) : error;
}

function requireComplete({ items = {}, unreachables = [], warning }: AggregatedDisks, zones: Selector["zones"]): void {
  const troubled = (each: Warning | undefined): boolean => each !== undefined && each.code !== "NO_RESULTS_ON_PAGE";
  const missing = [...unreachables, ...Object.keys(items).filter((scope) => troubled(items[scope]?.warning))];
  const matters = (scope: string): boolean => {
    const place = scope.slice(scope.lastIndexOf("/") + 1);
    const known = /^[a-z]+-[a-z]+\d/.test(place);
    return !zones || !known || zones.some((zone) => zone === place || zone.startsWith(`${place}-`));
  };
  const gaps = missing.length === 0 && troubled(warning) ? [warning?.code] : [...new Set(missing.filter(matters))];
  if (gaps.length === 0) return;
  throw new Obstacle(`the listing of disks is partial, lacking ${gaps.join(", ")}`, {
    advice: 'A disk could be hidden there. Try again later, or leave those places out with "zones".',
    grace: PARTIAL_GRACE,
  });
}
