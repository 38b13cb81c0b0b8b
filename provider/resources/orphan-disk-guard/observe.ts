import type { V1PersistentVolume } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { Aws } from "../../aws/connection";
import { type Cluster, describeCluster } from "../../aws/eks";
import { eksClient } from "../../cluster/endpoint";
import { hasEndpoint } from "../../cluster/status";
import { noLongerThan } from "../../core/clock";
import { parseDuration, SECOND } from "../../core/duration";
import { DeniedError, Obstacle } from "../../core/errors";
import { sweepsOn } from "../../guard/schema";
import { Ebs } from "./clouds/ebs";
import { Gce } from "./clouds/gce";
import type { DiskCloud } from "./disk";
import { type GuardRun, hasActed, type Live } from "./live";
import { clusterFacts, isLeftByPredecessor, recordOf, volumeIdOf } from "./reclaim";
import { exclusionProblems, matches } from "./verdict";

const LONGEST_SECOND_LOOK = 30 * SECOND;
/** Two attempts of this length still fit in the time that a preview waits for an answer. */
const LONGEST_READ = 4 * SECOND;
const READING = "reading PersistentVolumes";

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
    ...run.finished.map(({ operation }) => (operation.kind === "delete" ? operation.cluster?.latestGone : undefined)),
    ...(disks ?? []).map((disk) => name && recordOf(disk, name)).filter((record) => typeof record === "object"),
  ];
  const attached = (disks ?? []).filter(({ attachedTo }) => attachedTo.length > 0).map(({ id }) => id);
  const facts = name === undefined ? undefined : clusterFacts(name, cluster, now, seen);
  const records = cluster && hasEndpoint(cluster) && args.action !== "report" && !hasActed(run);
  const selectsAll = !args.names && !args.tags && !args.zones;
  const tagged = records ? (selectsAll && disks) || (await cloud.list({ clusterName: cluster.name })) : undefined;
  const inherited = facts && (tagged ?? disks)?.some((disk) => isLeftByPredecessor(disk, facts, now));
  const bound = cluster && inherited ? await boundVolumes(cloud, cluster) : undefined;
  const persistentVolumes =
    cluster && tagged && goal === "absent"
      ? await run.wait.retry(READING, () => listPersistentVolumes(cloud, cluster))
      : undefined;
  return {
    ...listing,
    now,
    region: { present: cloud.aws.region, pinned: run.pinned?.region },
    cluster: facts && { ...facts, bound },
    volumes: cluster &&
      tagged && { clusterName: cluster.name, incarnation: cluster.incarnation, persistentVolumes, tagged, bound },
    outdated: args.action === "delete" && args.snapshot ? await cloud.reusableSnapshots(attached) : [],
  };
}

function listPersistentVolumes(ebs: Ebs, cluster: Cluster): Promise<V1PersistentVolume[]> {
  return eksClient(ebs.aws, cluster).list("/api/v1/persistentvolumes");
}

/** Unset if the cluster cannot be read. A guard that sweeps needs no access to it, so that only keeps the volumes. */
export async function boundVolumes(ebs: Ebs, cluster: Cluster): Promise<Set<string> | undefined> {
  if (!hasEndpoint(cluster)) return undefined;
  const { wait, runtime } = ebs.aws.run;
  const giveUpAt = runtime.clock.now() + LONGEST_READ;
  const read = async (): Promise<Set<string> | undefined> => {
    try {
      const all = await noLongerThan(runtime.clock, LONGEST_READ, () => listPersistentVolumes(ebs, cluster));
      return new Set(all.flatMap((each) => volumeIdOf(each) ?? []));
    } catch (error) {
      const isFinal = error instanceof DeniedError || (error instanceof Obstacle && runtime.clock.now() >= giveUpAt);
      if (isFinal) return undefined;
      throw error;
    }
  };
  return wait.retry(READING, read);
}
