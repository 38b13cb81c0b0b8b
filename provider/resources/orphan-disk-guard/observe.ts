import { Aws } from "../../aws/connection";
import { type Cluster, describeCluster } from "../../aws/eks";
import { eksClient } from "../../cluster/endpoint";
import { hasEndpoint } from "../../cluster/status";
import { parseDuration, SECOND } from "../../core/duration";
import { sweepsOn } from "../../guard/schema";
import { Ebs } from "./clouds/ebs";
import { Gce } from "./clouds/gce";
import type { Disk, DiskCloud } from "./disk";
import { type GuardRun, hasActed, type Live } from "./live";
import { type ClusterVolumes, clusterFacts, type PersistentVolume, recordOf } from "./reclaim";
import { exclusionProblems, matches } from "./verdict";

const LONGEST_SECOND_LOOK = 30 * SECOND;

export async function connect(run: GuardRun): Promise<DiskCloud> {
  return run.args.cloud === "aws" ? new Ebs(await Aws.connect(run)) : new Gce(run, run.args.project ?? "");
}

export async function observe(run: GuardRun): Promise<Live> {
  const { args, goal } = run;
  const cloud = await connect(run);
  const disks = sweepsOn(goal, args) ? (await cloud.list(args)).filter((disk) => matches(disk, args)) : undefined;
  const resembles = disks && !hasActed(run) && exclusionProblems(args, goal, disks, disks).refusals.length > 0;
  const listing = {
    disks,
    listedAt: run.runtime.clock.now(),
    secondLookMs: cloud.recordsDetach ? 0 : Math.min(parseDuration(args.minAge), LONGEST_SECOND_LOOK),
    all: resembles ? await cloud.list({}) : undefined,
  };
  if (!(cloud instanceof Ebs)) return { ...listing, now: cloud.now(), cluster: undefined, outdated: [] };

  const name = args.clusterName;
  const cluster = name === undefined ? undefined : await describeCluster(cloud.aws, name);
  const now = cloud.now();
  // The incarnation that an earlier listing showed may have come from the tags of disks that are now deleted.
  const seen = [
    run.prior?.memory?.seen,
    ...run.finished.map(({ operation }) => (operation.kind === "delete" ? operation.cluster?.latest : undefined)),
    ...(disks ?? []).map((disk) => name && recordOf(disk, name)).filter((record) => typeof record === "object"),
  ];
  const attached = (disks ?? []).filter(({ attachedTo }) => attachedTo.length > 0).map(({ id }) => id);
  return {
    ...listing,
    now,
    region: { present: cloud.aws.region, pinned: run.pinned?.region },
    cluster: name === undefined ? undefined : clusterFacts(name, cluster, now, seen),
    volumes: cluster && !hasActed(run) ? await clusterVolumes(run, cloud, cluster, disks) : undefined,
    outdated: args.action === "delete" && args.snapshot ? await cloud.reusableSnapshots(attached) : [],
  };
}

async function clusterVolumes(
  { args, goal, wait }: GuardRun,
  ebs: Ebs,
  cluster: Cluster,
  matching: readonly Disk[] | undefined,
): Promise<ClusterVolumes | undefined> {
  if (!hasEndpoint(cluster) || args.action === "report") return undefined;
  const { name: clusterName, incarnation } = cluster;
  const selectsAll = !args.names && !args.tags && !args.zones;
  const tagged = (selectsAll && matching) || (await ebs.list({ clusterName }));
  const list = (): Promise<PersistentVolume[]> => eksClient(ebs.aws, cluster).list("/api/v1/persistentvolumes");
  const persistentVolumes = goal === "absent" ? await wait.retry("reading PersistentVolumes", list) : undefined;
  return { clusterName, incarnation, tagged, persistentVolumes };
}
