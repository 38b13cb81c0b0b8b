import type { Aws } from "../../aws/connection";
import type { Cluster } from "../../aws/eks";
import { hasEndpoint, holdsNothing, notReady } from "../../cluster/status";
import { SECOND } from "../../core/duration";
import { Obstacle } from "../../core/errors";
import { writeAwsAuth } from "./config-map/io";
import type { Purpose } from "./config-map/plan";
import { untilDone } from "./observe";
import type { Backend, MappingRun } from "./schema";

/** Nobody can log in as another principal to see whether its access works, so a move allows this long. */
const TAKES_EFFECT: Readonly<Record<Backend, number>> = { accessEntries: 15 * SECOND, configMap: 5 * SECOND };

export function letTakeEffect(run: MappingRun, backend: Backend, changedAt: number): Promise<void> {
  const { clock } = run.runtime;
  const effectiveAt = Math.min(changedAt, clock.now()) + TAKES_EFFECT[backend];
  return run.wait.until<void>("moving access", async () =>
    clock.now() >= effectiveAt ? { done: undefined } : { working: "letting the new access take effect" },
  );
}

/** Waits for the cluster and runs `step`, unless it is gone, going or new, and so has nothing to clean up. */
export function unlessGone<T>(
  aws: Aws,
  run: MappingRun,
  step: (cluster: Cluster) => Promise<T>,
): Promise<T | undefined> {
  return untilDone<T | undefined>(aws, run, "releasing access", async (cluster) => {
    if (!cluster || holdsNothing(cluster)) return { done: undefined };
    return hasEndpoint(cluster) ? { done: await step(cluster) } : notReady(cluster);
  });
}

/** Takes this resource's entries out of aws-auth. Unless it is `required`, one failed attempt is only a warning. */
export async function releaseAwsAuth(
  aws: Aws,
  run: MappingRun,
  { purpose, required, accessEntries }: { purpose: Purpose; required: boolean; accessEntries: readonly string[] },
): Promise<void> {
  await unlessGone(aws, run, async (cluster) => {
    // The switch to API mode is one-way, so what is left in aws-auth never counts again.
    if (cluster.authenticationMode === "API") return;
    await writeAwsAuth(aws, run, cluster, purpose, accessEntries).catch((error: unknown) => {
      if (required || !(error instanceof Obstacle)) throw error;
      run.warn(`This resource's entries are still in aws-auth, which could not be written: ${error.message}`);
    });
  });
}
