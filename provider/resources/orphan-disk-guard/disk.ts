import { HOUR } from "../../core/duration";
import type { Args, DiskSummary } from "./schema";

/** A disk of either cloud. */
export interface Disk {
  readonly id: string;
  readonly name: string;
  /** A regional disk's region. */
  readonly zone: string;
  /** Only a regional disk has them. */
  readonly replicaZones?: readonly string[];
  readonly sizeGb: number;
  readonly state: "unattached" | "attached" | "detaching" | "creating" | "deleting" | "unusable";
  /** The machines that it is attached to. */
  readonly holders: readonly string[];
  readonly tags: Readonly<Record<string, string>>;
  /** `NaN` if the cloud gave none, which makes it too young for ever. */
  readonly createdAt: number;
  readonly detachedAt: number | undefined;
  /** What manages it, in words. */
  readonly manager: string | undefined;
  readonly provisionedByKubernetes: boolean;
}

/** How long a killed run's snapshot may stand in for a new one. */
export const REUSE_SNAPSHOT_FOR = HOUR;

export interface Snapshot {
  readonly id: string;
  readonly diskId: string;
  readonly startedAt: number;
  readonly state: "pending" | "complete" | "failed";
  readonly problem?: string | undefined;
}

/** A write that the cloud has accepted. `check` is true once it has finished, and throws if it has failed. */
export interface Pending {
  check(): Promise<boolean>;
}

/** The cloud refused a delete because the disk is attached. */
export class DiskInUse extends Error {}

export type Selector = Pick<Args, "zones" | "names" | "tags" | "clusterName">;

/** What the guard needs of a cloud. Reads retry by themselves; a write is one attempt. */
export interface DiskCloud {
  /** Without it, a disk must be seen unattached twice. */
  readonly recordsDetach: boolean;
  /** The cloud's own time, which ages go by, since this machine's clock may be wrong. */
  now(): number;
  /** At least the disks that match. Never a part of them. */
  list(selector: Selector): Promise<Disk[]>;
  /** This very disk, or `undefined` if it is gone, even if another now has its name. */
  read(disk: Disk): Promise<Disk | undefined>;
  /** The guard's own snapshots of this very disk, but for those marked as outdated. */
  snapshotsOf(disk: Disk): Promise<Snapshot[]>;
  /** `attempt` is the same for retries of one request. */
  startSnapshot(disk: Disk, attempt: string): Promise<Pending & { readonly id: string }>;
  /** Calls `lastLook` at the last moment, which throws if the disk must stay. */
  startDelete(disk: Disk, lastLook: () => Promise<void>): Promise<Pending>;
}

export function summaryOf({ id, name, zone, sizeGb }: Disk): DiskSummary {
  return { id, name, zone, sizeGb };
}

export function inWords({ id, name, zone, sizeGb }: DiskSummary): string {
  return `disk ${name || id} (${name ? `${id}, ` : ""}${zone}, ${sizeGb} GiB)`;
}

export function byName(a: DiskSummary, b: DiskSummary): number {
  return a.name.localeCompare(b.name) || a.id.localeCompare(b.id);
}

const MOST_LISTED = 50;

export function listed(disks: readonly DiskSummary[], most: number = MOST_LISTED): string {
  const lines = disks.slice(0, most).map((disk) => {
    const detail = disk.reason ?? (disk.snapshotId && `snapshot ${disk.snapshotId}`);
    return `  ${inWords(disk)}${detail ? `: ${detail}` : ""}`;
  });
  return [...lines, ...(disks.length > most ? [`  and ${disks.length - most} more`] : [])].join("\n");
}

export function failuresInWords(failures: readonly string[], attempted: number): string {
  return `${failures.length} of ${attempted} disks failed.\n${failures.join("\n")}`;
}
