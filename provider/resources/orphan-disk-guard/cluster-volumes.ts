import { findKeepTag } from "../../core/keep";
import type { Change } from "../../core/plan";
import { type Disk, formatDisk } from "./disk";
import { type ReclaimRecord, recordOf } from "./reclaim";

type Policy = ReclaimRecord["policy"];

export interface PersistentVolume {
  readonly metadata?: { readonly labels?: Readonly<Record<string, string>> };
  readonly spec?: {
    readonly persistentVolumeReclaimPolicy?: string;
    readonly csi?: { readonly volumeHandle?: string };
    readonly awsElasticBlockStore?: { readonly volumeID?: string };
  };
}

/** What a guard knows about the volumes of a cluster that exists. */
export interface ClusterVolumes {
  readonly clusterName: string;
  readonly incarnation: string;
  /** The disks whose tags name the cluster. */
  readonly tagged: readonly Disk[];
  /** Read only for a destroy. Without them, no volume gets a `Delete` record. */
  readonly persistentVolumes: readonly PersistentVolume[] | undefined;
}

/** The reclaim policy to write on each volume, by its id. */
export function policiesToRecord({ clusterName, tagged, persistentVolumes = [] }: ClusterVolumes): Map<string, Policy> {
  const policies = new Map<string, Policy>();
  for (const { metadata, spec } of persistentVolumes) {
    const id = /(?:^|\/)(vol-\w+)$/.exec(spec?.csi?.volumeHandle ?? spec?.awsElasticBlockStore?.volumeID ?? "")?.[1];
    const deletable = spec?.persistentVolumeReclaimPolicy === "Delete" && !findKeepTag(metadata?.labels ?? {});
    if (id) policies.set(id, deletable && policies.get(id) !== "Retain" ? "Delete" : "Retain");
  }
  // The cluster has outlived the destroy that recorded "Delete". The policy may have been changed to Retain since, so
  // the record is voided.
  for (const disk of tagged) {
    const record = recordOf(disk, clusterName);
    if (!policies.has(disk.id) && record !== "unreadable" && record?.policy === "Delete")
      policies.set(disk.id, "Unknown");
  }
  return policies;
}

export function recordChanges(
  { clusterName, tagged }: ClusterVolumes,
  policies: ReadonlyMap<string, Policy>,
): Change[] {
  const disks = new Map(tagged.map((disk) => [disk.id, disk]));
  const reasons: Record<Policy, string> = {
    Delete: `so that a guard deletes it once cluster ${clusterName} is gone`,
    Retain: "so that it is kept",
    Unknown: `in place of an earlier destroy's Delete, since cluster ${clusterName} is still alive`,
  };
  return [...policies].map(([id, policy]) => {
    const disk = disks.get(id);
    const subject = `reclaim policy ${policy} on ${disk ? formatDisk(disk) : `disk ${id}`}`;
    return { action: "record", subject, after: policy, reason: reasons[policy] };
  });
}
