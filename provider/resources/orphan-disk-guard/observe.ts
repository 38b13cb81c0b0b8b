import { type Cluster, describeCluster } from "../../aws/eks";
import { eksClient } from "../../cluster/endpoint";
import { hasEndpoint } from "../../cluster/status";
import { SECOND } from "../../core/duration";
import { DeniedError } from "../../core/errors";
import { CLOUDS, type Connection } from "./clouds";
import type { Disk, Snapshot } from "./disk";
import type { GuardRun, Live } from "./live";
import { recordOf } from "./reclaim";
import type { ClusterVolumes, PersistentVolume } from "./reclaim-tags";
import { sweepsTowards } from "./schema";
import { matches } from "./selector";
import type { Facts } from "./verdict";

/** Disks that are deleted side by side share a look at the cluster. No cluster is made and used this quickly. */
const CLUSTER_MAX_AGE = 2 * SECOND;

export async function observe(run: GuardRun): Promise<Live> {
  const { args, goal, done } = run;
  const connection = await CLOUDS[args.cloud].connect(run);
  const swept = done?.swept;
  // The run is going to fail. If the cloud is out of reach, looking again would stall once more and hide the failures.
  const failed = swept !== undefined && swept.failures.length > 0;
  // A name can be taken again, or let go, while a sweep waits.
  const lists = swept ? args.requireFree && swept.attempted > 0 && !failed : sweepsTowards(goal, args);
  const disks = lists ? (await connection.cloud.list(args)).filter((disk) => matches(disk, args)) : undefined;
  const listedAt = run.runtime.clock.now();
  // Before a sweep the answer must be new: the guard may have just waited for the cluster to go.
  const cluster = failed ? undefined : await findCluster(run, connection, undefined);
  const attached = (disks ?? []).filter(({ holders }) => holders.length > 0).map(({ id }) => id);
  return {
    ...factsOf(run, connection, cluster, disks ?? []),
    disks,
    listedAt,
    volumes: swept ? undefined : await clusterVolumes(run, connection, cluster, disks),
    outdated: await outdatedSnapshots(run, connection, swept?.spared ?? attached),
  };
}

/** The facts as they are now, for another look at one of `disks`. */
export async function currentFacts(run: GuardRun, connection: Connection, disks: readonly Disk[]): Promise<Facts> {
  return factsOf(run, connection, await findCluster(run, connection, CLUSTER_MAX_AGE), disks);
}

async function findCluster(
  { args }: GuardRun,
  { ebs }: Connection,
  maxAgeMs: number | undefined,
): Promise<Cluster | undefined> {
  return ebs && args.clusterName ? describeCluster(ebs.aws, args.clusterName, maxAgeMs) : undefined;
}

function factsOf(run: GuardRun, { cloud }: Connection, cluster: Cluster | undefined, disks: readonly Disk[]): Facts {
  const name = run.args.clusterName;
  const now = cloud.now();
  if (name === undefined) return { now, cluster: undefined };
  const records = disks.map((disk) => recordOf(disk, name)).filter((record) => typeof record === "object");
  const alive = cluster && { incarnation: cluster.incarnation, at: now };
  const sightings = [alive, run.done?.seen, run.prior?.memory?.seen, ...records];
  const latest = sightings.reduce((a, b) => (b && b.at > (a?.at ?? -Infinity) ? b : a), undefined);
  return {
    now,
    cluster: { name, status: cluster?.status, latest: latest && { incarnation: latest.incarnation, at: latest.at } },
  };
}

async function clusterVolumes(
  { args, goal, wait }: GuardRun,
  { ebs }: Connection,
  cluster: Cluster | undefined,
  matching: readonly Disk[] | undefined,
): Promise<ClusterVolumes | undefined> {
  if (!ebs || !cluster || !hasEndpoint(cluster) || args.action === "report") return undefined;
  const { name: clusterName, incarnation } = cluster;
  const selectsAll = !args.names && !args.tags && !args.zones;
  const tagged = (selectsAll && matching) || (await ebs.list({ clusterName }));
  const list = (): Promise<PersistentVolume[]> => eksClient(ebs.aws, cluster).list("/api/v1/persistentvolumes");
  const persistentVolumes = goal === "absent" ? await wait.retry("reading PersistentVolumes", list) : undefined;
  return { clusterName, incarnation, tagged, persistentVolumes };
}

/** EBS records no detach, so only a mark on the snapshot can tell a later run that the volume was used after it. */
async function outdatedSnapshots(
  { args, done }: GuardRun,
  { ebs }: Connection,
  inUse: readonly string[],
): Promise<Snapshot[]> {
  if (!ebs || args.action !== "delete" || !args.snapshot) return [];
  try {
    return (await ebs.reusableSnapshots(inUse)).filter(({ id }) => !done?.marked.includes(id));
  } catch (error) {
    // Credentials that cannot list snapshots can neither take nor reuse one, and a preview's need not be able to.
    if (error instanceof DeniedError) return [];
    throw error;
  }
}
