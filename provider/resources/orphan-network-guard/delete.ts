import type { Aws, LastCheck } from "../../aws/connection";
import { deleteLaunchTemplate, terminateInstance } from "../../aws/ec2-instances";
import { deleteGroup, deleteInterface, revokeRule } from "../../aws/ec2-network";
import { describeCluster } from "../../aws/eks";
import { deleteBalancer, deleteTargetGroup } from "../../aws/elb";
import { AwsError, isNotFound } from "../../aws/errors";
import { SECOND } from "../../core/duration";
import { DeniedError, Obstacle } from "../../core/errors";
import { KEEP_TAG } from "../../core/keep";
import type { Item } from "./inventory";
import type { Done, GuardRun } from "./live";
import { formatItem, formatItems, summaryOf } from "./summary";

/** The deletes of a wave share one DescribeCluster reply. No cluster is created and used this quickly. */
const CLUSTER_MAX_AGE = 2 * SECOND;
const IN_USE = /^(DependencyViolation|ResourceInUse|InvalidNetworkInterface\.InUse)/;
const IN_USE_ADVICE =
  "AWS may take minutes to release what a deleted resource used. If this lasts, remove what uses it, " +
  `such as an endpoint service on a load balancer or a group's association with another VPC, or tag it ${KEEP_TAG}.`;

/**
 * Sends one delete for each item, and retries none. An item that AWS is not ready to delete comes back in the next
 * plan, if it is still a leftover then. One item's failure neither stops nor hides the others.
 */
export async function deleteAll(
  run: GuardRun,
  aws: Aws,
  items: readonly Item[],
  before: Done,
  clusterWasGone: boolean,
): Promise<Done> {
  const { clusterName } = run.args;
  const [sent, accepted, failures] = [new Map(before.sent), new Set(before.accepted), new Map(before.failures)];
  const obstacles: Obstacle[] = [];

  const attempt = async (item: Item): Promise<void> => {
    let checked = false;
    // Rate limits can stretch a wave over minutes, so each delete first checks that the cluster is still gone.
    const lastCheck = async (): Promise<void> => {
      if (clusterWasGone && (await describeCluster(aws, clusterName, CLUSTER_MAX_AGE))) {
        throw new Obstacle(`a cluster named ${clusterName} has been created`);
      }
      checked = true;
      sent.set(item.id, summaryOf(item));
    };
    try {
      if (item.type === "network-interface" && !item.detached)
        throw new Obstacle(`${formatItem(item)} is still attached`);
      await sendDelete(aws, item, lastCheck);
      accepted.add(item.id);
    } catch (error) {
      if (error instanceof Obstacle) obstacles.push(error);
      else if (!checked || !(error instanceof AwsError || error instanceof DeniedError)) throw error;
      else if (isNotFound(error)) accepted.add(item.id);
      else if (isInUse(error))
        obstacles.push(new Obstacle(`${formatItem(item)}: ${error.message}`, { advice: IN_USE_ADVICE }));
      else failures.set(item.id, error.message);
    }
  };
  const pending = items.filter(({ id }) => !accepted.has(id));
  const results = await Promise.allSettled(pending.map(attempt));
  // A destroy has no outputs, and this run may not reach its end, so each wave says what it did.
  const deleted = pending.filter(({ id }) => accepted.has(id));
  if (deleted.length > 0) run.note(`Deleted:\n${formatItems(deleted, Infinity)}`);
  for (const result of results) if (result.status === "rejected") throw result.reason;

  // Core discards the result of a round that throws, so a round throws only if it has nothing to record.
  const advanced = deleted.length > 0 || sent.size > before.sent.size || failures.size > before.failures.size;
  if (advanced) return { ...before, sent, accepted, failures };
  throw (
    obstacles[0] ??
    new Obstacle(`AWS has agreed to delete ${items.slice(0, 3).map(formatItem).join(", ")}, but still lists it`)
  );
}

/** EC2 also reports an attached interface as an invalid parameter. */
function isInUse(error: Error): boolean {
  return error instanceof AwsError && (IN_USE.test(error.code) || /currently in use/.test(error.reason));
}

function sendDelete(aws: Aws, item: Item, lastCheck: LastCheck): Promise<unknown> {
  switch (item.type) {
    case "instance":
      return terminateInstance(aws, item, lastCheck);
    case "load-balancer":
      return deleteBalancer(aws, item, lastCheck);
    case "target-group":
      return deleteTargetGroup(aws, item, lastCheck);
    case "network-interface":
      return deleteInterface(aws, item, lastCheck);
    case "security-group-rule":
      return revokeRule(aws, item, lastCheck);
    case "security-group":
      return deleteGroup(aws, item, lastCheck);
    case "launch-template":
      return deleteLaunchTemplate(aws, item, lastCheck);
  }
}
