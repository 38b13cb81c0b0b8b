import { Aws } from "../../aws/connection";
import { type Cluster, describeCluster, listAccessEntries } from "../../aws/eks";
import { excusingUpdates } from "../../cluster/access";
import { eksClient } from "../../cluster/endpoint";
import { hasEndpoint } from "../../cluster/status";
import { SECOND } from "../../core/duration";
import { DeniedError } from "../../core/errors";
import type { Run } from "../../core/resource";
import type { Poll } from "../../core/wait";
import { AwsAuthStore } from "./config-map/store";
import type { Live } from "./plan";
import type { Args } from "./schema";

/** Mappings that wait side by side share answers this old. A write always starts from a new read of the map. */
const SHARED_MAX_AGE = SECOND;

export function storeOf(aws: Aws, cluster: Cluster): AwsAuthStore {
  const { clock } = aws.run.runtime;
  return aws.shared(
    ["aws-auth", cluster.name, cluster.endpoint, cluster.certificateAuthority],
    () => new AwsAuthStore(eksClient(aws, cluster), clock),
  );
}

export async function observe(run: Run<Args>): Promise<Live> {
  return untilLive(await Aws.connect(run), run, "reading aws-auth", async (live) => ({ done: live }));
}

/** Repeats `step` on the live state. The cluster is described each time: its endpoint may have been replaced. */
export function untilLive<T>(
  aws: Aws,
  run: Run<Args>,
  phase: string,
  step: (live: Live) => Promise<Poll<T>>,
): Promise<T> {
  const maxAgeMs = Math.max(aws.maxAgeMs, SHARED_MAX_AGE);
  return run.wait.until(phase, async () => {
    const cluster = await describeCluster(aws, run.args.clusterName, maxAgeMs);
    return excusingUpdates(cluster, async () => step(await liveOf(aws, cluster, maxAgeMs)));
  });
}

async function liveOf(aws: Aws, cluster: Cluster | undefined, maxAgeMs: number): Promise<Live> {
  const live: Live = { callerArn: aws.callerArn, cluster, awsAuth: undefined, accessEntries: [] };
  if (!cluster || !hasEndpoint(cluster) || cluster.authenticationMode === "API") return live;
  const awsAuth = await storeOf(aws, cluster).read(maxAgeMs);
  if (cluster.authenticationMode === "CONFIG_MAP") return { ...live, awsAuth };
  const accessEntries = await listAccessEntries(aws, cluster.name, maxAgeMs).catch((error: unknown) => {
    // Without the list a warning is lost, and the lock-out check is stricter than it need be.
    if (error instanceof DeniedError) return [];
    throw error;
  });
  return { ...live, awsAuth, accessEntries };
}
