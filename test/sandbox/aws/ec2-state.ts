import { randomBytes } from "node:crypto";
import type { SnapshotState, VolumeAttachmentState, VolumeState } from "@aws-sdk/client-ec2";

export interface Place {
  account: string;
  region: string;
}

export interface Ec2Volume extends Place {
  id: string;
  zone: string;
  sizeGb: number;
  state: VolumeState;
  createdAt: number;
  tags: Record<string, string>;
  attachments: { instanceId: string; state: VolumeAttachmentState; deleteOnTermination?: boolean }[];
  /** The service principal in `Operator`. */
  managedBy?: string;
}

export interface Ec2Snapshot extends Place {
  id: string;
  volumeId: string;
  sizeGb: number;
  state: SnapshotState;
  startedAt: number;
  tags: Record<string, string>;
  description?: string;
  problem?: string;
}

export type VolumeOptions = Partial<Ec2Volume> & {
  /** The `Name` tag. */
  name?: string;
  /** A day by default. */
  ageMs?: number;
  /** Makes it new, and `creating` for this long. */
  creatingMs?: number;
  attachedTo?: string;
};

/** Copies, taken at the moment that a delete was accepted. */
export interface Deletion {
  at: number;
  volume: Ec2Volume;
  snapshots: Ec2Snapshot[];
}

const DAY = 86_400_000;
const newId = (prefix: string) => `${prefix}-0${randomBytes(8).toString("hex")}`;

/** How EC2 behaves. Tests assign to these. */
export class Ec2Settings {
  snapshotMs = 0;
  deleteMs = 0;
  /** How long a new snapshot is missing from listings, as EC2 is only eventually consistent. */
  snapshotLagMs = 0;
  /** Asked as each snapshot begins. Text makes it end in `error`, with that message. */
  snapshotProblem: ((volume: Ec2Volume) => string | undefined) | undefined = undefined;
  /** The most items on one page, whatever the caller asks for. */
  pageSize = Infinity;
  /** Puts an empty page with a token before each page of a listing. */
  emptyPages = false;
  /** Throttles each action with a bucket of EC2's own size and rate. */
  rateLimits = false;
  onDelete: ((deletion: Deletion) => void) | undefined = undefined;
}

/** What EC2 knows of volumes and snapshots. Whatever takes time ends at the first call, or `settle`, after it is due. */
export class Ec2 extends Ec2Settings {
  readonly volumes = new Map<string, Ec2Volume>();
  readonly snapshots = new Map<string, Ec2Snapshot>();
  readonly deletions: Deletion[] = [];
  private due: { at: number; finish(): void }[] = [];

  constructor(
    private readonly defaults: Place,
    readonly now: () => number,
  ) {
    super();
  }

  add({ name, ageMs = DAY, creatingMs, attachedTo, ...fields }: VolumeOptions = {}): Ec2Volume {
    const volume: Ec2Volume = {
      ...this.defaults,
      id: newId("vol"),
      zone: `${fields.region ?? this.defaults.region}a`,
      sizeGb: 10,
      state: creatingMs === undefined ? "available" : "creating",
      createdAt: this.now() - (creatingMs === undefined ? ageMs : 0),
      attachments: [],
      ...fields,
      tags: { ...(name !== undefined && { Name: name }), ...fields.tags },
    };
    this.volumes.set(volume.id, volume);
    if (attachedTo) this.attach(volume, attachedTo);
    if (creatingMs !== undefined) {
      this.after(creatingMs, () => {
        if (volume.state === "creating") volume.state = "available";
      });
    }
    return volume;
  }

  /** False if EC2 would refuse, as it does once the volume is being deleted. */
  attach(volume: Ec2Volume, instanceId = "i-0123456789abcdef0"): boolean {
    this.settle();
    if (!this.volumes.has(volume.id) || !["available", "in-use"].includes(volume.state)) return false;
    volume.state = "in-use";
    volume.attachments.push({ instanceId, state: "attached" });
    return true;
  }

  /** The volume stays `in-use` while it is detaching, and afterwards shows no trace of having been used. */
  detach(volume: Ec2Volume, takesMs = 0): void {
    const leaving = [...volume.attachments];
    for (const attachment of leaving) attachment.state = "detaching";
    this.after(takesMs, () => {
      volume.attachments = volume.attachments.filter((attachment) => !leaving.includes(attachment));
      if (volume.state === "in-use" && volume.attachments.length === 0) volume.state = "available";
    });
    this.settle();
  }

  /** What terminating an instance does to its volumes. */
  releaseVolumesOf(id: string): void {
    for (const volume of this.volumes.values()) {
      const attachment = volume.attachments.find(({ instanceId }) => instanceId === id);
      if (attachment?.deleteOnTermination) this.remove(volume);
      else if (attachment) this.detach(volume);
    }
  }

  /** Someone else's delete, which `deletions` does not record. */
  remove(volume: Ec2Volume, takesMs = 0): void {
    volume.state = "deleting";
    this.after(takesMs, () => {
      volume.state = "deleted";
      this.volumes.delete(volume.id);
    });
    this.settle();
  }

  /** A delete through the API. */
  delete(volume: Ec2Volume): void {
    const deletion = structuredClone({ at: this.now(), volume, snapshots: this.snapshotsOf(volume) });
    this.deletions.push(deletion);
    this.onDelete?.(deletion);
    this.remove(volume, this.deleteMs);
  }

  /** Begins a snapshot, or with `state` adds one that stays as it is. */
  addSnapshot(volume: Ec2Volume, fields: Partial<Ec2Snapshot> = {}): Ec2Snapshot {
    const { account, region, id: volumeId, sizeGb } = volume;
    const begun = { id: newId("snap"), state: "pending" as const, startedAt: this.now(), tags: {} };
    const snapshot: Ec2Snapshot = { account, region, volumeId, sizeGb, ...begun, ...fields };
    this.snapshots.set(snapshot.id, snapshot);
    if (!fields.state) {
      const problem = this.snapshotProblem?.(volume);
      this.after(this.snapshotMs, () => {
        if (snapshot.state === "pending") Object.assign(snapshot, { state: problem ? "error" : "completed", problem });
      });
    }
    return snapshot;
  }

  snapshotsOf({ id }: Ec2Volume): Ec2Snapshot[] {
    return [...this.snapshots.values()].filter(({ volumeId }) => volumeId === id);
  }

  settle(): void {
    const now = this.now();
    const finished = this.due.filter(({ at }) => at <= now).sort((a, b) => a.at - b.at);
    this.due = this.due.filter(({ at }) => at > now);
    for (const { finish } of finished) finish();
  }

  /** Forgets everything, settings included. */
  reset(): void {
    Object.assign(this, new Ec2Settings());
    this.volumes.clear();
    this.snapshots.clear();
    this.deletions.length = 0;
    this.due = [];
  }

  private after(ms: number, finish: () => void): void {
    this.due.push({ at: this.now() + ms, finish });
  }
}
