import type { Aws } from "../../../aws/connection";
import type { Cluster } from "../../../aws/eks";
import { eksClient } from "../../../cluster/endpoint";
import { SECOND } from "../../../core/duration";
import { Obstacle, UserError } from "../../../core/errors";
import { AccessObstacle } from "../../../kubernetes/errors";
import type { MappingRun } from "../schema";
import { mergeRequest, type Purpose } from "./plan";
import { mergeSafely } from "./safety";
import type { Snapshot } from "./snapshot";
import { AwsAuthStore } from "./store";

/** Half of what a diff may take, so that a runner with no route still gets to compare its access entries. */
const GLANCE_LIMIT = 5 * SECOND;

export interface Glance {
  /** Unset if it was not read. */
  readonly awsAuth?: Snapshot;
  /** The cluster answered that the caller may not read it. */
  readonly shutOut?: boolean;
}

export function storeOf(aws: Aws, cluster: Cluster): AwsAuthStore {
  const { clock } = aws.run.runtime;
  return aws.shared(
    ["aws-auth", cluster.name, cluster.endpoint, cluster.certificateAuthority],
    () => new AwsAuthStore(eksClient(aws, cluster), clock),
  );
}

/** One attempt at reading aws-auth, for a run that can do without it. */
export async function glanceAtAwsAuth(aws: Aws, cluster: Cluster): Promise<Glance> {
  try {
    const read = (): Promise<Snapshot> => storeOf(aws, cluster).read(aws.maxAgeMs);
    const awsAuth = await aws.run.runtime.clock.within(GLANCE_LIMIT, "reading aws-auth", read);
    // Parsed here, because a damaged ledger must not stop such a run either.
    void awsAuth.ledger;
    return { awsAuth };
  } catch (error) {
    if (error instanceof Obstacle || error instanceof UserError) return { shutOut: error instanceof AccessObstacle };
    throw error;
  }
}

/** One attempt. `accessEntries` are the principals that do not depend on aws-auth. */
export async function writeAwsAuth(
  aws: Aws,
  run: MappingRun,
  cluster: Cluster,
  purpose: Purpose,
  accessEntries: readonly string[],
): Promise<void> {
  const store = storeOf(aws, cluster);
  const request = mergeRequest(run, purpose);
  const guards = { ...run.args, aws, client: store.client, accessEntries };
  await store.update({
    async merge(current) {
      const { next, warnings } = await mergeSafely(current, request, guards);
      // Before the write: if its reply is lost, the next attempt finds nothing to do and nothing to say.
      for (const warning of warnings) run.warn(warning);
      return next;
    },
    beforeWrite: () => run.beforeWrite(),
  });
}
