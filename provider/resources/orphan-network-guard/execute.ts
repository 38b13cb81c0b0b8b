import { Aws, type LastCheck } from "../../aws/connection";
import { ec2 } from "../../aws/ec2";
import { type Instance, listInstances } from "../../aws/ec2-instances";
import {
  listInterfaces,
  type NetworkInterface,
  readEc2Tags,
  type SecurityGroup,
  type SecurityGroupRule,
} from "../../aws/ec2-network";
import { describeCluster } from "../../aws/eks";
import { deleteFromElb, interfaceDescription, listAllBalancers, tagsOfExisting } from "../../aws/elb";
import { AwsError, isNotFound, isRefusedByAws, notFound, unlessRefused } from "../../aws/errors";
import { SECOND } from "../../core/duration";
import { DeniedError, Obstacle } from "../../core/errors";
import { KEEP_TAG } from "../../core/keep";
import type { Run } from "../../core/run";
import { listOfFew } from "../../core/text";
import { CLUSTER_MAX_AGE } from "../../guard/policy";
import { isBalancerInterface } from "./facts";
import type { Item, Keepable } from "./inventory";
import { whyUserKeeps } from "./keep-reasons";
import { type Args, formatItem } from "./schema";
import type { Deletion, InterfaceWait, Operation, Result } from "./steps";

const MOST_NAMED = 5;
/** Listing a large account's balancers takes a dozen requests, which is too many for each poll. */
const BALANCERS_MAX_AGE = 3 * SECOND;
const IN_USE = /^(DependencyViolation|ResourceInUse|InvalidNetworkInterface\.InUse)/;
const IN_USE_ADVICE =
  "AWS may take minutes to release what a deleted resource used. If this lasts, remove what uses it, " +
  `such as an endpoint service on a load balancer, or tag it ${KEEP_TAG}.`;
const RELEASE_ADVICE =
  "AWS releases them by itself, usually within minutes. If one stays, ask AWS Support to remove it, " +
  `or tag it ${KEEP_TAG} to go on without it.`;
const AUTO_MODE_ADVICE =
  "EKS removes Auto Mode's nodes and interfaces by itself, and no one else may. If one stays, ask AWS Support to remove it.";

export async function execute(operation: Operation, run: Run<Args>): Promise<Result> {
  const aws = await Aws.connect(run);
  switch (operation.kind) {
    case "report":
      return void (operation.warning && run.warn(operation.warning));
    case "find VPC":
      throw notFound("VPC", operation);
    case "dry run":
      return dryRun(aws, operation.item);
    case "wait for listing":
      throw new Obstacle(`AWS has agreed to delete ${formatItem(operation.item)}, but still lists it`);
    case "wait for instances":
      return waitForInstances(aws, operation.items);
    case "wait for EKS":
      return waitForEks(aws, run.args, operation.items);
    case "wait for interfaces":
      return waitForInterfaces(aws, run.args, operation);
    default:
      return remove(aws, run.args, operation);
  }
}

/** Sends one delete. An item that AWS is not ready to delete comes back in the next plan, if it is still a leftover. */
async function remove(aws: Aws, args: Args, { item, keepers, clusterIsGone, sentBefore }: Deletion): Promise<Result> {
  if (item.type === "network-interface" && !item.detached) throw new Obstacle(`${formatItem(item)} is still attached`);
  let sent = false;
  // Rate limits can stretch a wave over minutes, so each delete first checks the tags and the cluster again.
  const lastCheck = async (): Promise<void> => {
    const kept = await findNewlyKept(aws, keepers, args);
    if (kept) throw new Obstacle(`${formatItem(kept)} has been tagged ${KEEP_TAG}`);
    if (clusterIsGone && (await describeCluster(aws, args.clusterName, CLUSTER_MAX_AGE))) {
      throw new Obstacle(`a cluster named ${args.clusterName} has been created`);
    }
    sent = true;
  };
  try {
    await sendDelete(aws, item, lastCheck);
  } catch (error) {
    if (!sent) throw error;
    // A delete whose reply was lost may have taken effect, so the run must remember that it was sent.
    if (error instanceof Obstacle && !sentBefore) return "no verdict";
    if (!isRefusedByAws(error)) throw error;
    if (isInUse(error)) throw new Obstacle(`${formatItem(item)}: ${error.message}`, { advice: IN_USE_ADVICE });
    if (!isNotFound(error)) return { refused: error.message };
  }
  // A destroy has no outputs, and this run may not reach its end.
  aws.run.noteDone(`Deleted ${formatItem(item)}`);
  return "accepted";
}

/** Only a group's delete and a rule's can be a dry run. */
function sendDelete(aws: Aws, item: Item, lastCheck?: LastCheck, DryRun?: true): Promise<unknown> {
  const { id } = item;
  switch (item.type) {
    case "instance":
      // EC2 refuses a whole request for one bad id, so each instance gets its own.
      return aws.write(ec2, "TerminateInstances", { InstanceIds: [id] }, lastCheck);
    case "load-balancer":
    case "target-group":
      return deleteFromElb(aws, item, lastCheck);
    case "network-interface":
      return aws.write(ec2, "DeleteNetworkInterface", { NetworkInterfaceId: id }, lastCheck);
    case "security-group-rule": {
      const input = { GroupId: item.groupId, SecurityGroupRuleIds: [id], DryRun };
      return aws.write(ec2, `RevokeSecurityGroup${item.egress ? "Egress" : "Ingress"}`, input, lastCheck);
    }
    case "security-group":
      return aws.write(ec2, "DeleteSecurityGroup", { GroupId: id, DryRun }, lastCheck);
    case "launch-template":
      return aws.write(ec2, "DeleteLaunchTemplate", { LaunchTemplateId: id }, lastCheck);
  }
}

