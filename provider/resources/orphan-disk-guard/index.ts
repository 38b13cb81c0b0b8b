import { Aws } from "../../aws/connection";
import { type Cluster, describeCluster } from "../../aws/eks";
import { hasEndpoint } from "../../cluster/status";
import { SECOND } from "../../core/duration";
import { fromLegacy, type Run } from "../../core/legacy";
import { Ebs } from "./clouds/ebs";
import { canMatchGceName, Gce } from "./clouds/gce";
import type { Disk, DiskCloud } from "./disk";
import { markVolumes } from "./mark";
import { type Live, type Memory, plan, type Sweep } from "./plan";
import { recordOf } from "./reclaim";
import type { Scene } from "./removal";
import { type Args, args, type Outputs, outputs } from "./schema";
import { matches, selectorRules } from "./selector";
import { sweep } from "./sweep";
import type { Facts } from "./verdict";

type GuardRun = Run<Args, Outputs, Memory>;

/** Disks that are deleted side by side share a look at the cluster. No cluster is made and used this quickly. */
const CLUSTER_MAX_AGE = 2 * SECOND;

export const orphanDiskGuard = fromLegacy<Args, Outputs, Memory, Live, Sweep>({
  kind: "OrphanDiskGuard",
  description: "Finds leftover EBS volumes or GCE disks, and reports them, fails, or snapshots and deletes them.",
  args,
  rules: selectorRules,
  outputs,
  replaceOn: [],
  afterFailure: "Any disk that was deleted is named above; running again resumes.",
  subject: ({ cloud, project }) => (cloud === "gcp" ? `Disks of project "${project}"` : "EBS volumes"),
  usesAws: ({ cloud }) => cloud !== "gcp",
  runsUnobserved: ({ action, sweepOn }) => action !== "report" && sweepOn.includes("up"),

  async observe(run) {
    const { cloud, aws } = await connect(run);
    if (run.args.sweepOn.includes("up")) return survey(run, cloud, aws);
    return { disks: [], ...(await factsOf(run, aws, [])) };
  },

  plan,

  async apply(run, planned, live) {
    const { cloud, aws } = await connect(run);
    const outputs = await sweep(sceneOf(run, cloud, aws, live), planned);
    return { outputs, memory: { seen: live.cluster?.latest, sweptAt: run.runtime.clock.now() } };
  },

  async destroy(run) {
    const { clusterName, action, sweepOn } = run.args;
    const { cloud, aws } = await connect(run);
    if (aws && clusterName && action !== "report") {
      const cluster = await settledCluster(aws, clusterName);
      if (cluster && hasEndpoint(cluster)) await markVolumes(aws, new Ebs(aws), cluster);
    }
    if (aws && clusterName && action === "report" && (await describeCluster(aws, clusterName))) {
      run.warn('A "report" guard never writes, so no reclaim policy was recorded for the guard that sweeps.');
    }
    if (!sweepOn.includes("destroy")) return;
    const live = await survey(run, cloud, aws);
    await sweep(sceneOf(run, cloud, aws, live), plan(live, run));
  },
});

async function connect(run: GuardRun): Promise<{ cloud: DiskCloud; aws?: Aws }> {
  if (run.args.cloud === "gcp") return { cloud: new Gce(run, run.args.project ?? "") };
  const aws = await Aws.connect(run);
  return { cloud: new Ebs(aws), aws };
}

function sceneOf(run: GuardRun, cloud: DiskCloud, aws: Aws | undefined, { now, disks }: Live): Scene {
  return { run, cloud, listedAt: now, sweptAt: run.prior?.memory?.sweptAt, facts: () => factsOf(run, aws, disks) };
}

async function survey(run: GuardRun, cloud: DiskCloud, aws: Aws | undefined): Promise<Live> {
  const impossible = aws ? [] : (run.args.names ?? []).filter((name) => !canMatchGceName(name));
  for (const name of impossible) {
    run.warn(`${JSON.stringify(name)} matches no disk: a GCE name has only lower-case letters, digits and hyphens.`);
  }
  const disks = (await cloud.list(run.args)).filter((disk) => matches(disk, run.args));
  return { disks, ...(await factsOf(run, aws, disks)) };
}

async function factsOf(run: GuardRun, aws: Aws | undefined, disks: readonly Disk[]): Promise<Facts> {
  const name = run.args.clusterName;
  const cluster = aws && name ? await describeCluster(aws, name, CLUSTER_MAX_AGE) : undefined;
  const now = run.runtime.clock.now();
  if (name === undefined) return { now, cluster: undefined };
  const records = disks.map((disk) => recordOf(disk, name)).filter((record) => typeof record === "object");
  const sightings = [cluster && { incarnation: cluster.incarnation, at: now }, run.prior?.memory?.seen, ...records];
  const latest = sightings.reduce((a, b) => (b && b.at > (a?.at ?? -Infinity) ? b : a), undefined);
  return {
    now,
    cluster: { name, status: cluster?.status, latest: latest && { incarnation: latest.incarnation, at: latest.at } },
  };
}

/** A cluster that is being deleted can no longer be asked, and is not yet gone. */
function settledCluster(aws: Aws, name: string): Promise<Cluster | undefined> {
  return aws.run.wait.until("waiting for the cluster to go", async () => {
    const cluster = await describeCluster(aws, name);
    return cluster?.status === "DELETING" ? { working: "EKS says DELETING" } : { done: cluster };
  });
}
