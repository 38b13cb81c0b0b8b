import type { Aws } from "../aws/connection";
import { type Cluster, describeCluster } from "../aws/eks";
import { SECOND } from "../core/duration";
import { Obstacle } from "../core/errors";
import type { Poll } from "../core/wait";
import { readinessProber } from "../kubernetes/probe";
import { ProbeBudget } from "../kubernetes/probe-budget";
import { type Prober, StabilityWatch } from "../kubernetes/stability";
import { eksEndpoint } from "./endpoint";
import { hasEndpoint, notReady, viable } from "./status";
import type { UpdateLog } from "./updates";

/** How often the probes' verdict is reported. */
const LOOK = SECOND;
/** How often EKS is asked again while the endpoint is being probed. A crowd of gates asks less often. */
const RECHECK = 5 * SECOND;

export interface Readiness {
  readonly clusterName: string;
  readonly version: string | undefined;
  readonly stableForMs: number;
  readonly checkEndpoint: boolean;
  readonly updates: UpdateLog;
  /** The endpoint must also report the version that EKS does, since old API servers linger after an upgrade. */
  readonly checkVersion?: boolean;
}

/** Waits until EKS says ACTIVE, with no update running, both before and after the endpoint has been stable. */
export async function waitUntilReady(aws: Aws, wanted: Readiness): Promise<Cluster> {
  const { wait, signal, runtime } = aws.run;
  // Like the clock, it comes from the runtime, so that a simulation can do without sockets.
  const makeProber = runtime.shared(["prober"], () => readinessProber);
  const budget = runtime.shared(["probe-budget"], () => new ProbeBudget());
  const proberOf = (cluster: Cluster): Prober =>
    makeProber(eksEndpoint(aws, cluster), runtime.clock, wanted.checkVersion ? cluster.version : undefined);
  let probing: { readonly cluster: Cluster; readonly watch: StabilityWatch } | undefined;
  let askedAt = -Infinity;
  const stopProbing = (): void => {
    probing?.watch.stop();
    probing = undefined;
  };

  const askEks = async (): Promise<Poll<Cluster> | undefined> => {
    const found = await describeCluster(aws, wanted.clusterName);
    if (found?.status !== "ACTIVE" || (probing && !sameEndpoint(found, probing.cluster))) stopProbing();
    const cluster = viable(found, aws);
    if (cluster.status !== "ACTIVE" || !hasEndpoint(cluster)) return notReady(cluster);
    const update = await wanted.updates.noticeRunning();
    askedAt = runtime.clock.now();
    if (update) {
      stopProbing();
      return { working: update };
    }
    if (wanted.version !== undefined && cluster.version !== wanted.version) {
      throw new Obstacle(`EKS says ACTIVE at version ${cluster.version}, not ${wanted.version}`, {
        advice: 'No update is running. Start the upgrade, or correct "version".',
      });
    }
    if (!wanted.checkEndpoint || probing?.watch.isStable()) return { done: cluster };
    probing ??= {
      cluster,
      watch: new StabilityWatch(proberOf(cluster), wanted.stableForMs, runtime.clock, budget),
    };
    return undefined;
  };

  try {
    return await wait.until("waiting for the cluster", async () => {
      await probing?.watch.settle(LOOK, signal);
      const stale = runtime.clock.now() - askedAt >= RECHECK * budget.slowdown();
      const due = !probing || probing.watch.isStable() || stale;
      return (due ? await askEks() : undefined) ?? { waiting: probing?.watch.status() ?? "", paced: true };
    });
  } finally {
    stopProbing();
  }
}

function sameEndpoint(a: Cluster, b: Cluster): boolean {
  return (["incarnation", "version", "endpoint", "certificateAuthority"] as const).every((key) => a[key] === b[key]);
}
