import type { V1PersistentVolume } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import type { Cluster } from "../../aws/eks";
import { OWNERSHIP_TAG } from "../../aws/tags";
import { HOUR } from "../../core/duration";
import { findKeepTag } from "../../core/keep";
import { quotedArgument } from "../../core/wording";
import type { Disk } from "./disk";

/** Why a volume is kept whose owner has asked for that. */
export const RETAINED = "its reclaim policy is Retain";

/** Followed by the cluster's name, so that a volume that two clusters use has a record from each. */
export const RECORD_TAG = "eks-converge/reclaim/";
export const CLUSTER_NAME_TAGS = ["KubernetesCluster", "ebs.csi.aws.com/cluster-name"];

const RECORD_LIFETIME = 24 * HOUR;
/** How far ahead the clock of the machine that wrote a record may have been. */
const CLOCK_SKEW = HOUR;

type Policy = "Delete" | "Retain" | "Unknown";

/** The reclaim policy of a volume's PersistentVolume. No tag that Kubernetes writes holds it, so the guard adds one. */
export interface ReclaimRecord {
  readonly policy: Policy;
  readonly incarnation: string;
  readonly at: number;
}

/** What is known of the cluster that `clusterName` names. */
export interface ClusterFacts {
  readonly name: string;
  /** The status that EKS reports, or `undefined` once the cluster is gone. */
  readonly status: string | undefined;
  /** The latest incarnation that EKS has reported, or that a reclaim record names. */
  readonly latest: Sighting | undefined;
  /** The latest of those that are gone. It differs from `latest` while a cluster exists. */
  readonly latestGone: Sighting | undefined;
  /**
   * The ids of the volumes that the existing cluster has PersistentVolumes for. They are read only if an earlier cluster
   * of its name has left volumes to delete.
   */
  readonly bound?: ReadonlySet<string> | undefined;
}

export type Sighting = Pick<ReclaimRecord, "incarnation" | "at">;

/** `seen` are the incarnations that earlier runs, listings and records have shown. */
export function clusterFacts(
  name: string,
  cluster: Cluster | undefined,
  now: number,
  seen: readonly (Sighting | undefined)[],
): ClusterFacts {
  const newest = seen
    .filter((each) => each?.incarnation !== cluster?.incarnation)
    .reduce((a, b) => (b && b.at > (a?.at ?? -Infinity) ? b : a), undefined);
  const latestGone = newest && { incarnation: newest.incarnation, at: newest.at };
  const latest = cluster ? { incarnation: cluster.incarnation, at: now } : latestGone;
  return { name, status: cluster?.status, latest, latestGone };
}

/** Whether a cluster that this one has replaced recorded `Delete` on the disk, and that record still counts. */
export function isLeftByPredecessor(disk: Disk, cluster: ClusterFacts, now: number): boolean {
  const record = recordOf(disk, cluster.name);
  if (cluster.status === undefined || typeof record !== "object") return false;
  return record.incarnation !== cluster.latest?.incarnation && whyPolicyUnknown(record, cluster, now) === undefined;
}

export function formatRecord({ policy, incarnation, at }: ReclaimRecord): string {
  return `v1 ${policy} ${incarnation} ${new Date(at).toISOString()}`;
}

export function recordOf(disk: Disk, clusterName: string): ReclaimRecord | "unreadable" | undefined {
  const text = disk.tags[RECORD_TAG + clusterName];
  if (text === undefined) return undefined;
  const [, policy, incarnation, time = ""] = /^v1 (Delete|Retain|Unknown) (\S+) (\S+)$/.exec(text) ?? [];
  const at = Date.parse(time);
  return incarnation && !Number.isNaN(at) ? { policy: policy as Policy, incarnation, at } : "unreadable";
}

function clustersOf({ tags }: Disk): string[] {
  const named = Object.entries(tags).flatMap(([key, value]) => {
    const prefix = [OWNERSHIP_TAG, RECORD_TAG].find((candidate) => key.startsWith(candidate));
    return prefix ? [key.slice(prefix.length)] : CLUSTER_NAME_TAGS.includes(key) ? [value] : [];
  });
  return [...new Set(named)];
}

export function mentionsCluster(disk: Disk, clusterName: string): boolean {
  return clustersOf(disk).includes(clusterName);
}

