import type { compute_v1 } from "@googleapis/compute";
import { alreadyExists, GceError, invalid, notFound, notReady } from "./errors";

export const GCE_PROJECT = "sandbox-project";
export const GCE_ZONE = "us-central1-a";
const NAME = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/;
const UUID = /^(?!0{8}(-0{4}){3}-0{12})[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const HOUR = 3_600_000;

/** Held in the API's own shape. Assign to any field. */
export type GceDisk = compute_v1.Schema$Disk & { id: string; name: string; status: string; users: string[] };
export type GceSnapshot = compute_v1.Schema$Snapshot & { name: string; status: string };
export type GceOperation = compute_v1.Schema$Operation & { name: string };

export interface GceDiskOptions extends compute_v1.Schema$Disk {
  /** A bare name, such as `us-central1-a`. */
  zone?: string;
  /** A bare name. It makes the disk regional, by default in the region's zones a and b. */
  region?: string;
  /** By default an hour. */
  ageMs?: number;
}

/** A disk that the API deleted, as things stood when the request was accepted. */
export interface GceDeletion {
  at: number;
  disk: GceDisk;
  snapshots: GceSnapshot[];
}

/** How an operation goes. `error` is a code such as `INTERNAL_ERROR`, which the DONE operation then holds. */
export interface Course {
  ms?: number;
  error?: string;
  /** For a snapshot: how long it stays UPLOADING after its operation is DONE, and how it ends. */
  uploadMs?: number;
  status?: "READY" | "FAILED";
}

export type OperationType = "insert" | "delete" | "createSnapshot";

/** Google gives its times with a Pacific offset. */
export const timestamp = (ms: number) => new Date(ms - 7 * HOUR).toISOString().replace("Z", "-07:00");

/** Such as `zones/us-central1-a` or `regions/us-central1`. */
export const scopeOf = (disk: GceDisk) => (disk.zone ?? disk.region)!.split("/").slice(-2).join("/");

const keyOf = (disk: GceDisk) => `${scopeOf(disk)}/disks/${disk.name}`;

/** One project's disks, snapshots and operations. What takes time ends at the first `settle` after it is due. */
export class ComputeState {
  readonly project = GCE_PROJECT;
  /** By path, such as `zones/us-central1-a/disks/data`. */
  readonly disks = new Map<string, GceDisk>();
  readonly snapshots: GceSnapshot[] = [];
  readonly operations = new Map<string, GceOperation>();
  readonly deletions: GceDeletion[] = [];
  /** Asked as each operation starts. By default it succeeds by the next request. */
  course?: (type: OperationType, disk: GceDisk) => Course | undefined;
  /** Where the delete of an attached disk is refused. */
  inUse: "at-once" | "in-operation" = "at-once";
  private readonly byRequestId = new Map<string, GceOperation>();
  private readonly due: { at: number; finish(): void }[] = [];
  // Too large for a double, as the real ones are.
  private lastId = 7_000_000_000_000_000_000n;

  constructor(readonly now: () => number) {}

  link(path: string): string {
    return `https://www.googleapis.com/compute/v1/projects/${this.project}/${path}`;
  }

  /** Adds a READY, unattached disk. Throws if the name is taken. */
  add(name: string, { zone = GCE_ZONE, region, replicaZones, ageMs = HOUR, ...fields }: GceDiskOptions = {}): GceDisk {
    const path = `${region ? `regions/${region}` : `zones/${zone}`}/disks/${name}`;
    if (!NAME.test(name)) throw invalid("resource.name", name);
    if (this.disks.has(path)) throw alreadyExists(`projects/${this.project}/${path}`);
    const place = region
      ? {
          region: this.link(`regions/${region}`),
          replicaZones: (replicaZones ?? [`${region}-a`, `${region}-b`]).map((each) => this.link(`zones/${each}`)),
        }
      : { zone: this.link(`zones/${zone}`) };
    const disk: GceDisk = {
      kind: "compute#disk",
      creationTimestamp: timestamp(this.now() - ageMs),
      sizeGb: "10",
      selfLink: this.link(path),
      labels: {},
      ...place,
      ...fields,
      id: fields.id ?? this.newId(),
      name,
      status: fields.status ?? "READY",
      users: fields.users ?? [],
    };
    this.disks.set(path, disk);
    return disk;
  }

  /** This very disk, not another of its name. */
  has(disk: GceDisk): boolean {
    this.settle();
    return this.disks.get(keyOf(disk)) === disk;
  }

  /** Takes a disk away at once, as someone else would. It is not logged in `deletions`. */
  remove(disk: GceDisk): void {
    if (this.disks.get(keyOf(disk)) === disk) this.disks.delete(keyOf(disk));
  }

  /** False, with nothing done, for a disk that is gone or not READY. */
  attach(disk: GceDisk, instance = "vm"): boolean {
    if (!this.has(disk) || disk.status !== "READY") return false;
    disk.users.push(`${disk.zone ?? disk.replicaZones![0]}/instances/${instance}`);
    disk.lastAttachTimestamp = timestamp(this.now());
    return true;
  }

  detach(disk: GceDisk): void {
    if (disk.users.splice(0).length > 0) disk.lastDetachTimestamp = timestamp(this.now());
  }

  addSnapshot(disk: GceDisk, name: string, fields: compute_v1.Schema$Snapshot = {}): GceSnapshot {
    const path = `global/snapshots/${name}`;
    if (!NAME.test(name)) throw invalid("snapshot.name", name);
    if (this.snapshots.some((other) => other.name === name)) throw alreadyExists(`projects/${this.project}/${path}`);
    const snapshot: GceSnapshot = {
      kind: "compute#snapshot",
      id: this.newId(),
      creationTimestamp: timestamp(this.now()),
      selfLink: this.link(path),
      sourceDisk: this.link(keyOf(disk)),
      sourceDiskId: disk.id,
      diskSizeGb: disk.sizeGb ?? null,
      ...fields,
      name,
      status: fields.status ?? "READY",
    };
    this.snapshots.push(snapshot);
    return snapshot;
  }

  settle(): void {
    while (this.due[0] && this.due[0].at <= this.now()) this.due.shift()!.finish();
  }

  /** Forgets everything, the hooks included. */
  clear(): void {
    for (const map of [this.disks, this.operations, this.byRequestId]) map.clear();
    for (const list of [this.snapshots, this.deletions, this.due]) list.length = 0;
    delete this.course;
    this.inUse = "at-once";
  }

  get(path: string): GceDisk {
    const disk = this.disks.get(path);
    if (!disk) throw notFound(`projects/${this.project}/${path}`);
    return disk;
  }

  /** A repeated `requestId` gets the first request's operation, whatever became of it. */
  once(requestId: string | undefined, start: () => GceOperation): GceOperation {
    if (requestId === undefined) return start();
    if (!UUID.test(requestId)) throw invalid("requestId", requestId);
    const operation = this.byRequestId.get(requestId) ?? Object.assign(start(), { clientOperationId: requestId });
    this.byRequestId.set(requestId, operation);
    return operation;
  }

  startInsert(name: string, options: GceDiskOptions): GceOperation {
    const disk = this.add(name, { ...options, ageMs: 0, status: "CREATING" });
    return this.start("insert", disk, this.course?.("insert", disk), (failed) => {
      disk.status = failed ? "FAILED" : "READY";
    });
  }

  startDelete(disk: GceDisk): GceOperation {
    if (disk.status === "DELETING" || disk.status === "CREATING") throw notReady(disk.selfLink!);
    if (disk.users.length > 0) {
      const message = `The disk resource '${disk.selfLink}' is already being used by '${disk.users[0]}'`;
      if (this.inUse === "at-once") throw new GceError(400, "resourceInUseByAnotherResource", message);
      return this.start("delete", disk, { error: "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE" }, () => {});
    }
    const snapshots = this.snapshots.filter(({ sourceDiskId }) => sourceDiskId === disk.id);
    const deletion = structuredClone({ at: this.now(), disk, snapshots });
    disk.status = "DELETING";
    return this.start("delete", disk, this.course?.("delete", disk), (failed) => {
      if (failed) disk.status = deletion.disk.status;
      else {
        this.remove(disk);
        this.deletions.push(deletion);
      }
    });
  }

  startSnapshot(disk: GceDisk, body: compute_v1.Schema$Snapshot): GceOperation {
    if (disk.status !== "READY") throw notReady(disk.selfLink!);
    const snapshot = this.addSnapshot(disk, body.name ?? "", { ...body, status: "CREATING" });
    const course = this.course?.("createSnapshot", disk) ?? {};
    const { ms = 0, uploadMs = 0, status = "READY", error } = course;
    const operation = this.start("createSnapshot", disk, course, (failed) => {
      snapshot.status = failed ? "FAILED" : "UPLOADING";
    });
    if (!error) this.after(ms + uploadMs, () => Object.assign(snapshot, { status }));
    return operation;
  }

  private start(type: OperationType, disk: GceDisk, course: Course = {}, end: (failed: boolean) => void): GceOperation {
    const id = this.newId();
    const path = `${scopeOf(disk)}/operations/operation-${id}`;
    const operation: GceOperation = {
      kind: "compute#operation",
      id,
      name: `operation-${id}`,
      selfLink: this.link(path),
      operationType: type,
      targetLink: this.link(keyOf(disk)),
      targetId: disk.id,
      status: "RUNNING",
      insertTime: timestamp(this.now()),
    };
    this.operations.set(path, operation);
    this.after(course.ms ?? 0, () => {
      const { error: code } = course;
      operation.status = "DONE";
      if (code) operation.error = { errors: [{ code, message: `The ${type} of '${disk.name}' did not succeed` }] };
      end(code !== undefined);
    });
    return operation;
  }

  private after(ms: number, finish: () => void): void {
    const at = this.now() + ms;
    this.due.splice(this.due.findLastIndex((other) => other.at <= at) + 1, 0, { at, finish });
  }

  private newId(): string {
    return String(++this.lastId);
  }
}
