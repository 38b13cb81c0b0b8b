import { Aws } from "../../aws/connection";
import { type Cluster, describeCluster, listAccessEntries } from "../../aws/eks";
import { eksEndpoint } from "../../cluster/endpoint";
import { hasEndpoint } from "../../cluster/status";
import { SECOND } from "../../core/duration";
import { DeniedError } from "../../core/errors";
import type { Run } from "../../core/resource";
import { KubeClient } from "../../kubernetes/client";
import { AwsAuthStore } from "./config-map/store";
import type { Live } from "./plan";
import type { Args } from "./schema";

/** Mappings that wait side by side share answers this old. A write always starts from a new read of the map. */
const SHARED_MAX_AGE = SECOND;

export function storeOf(aws: Aws, cluster: Cluster): AwsAuthStore {
  const { clock } = aws.run.runtime;
  return aws.shared(
    ["aws-auth", cluster.name, cluster.endpoint, cluster.certificateAuthority],
    () => new AwsAuthStore(new KubeClient(eksEndpoint(aws, cluster), clock), clock),
  );
}

export async function observe(run: Run<Args>): Promise<Live> {
  const aws = await Aws.connect(run);
  // The cluster is described again on each try, because the endpoint may be dark for having been replaced.
  return run.wait.retry("reading aws-auth", () => observeOnce(aws, run));
}

export async function observeOnce(aws: Aws, run: Run<Args>): Promise<Live> {
  const { clusterName } = run.args;
  const maxAgeMs = Math.max(aws.maxAgeMs, SHARED_MAX_AGE);
  const cluster = await describeCluster(aws, clusterName, maxAgeMs);
  const live: Live = { callerArn: aws.callerArn, cluster, awsAuth: undefined, accessEntries: [] };
  if (!cluster || !hasEndpoint(cluster) || cluster.authenticationMode === "API") return live;
  const awsAuth = await storeOf(aws, cluster).read(maxAgeMs);
  if (cluster.authenticationMode === "CONFIG_MAP") return { ...live, awsAuth };
  const accessEntries = await listAccessEntries(aws, clusterName, maxAgeMs).catch((error: unknown) => {
    // Without the list a warning is lost, and the lock-out check is stricter than it need be.
    if (error instanceof DeniedError) return [];
    throw error;
  });
  return { ...live, awsAuth, accessEntries };
}
