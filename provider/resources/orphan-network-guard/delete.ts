import type { Aws, LastCheck } from "../../aws/connection";
import { deleteLaunchTemplate, terminateInstance } from "../../aws/ec2-instances";
import {
  checkMayRemove,
  deleteGroup,
  deleteInterface,
  readEc2Tags,
  revokeRule,
  type SecurityGroup,
  type SecurityGroupRule,
} from "../../aws/ec2-network";
import { describeCluster } from "../../aws/eks";
import { deleteBalancer, deleteTargetGroup, tagsOfExisting } from "../../aws/elb";
import { AwsError, isNotFound } from "../../aws/errors";
import { SECOND } from "../../core/duration";
import { DeniedError, Obstacle } from "../../core/errors";
import { KEEP_TAG } from "../../core/keep";
import type { Facts } from "./facts";
import type { Item, Keepable } from "./inventory";
import { whyUserKeeps } from "./keep-reasons";
import type { Done, GuardRun } from "./live";
import { formatItem, formatItems, summaryOf } from "./summary";
import { keepersOf } from "./verdict";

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
  facts: Facts,
): Promise<Done> {
  const { clusterName, exclude } = run.args;
  const [sent, accepted, failures] = [new Map(before.sent), new Set(before.accepted), new Map(before.failures)];
  const obstacles: Obstacle[] = [];

  const attempt = async (item: Item): Promise<void> => {
    let checked = false;
    // Rate limits can stretch a wave over minutes, so each delete first checks the tags and the cluster again.
    const lastCheck = async (): Promise<void> => {
      const kept = await findNewlyKept(aws, keepersOf(item, facts), exclude);
      if (kept) throw new Obstacle(`${formatItem(kept)} has been tagged ${KEEP_TAG}`);
      if (!facts.clusterStatus && (await describeCluster(aws, clusterName, CLUSTER_MAX_AGE))) {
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
  const denied = await deniedRemovals(aws, pending, facts);
  if (denied.length > 0) return { ...before, failures: new Map([...failures, ...denied]) };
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

/** The first of the items that the user has asked to keep since they were listed. */
export async function findNewlyKept(
  aws: Aws,
  items: readonly Keepable[],
  exclude: readonly string[],
): Promise<Keepable | undefined> {
  const unkept = items.filter((item) => !whyUserKeeps(item, exclude));
  const isElb = ({ type }: Keepable): boolean => type === "load-balancer" || type === "target-group";
  const ids = (ofElb: boolean): string[] => unkept.filter((item) => isElb(item) === ofElb).map(({ id }) => id);
  const [ofEc2, ofElb] = await Promise.all([readEc2Tags(aws, ids(false)), tagsOfExisting(aws, ids(true))]);
  const tags = new Map([...ofEc2, ...ofElb]);
  return unkept.find((item) => whyUserKeeps({ ...item, tags: tags.get(item.id) ?? {} }, exclude));
}

/**
 * A rule is revoked only to free the group that it names. So dry runs first show that the credentials may delete that
 * group, and revoke every other rule that names it. Returns each denial by the id of its group or rule.
 */
async function deniedRemovals(aws: Aws, items: readonly Item[], facts: Facts): Promise<[string, string][]> {
  const rules = items.filter((item) => item.type === "security-group-rule");
  const needed = [...Map.groupBy(rules, (rule) => rule.referencedGroupId)].flatMap(([id = "", naming]) => {
    const group = facts.groups.get(id);
    return group ? [group, ...(naming.length > 1 ? naming : [])] : [];
  });
  const denied: [string, string][] = [];
  const check = (item: SecurityGroup | SecurityGroupRule): Promise<void> =>
    checkMayRemove(aws, item).catch((error: unknown) => {
      if (error instanceof DeniedError) denied.push([item.id, error.message]);
      else if (!isNotFound(error) && !isInUse(error)) throw error;
    });
  await Promise.all(needed.map(check));
  return denied;
}

/** EC2 also reports an attached interface as an invalid parameter. */
function isInUse(error: unknown): boolean {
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