/** EC2 also reports an attached interface as an invalid parameter. */
function isInUse(error: unknown): boolean {
  return error instanceof AwsError && (IN_USE.test(error.code) || /currently in use/.test(error.reason));
}

async function dryRun(aws: Aws, item: SecurityGroup | SecurityGroupRule): Promise<Result> {
  try {
    await aws.run.wait.retry("calling AWS", () =>
      unlessRefused("DryRunOperation", sendDelete(aws, item, undefined, true)),
    );
  } catch (error) {
    if (error instanceof DeniedError) return { refused: error.message };
    if (!isNotFound(error) && !isInUse(error)) throw error;
  }
}

/** The first of the items that the user has asked to keep since they were listed. */
async function findNewlyKept(aws: Aws, items: readonly Keepable[], { exclude }: Args): Promise<Keepable | undefined> {
  const unkept = items.filter((item) => !whyUserKeeps(item, exclude));
  const isElb = ({ type }: Keepable): boolean => type === "load-balancer" || type === "target-group";
  const ids = (ofElb: boolean): string[] => unkept.filter((item) => isElb(item) === ofElb).map(({ id }) => id);
  const [ofEc2, ofElb] = await Promise.all([readEc2Tags(aws, ids(false)), tagsOfExisting(aws, ids(true))]);
  const tags = new Map([...ofEc2, ...ofElb]);
  return unkept.find((item) => whyUserKeeps({ ...item, tags: tags.get(item.id) ?? {} }, exclude));
}

function waitForInstances(aws: Aws, instances: readonly Instance[]): Promise<undefined> {
  const ids = instances.map(({ id }) => id);
  return aws.run.wait.until<undefined>("terminating instances", async () => {
    const left = (await listInstances(aws, "instance-id", ids)).filter(({ state }) => state === "shutting-down");
    return left.length > 0 ? { working: `${left.length} of ${ids.length} are shutting down` } : { done: undefined };
  });
}

/** Ends at the first change, since the next plan may then have something to delete or another thing to wait for. */
function waitForEks(aws: Aws, args: Args, items: readonly (Instance | NetworkInterface)[]): Promise<undefined> {
  const idsOf = (type: Item["type"]): string[] => items.filter((each) => each.type === type).map(({ id }) => id);
  return aws.run.wait.until<undefined>("waiting for EKS", async () => {
    const [instances, interfaces, ...changes] = await Promise.all([
      listInstances(aws, "instance-id", idsOf("instance")),
      listInterfaces(aws, args.vpcId, idsOf("network-interface")),
      findNewlyKept(aws, items, args),
      describeCluster(aws, args.clusterName),
    ]);
    const left = [...instances.filter(({ state }) => state !== "shutting-down"), ...interfaces];
    if (left.length < items.length || changes.some(Boolean)) return { done: undefined };
    const seen = `EKS has yet to remove ${listOfFew(left.map(formatItem), MOST_NAMED)}`;
    return { waiting: new Obstacle(seen, { advice: AUTO_MODE_ADVICE }) };
  });
}

/**
 * AWS reports no status for an interface that it has yet to release, so the only progress is that one disappears. The
 * wait also ends if its premise no longer holds, and the next plan then judges the interfaces again.
 */
function waitForInterfaces(aws: Aws, args: Args, wait: InterfaceWait): Promise<undefined> {
  const ids = wait.items.map(({ id }) => id);
  return aws.run.wait.until<undefined>("releasing interfaces", async () => {
    const left = await listInterfaces(aws, args.vpcId, ids);
    if (!left[0]) return { done: undefined };
    const changes = await Promise.all([
      findNewlyKept(aws, wait.keepers, args),
      hasNewUser(aws, left, new Set(wait.listedUsers)),
      wait.clusterIsGone && describeCluster(aws, args.clusterName),
    ]);
    if (changes.some(Boolean)) return { done: undefined };
    const seen = `${left.length} of ${ids.length} are left, such as ${formatItem(left[0])}`;
    return { waiting: new Obstacle(seen, { advice: RELEASE_ADVICE }), reached: `${left.length} left` };
  });
}

/** AWS can list a new balancer's or instance's interfaces before it lists that, and they then look like a deleted one's. */
async function hasNewUser(
  aws: Aws,
  interfaces: readonly NetworkInterface[],
  listed: ReadonlySet<string>,
): Promise<boolean> {
  const descriptions = new Set(interfaces.filter(isBalancerInterface).map(({ description }) => description));
  const balancers = descriptions.size > 0 ? await listAllBalancers(aws, BALANCERS_MAX_AGE) : [];
  const instanceIds = interfaces.flatMap(({ instanceId }) => instanceId ?? []);
  const users = [
    ...balancers.filter((each) => descriptions.has(interfaceDescription(each))),
    ...(await listInstances(aws, "instance-id", instanceIds)),
  ];
  return users.some(({ id }) => !listed.has(id));
}