/** Why a disk that Kubernetes provisioned or used must be kept. `undefined` if it need not be, or is no such disk. */
export function whyKubernetesKeeps(
  disk: Disk,
  cluster: ClusterFacts | undefined,
  includeUnmarked: boolean,
  now: number,
): string | undefined {
  const clusters = clustersOf(disk);
  if (!disk.provisionedByKubernetes && clusters.length === 0) return undefined;
  if (!cluster)
    return `it belongs to Kubernetes, and such a disk is deleted only through ${quotedArgument("clusterName")}`;

  const record = recordOf(disk, cluster.name);
  const ownership = disk.tags[OWNERSHIP_TAG + cluster.name];
  const others = clusters.filter((name) => name !== cluster.name);
  if (record === "unreadable") return "its reclaim record cannot be read by this version";
  if (record?.policy === "Retain") return RETAINED;
  if (others.length > 0) return `another cluster has a claim on it: ${others.join(", ")}`;
  if (ownership !== undefined && ownership !== "owned") return `it is tagged as ${ownership || "not owned"}, not owned`;
  if (cluster.status !== undefined) {
    if (!isLeftByPredecessor(disk, cluster, now)) return `cluster ${cluster.name} still exists`;
    // The new cluster may have been given the old one's volume, in a static PersistentVolume or by a restore.
    if (!cluster.bound) return `a cluster ${cluster.name} still exists, and its PersistentVolumes are not known`;
    if (cluster.bound.has(disk.id)) return `the new cluster ${cluster.name} has a PersistentVolume for it`;
  }
  // A volume with neither mark is someone's own, which they gave to the cluster in a static PersistentVolume.
  const tagged = ownership !== undefined || CLUSTER_NAME_TAGS.some((key) => key in disk.tags);
  if (!disk.provisionedByKubernetes && !tagged) return "Kubernetes used it, but did not provision it";

  const unknown = whyPolicyUnknown(record, cluster, now);
  return unknown && !includeUnmarked ? `its reclaim policy is unknown: ${unknown}` : undefined;
}

function whyPolicyUnknown(
  record: ReclaimRecord | undefined,
  { latestGone }: ClusterFacts,
  now: number,
): string | undefined {
  if (!record) return "none was recorded while the cluster existed";
  if (record.policy !== "Delete") return "it had no PersistentVolume";
  if (now - record.at > RECORD_LIFETIME) return "the record is over 24 hours old";
  if (record.at - now > CLOCK_SKEW) return "the record is dated in the future";
  const superseded = latestGone && latestGone.incarnation !== record.incarnation && latestGone.at > record.at;
  return superseded ? "the record is from an earlier cluster of the same name" : undefined;
}

/** What a guard knows about the volumes of a cluster that exists. */
export interface ClusterVolumes {
  readonly clusterName: string;
  readonly incarnation: string;
  /** The disks whose tags name the cluster. */
  readonly tagged: readonly Disk[];
  /** Read only for a destroy. Without them, no volume gets a `Delete` record. */
  readonly persistentVolumes: readonly V1PersistentVolume[] | undefined;
  /** As in `ClusterFacts`. */
  readonly bound: ReadonlySet<string> | undefined;
}

export function volumeIdOf({ spec }: V1PersistentVolume): string | undefined {
  return /(?:^|\/)(vol-\w+)$/.exec(spec?.csi?.volumeHandle ?? spec?.awsElasticBlockStore?.volumeID ?? "")?.[1];
}

/** The reclaim policy to write on each volume, by its id. */
export function policiesToRecord(volumes: ClusterVolumes): Map<string, Policy> {
  const { clusterName, incarnation, tagged, persistentVolumes = [], bound } = volumes;
  const policies = new Map<string, Policy>();
  for (const persistentVolume of persistentVolumes) {
    const { metadata, spec } = persistentVolume;
    const id = volumeIdOf(persistentVolume);
    const deletable = spec?.persistentVolumeReclaimPolicy === "Delete" && !findKeepTag(metadata?.labels ?? {});
    if (id) policies.set(id, deletable && policies.get(id) !== "Retain" ? "Delete" : "Retain");
  }
  // If the cluster has outlived the destroy that recorded "Delete", the policy may have been changed to Retain since, so
  // the record is voided. An earlier cluster's record stands, unless this one has taken the volume over.
  for (const disk of tagged) {
    const record = recordOf(disk, clusterName);
    if (policies.has(disk.id) || record === "unreadable" || record?.policy !== "Delete") continue;
    if (record.incarnation === incarnation || bound?.has(disk.id)) policies.set(disk.id, "Unknown");
  }
  return policies;
}
