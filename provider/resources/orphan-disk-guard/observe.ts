import { type Cluster, describeCluster } from "../../aws/eks";
import { eksClient } from "../../cluster/endpoint";
import { hasEndpoint } from "../../cluster/status";
import { SECOND } from "../../core/duration";
import { DeniedError } from "../../core/errors";
import { CLOUDS, type Connection } from "./clouds";
import type { ClusterVolumes, PersistentVolume } from "./cluster-volumes";
import type { Disk, Snapshot } from "./disk";
import type { GuardRun, Live } from "./live";
import { recordOf } from "./reclaim";
import { sweepsOn } from "./schema";
import { matches } from "./selector";
import { type Facts, judgeExclusions } from "./verdict";

/** Disks that are deleted in parallel share one DescribeCluster reply. No cluster is created and used this quickly. */
const CLUSTER_MAX_AGE = 2 * SECOND;

export async function observe(run: GuardRun): Promise<Live> {
  const { args, goal, done } = run;
  const connection = await CLOUDS[args.cloud].connect(run);
  const swept = done?.swept;
  // After a failed sweep the cloud may be unreachable. Reading again would stall and hide the sweep's failures.
  const failed = swept !== undefined && swept.failures.length > 0;
  // `requireFree` needs a second listing, because a name can be taken or freed while the sweep waits.
  const lists = swept ? args.requireFree && swept.attempted > 0 && !failed : sweepsOn(goal, args);
  const disks = lists ? (await connection.cloud.list(args)).filter((disk) => matches(disk, args)) : undefined;
  const listedAt = run.runtime.clock.now();
  // The guard may have just waited for the cluster's deletion, so it must not use a cached reply.
  const cluster = failed ? undefined : await findCluster(run, connection, undefined);
  const attached = (disks ?? []).filter(({ attachedTo }) => attachedTo.length > 0).map(({ id }) => id);
  return {
    ...factsOf(run, connection, cluster, disks ?? []),
    disks,
    unselected:
      disks && !swept && judgeExclusions(args, disks, disks).refusals.length > 0
        ? await connection.cloud.list({})
        : undefined,
    listedAt,
    region: connection.ebs && { present: connection.ebs.aws.region, pinned: run.pinned?.region },
    volumes: swept ? undefined : await clusterVolumes(run, connection, cluster, disks),
    outdated: await outdatedSnapshots(run, connection, swept?.keptOnRecheck ?? attached),
  };
}

/** The present time and state of the cluster, for checking one of `disks` again. */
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
  const incarnations = [alive, run.done?.seen, run.prior?.memory?.seen, ...records];
  const latest = incarnations.reduce((a, b) => (b && b.at > (a?.at ?? -Infinity) ? b : a), undefined);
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

/** EBS records no detach time, so only a tag on the snapshot can tell a later run that the volume was used since. */
async function outdatedSnapshots(
  { args, done }: GuardRun,
  { ebs }: Connection,
  inUse: readonly string[],
): Promise<Snapshot[]> {
  if (!ebs || args.action !== "delete" || !args.snapshot) return [];
  try {
    return (await ebs.reusableSnapshots(inUse)).filter(({ id }) => !done?.marked.includes(id));
  } catch (error) {
    // Credentials that cannot list snapshots cannot reuse one either, and a preview's may lack the permission.
    if (error instanceof DeniedError) return [];
    throw error;
  }
}
