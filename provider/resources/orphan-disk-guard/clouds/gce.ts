import { randomUUID } from "node:crypto";
import { DeadEnds } from "../../../core/dead-ends";
import { ignore, Obstacle, UserError } from "../../../core/errors";
import { allPages } from "../../../core/paging";
import type { Run } from "../../../core/run";
import { Compute, type ComputeRequest } from "../../../gcp/compute";
import { classifyOperationError, isRefusal } from "../../../gcp/errors";
import { type Disk, type DiskCloud, DiskKept, IN_USE, type PendingWrite, type Selector, type Snapshot } from "../disk";
import {
  type AggregatedDisks,
  canMatchGceName,
  diskOf,
  filtersFor,
  type GceDisk,
  requireComplete,
  type Warning,
} from "./gce-listing";

/** Marks the guard's snapshots. Its value is the format's version and the disk's id. */
const SNAPSHOT_LABEL = "eks-converge-snapshot";
const MAX_FAILED_OPERATIONS = 5;

interface SnapshotList {
  readonly items?: readonly { name: string; status?: string; sourceDiskId?: string; creationTimestamp?: string }[];
  readonly nextPageToken?: string;
}

interface Operation {
  readonly targetId?: string;
  readonly name?: string;
  readonly status?: string;
  readonly error?: { readonly errors?: readonly Warning[] };
}

/** Each step has its own, so one instance writes to only one disk. */
export class Gce implements DiskCloud {
  readonly recordsDetach = true;
  private readonly compute: Compute;
  private readonly deadEnds: DeadEnds;
  /** It changes only once a delete has got a reply. A retry before that reuses it, so it cannot delete twice. */
  private deleteRequestId = randomUUID();
  private failedOperations = 0;

  constructor(
    private readonly run: Run<unknown>,
    project: string,
  ) {
    const { runtime } = run;
    this.compute = Compute.of(run, project);
    this.deadEnds = runtime.shared(["compute-dead-ends", project], () => new DeadEnds(runtime.clock));
  }

  now(): number {
    return this.compute.now();
  }

  async list(selector: Selector): Promise<Disk[]> {
    const { zones, names = [] } = selector;
    for (const name of names.filter((each) => !canMatchGceName(each))) {
      this.run.warn(
        `${JSON.stringify(name)} matches no disk: a GCE name has only lower-case letters, digits and hyphens.`,
      );
    }
    const found = new Map<string, Disk>();
    for (const filter of filtersFor(selector)) {
      const query = { filter, maxResults: "500", returnPartialSuccess: "true" };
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
    const isMissing = (error: unknown): boolean => isRefusal(error, "notFound");
    const found = await this.get<GceDisk>("compute.disks.get", pathOf(disk)).then(diskOf, ignore(isMissing));
    return found?.id === disk.id ? found : undefined;
  }

  async snapshotsOf({ id }: Disk): Promise<Snapshot[]> {
    const filter = `labels.${SNAPSHOT_LABEL} eq "v1-${id}"`;
    const all = await allPages(
      (pageToken) => this.get<SnapshotList>("compute.snapshots.list", ["global", "snapshots"], { filter, pageToken }),
      ({ items, nextPageToken }) => [items, nextPageToken],
    );
    // A snapshot is requested by the disk's name, so it may be of another disk that has taken that name.
    return all
      .filter(({ sourceDiskId, status }) => sourceDiskId === id || (!sourceDiskId && status !== "READY"))
      .map(({ name, status, creationTimestamp = "" }) => {
        const pending = status === "CREATING" || status === "UPLOADING";
        const state = status === "READY" ? "complete" : pending ? "pending" : "failed";
        const startedAt = Date.parse(creationTimestamp);
        return { id: name, diskId: id, startedAt, state, problem: `its status is ${status}` };
      });
  }

  async startSnapshot(disk: Disk, requestId: string): Promise<PendingWrite & { id: string }> {
    const name = `${disk.name.slice(0, 54)}-${requestId.slice(0, 8)}`;
    const description = `Taken by eks-converge before deleting ${disk.name} in ${disk.zone}`;
    const body = { name, description, labels: { [SNAPSHOT_LABEL]: `v1-${disk.id}` } };
    const path = [...pathOf(disk), "createSnapshot"];
    const permission = "compute.disks.createSnapshot";
    return { ...(await this.start(disk, { permission, method: "POST", path, query: { requestId }, body })), id: name };
  }

  async startDelete(disk: Disk, lastCheck: () => Promise<void>): Promise<PendingWrite> {
    const query = { requestId: this.deleteRequestId };
    const request = { permission: "compute.disks.delete", method: "DELETE", path: pathOf(disk), query } as const;
    // A delete is by name and has no precondition, so every attempt checks the disk's id just before it is sent.
    const pending = await this.start(disk, request, lastCheck);
    this.deleteRequestId = randomUUID();
    return pending;
  }

  private async start(disk: Disk, request: ComputeRequest, lastCheck?: () => Promise<void>): Promise<PendingWrite> {
    let operation = await this.compute.attempt<Operation>(request, this.run, lastCheck).catch(rethrowForDisk);
    const path = [...scopeOf(disk), "operations", operation.name ?? ""];
    const permission = `compute.${disk.replicaZones ? "region" : "zone"}Operations.get`;
    return {
      check: async () => {
        if (operation.status !== "DONE") operation = await this.get<Operation>(permission, path);
        const [failure] = operation.error?.errors ?? [];
        if (failure) rethrowForDisk(this.operationError(failure, request.permission));
        const { targetId = disk.id, status } = operation;
        if (request.method === "DELETE" && targetId !== disk.id) {
          throw new UserError(
            `another disk (${targetId}) took its name just after the last look, and the delete reached that one.`,
          );
        }
        return status === "DONE";
      },
    };
  }

  /** Each new operation looks like progress, so `stallTimeout` alone would never end a series of failed ones. */
  private operationError({ code = "", message = "" }: Warning, permission: string): Error {
    const error = classifyOperationError(code, message, permission);
    const failures = ++this.failedOperations;
    if (!(error instanceof Obstacle) || failures < MAX_FAILED_OPERATIONS) return error;
    return new UserError(`${permission} failed with ${code}, after ${failures} failed operations: ${message}`);
  }

  private get<Reply>(
    permission: string,
    path: readonly string[],
    query: ComputeRequest["query"] = {},
    check?: (reply: Reply) => void,
  ): Promise<Reply> {
    return this.run.wait.retry("calling Google Cloud", async () => {
      const reply = await this.deadEnds.attempt(permission, () =>
        this.compute.attempt<Reply>({ permission, method: "GET", path, query }, this.run),
      );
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
  if (isRefusal(error, "resourceInUseByAnotherResource")) throw new DiskKept(IN_USE);
  // The disk was deleted during the request. The next attempt starts by reading it again.
  throw isRefusal(error, "notFound") ? new Obstacle((error as Error).message) : error;
}
