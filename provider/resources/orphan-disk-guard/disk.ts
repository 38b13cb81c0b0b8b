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

export interface Snapshot {
  readonly id: string;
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
  /** At least the disks that match. Never a part of them. */
  list(selector: Selector): Promise<Disk[]>;
  /** This very disk, or `undefined` if it is gone, even if another now has its name. */
  read(disk: Disk): Promise<Disk | undefined>;
  /** The guard's own snapshots of this very disk. */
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
