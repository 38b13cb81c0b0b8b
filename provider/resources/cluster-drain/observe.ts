import { Aws } from "../../aws/connection";
import { describeCluster } from "../../aws/eks";
import { ClusterAccess } from "../../cluster/access";
import { SECOND } from "../../core/duration";
import { DeniedError, Obstacle } from "../../core/errors";
import { digest } from "../../core/values";
import { nodesOf, readEvictions } from "./evictions";
import { readHoldings, readProtected } from "./holdings";
import { DRAINED_KINDS, settingsFor } from "./kinds";
import { ClusterApi, kindsOf, listAll } from "./objects";
import { hasBalancerFinalizer } from "./relations";
import type { ClusterContents, ClusterFacts, DrainRun, Live } from "./state";
import { verdicts } from "./verdict";

const PHASE = "listing what the controllers hold";

export async function observe(run: DrainRun, confirmed: boolean): Promise<Live> {
  const access = await ClusterAccess.open(run);
  if (run.goal === "present") {
    const seen = await access.look(PHASE, async () => true);
    if ("gone" in seen) return { confirmed, ...seen };
    return { confirmed, gone: false, contents: await readContents(new ClusterApi(access, PHASE), run, confirmed) };
  }

  // An unconfirmed destroy needs the cluster too: without its keep labels, the network guard would delete what they keep.
  const api = new ClusterApi(access, PHASE);
  if (!(await api.exists())) return { confirmed, gone: true };
  return { confirmed, gone: false, contents: await readContents(api, run, confirmed) };
}

export function readCluster(api: ClusterApi, run: DrainRun): Promise<ClusterFacts> {
  const { clusterName } = run.args;
  return api.call(async ({ endpoint }) => {
    if (!clusterName) return { incarnation: digest(endpoint.server.href), deletionProtection: false };
    const aws = await Aws.connect(run);
    const cluster = await describeCluster(aws, clusterName, Math.max(aws.maxAgeMs, SECOND));
    if (!cluster) throw new Obstacle("the cluster has just been deleted");
    return { incarnation: cluster.incarnation, deletionProtection: cluster.deletionProtection === true };
  });
}

async function readContents(api: ClusterApi, run: DrainRun, confirmed: boolean): Promise<ClusterContents> {
  const { exclude, forceEviction } = run.args;
  const cluster = await readCluster(api, run);
  const objects = await listAll(api, DRAINED_KINDS);
  const listed = { ...cluster, objects, settings: [], holdings: new Map(), protectedIds: [], evictions: [] };
  if (run.goal === "present") return listed;

  const settings = await listAll(api, settingsFor(kindsOf(objects.filter(hasBalancerFinalizer))));
  try {
    const basis = { objects, settings, holdings: await readHoldings(run, objects) };
    const { remove } = verdicts(basis, exclude);
    const protectedIds = confirmed ? await readProtected(run, remove, basis.holdings) : [];
    const evictions = await readEvictions(api, forceEviction ? nodesOf(remove) : [], forceEviction);
    return { ...cluster, ...basis, protectedIds, evictions };
  } catch (error) {
    if (error instanceof DeniedError) return { ...listed, settings, denied: error.message };
    throw error;
  }
}
