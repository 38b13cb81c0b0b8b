import { HOUR } from "../../core/duration";
import { GuardPolicy } from "../../guard/policy";
import type { Args, DiskSummary } from "./schema";

/** An EBS volume or a Compute Engine disk. */
export interface Disk {
  readonly id: string;
  readonly name: string;
  /** The zone, or the region of a regional disk. */
  readonly zone: string;
  /** Set only for a regional disk. */
  readonly replicaZones?: readonly string[];
  readonly sizeGb: number;
  readonly state: "unattached" | "attached" | "detaching" | "creating" | "deleting" | "unusable";
  readonly attachedTo: readonly string[];
  readonly tags: Readonly<Record<string, string>>;
  /** `NaN` if the cloud gave no creation time. Such a disk is always kept, because its age is unknown. */
  readonly createdAt: number;
  readonly detachedAt: number | undefined;
  /** The service or tool that manages the disk, worded for a message. */
  readonly manager: string | undefined;
  readonly provisionedByKubernetes: boolean;
}

/** A killed run's snapshot is reused, in place of a new one, only if it began within this time. */
export const REUSE_SNAPSHOT_FOR = HOUR;

export interface Snapshot {
  readonly id: string;
  readonly diskId: string;
  readonly startedAt: number;
  readonly state: "pending" | "complete" | "failed";
  readonly problem?: string | undefined;
}

/** A write that the cloud has accepted. `check` is true once it has finished, and throws if it has failed. */
export interface PendingWrite {
  check(): Promise<boolean>;
}

/** A later check, or the cloud's refusal of a delete, showed that the disk must be kept. The message is the reason. */
export class DiskKept extends Error {}

export const IN_USE = "the cloud says that it is in use";

export type Selector = Pick<Args, "zones" | "names" | "tags" | "clusterName">;

/** What the guard needs of a cloud. Reads retry by themselves; a write is one attempt. */
export interface DiskCloud {
  /** Whether the cloud reports a disk's last detach time. If it does not, a disk must be seen unattached twice. */
  readonly recordsDetach: boolean;
  /** The cloud's own time. Ages are measured by it, since this machine's clock may be wrong. */
  now(): number;
  /** Every disk that matches, and perhaps some that do not. It throws if the listing is incomplete. */
  list(selector: Selector): Promise<Disk[]>;
  /** Reads the disk again. `undefined` if it is gone, even if another disk now has its name. */
  read(disk: Disk): Promise<Disk | undefined>;
  /** The snapshots that the guard took of this disk, except those marked as outdated. */
  snapshotsOf(disk: Disk): Promise<Snapshot[]>;
  /** Retries of one request share a `requestId`, so a cloud that supports it takes only one snapshot. */
  startSnapshot(disk: Disk, requestId: string): Promise<PendingWrite & { readonly id: string }>;
  /** Calls `lastCheck` just before it sends the delete. That throws if the disk must be kept. */
  startDelete(disk: Disk, lastCheck: () => Promise<void>): Promise<PendingWrite>;
}

export function summaryOf({ id, name, zone, sizeGb }: DiskSummary): DiskSummary {
  return { id, name, zone, sizeGb };
}

export function formatDisk({ id, name, zone, sizeGb }: DiskSummary): string {
  return `disk ${name || id} (${name ? `${id}, ` : ""}${zone}, ${sizeGb} GiB)`;
}

export function byName(a: DiskSummary, b: DiskSummary): number {
  return a.name.localeCompare(b.name) || a.id.localeCompare(b.id);
}

export const policy = new GuardPolicy<DiskSummary>("orphan", formatDisk);
