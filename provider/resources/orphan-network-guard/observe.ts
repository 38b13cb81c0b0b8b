import { Aws } from "../../aws/connection";
import {
  groupsOfTemplate,
  hasTerminationProtection,
  type Instance,
  type LaunchTemplate,
  listInstances,
  listInstanceVolumes,
  listLaunchTemplates,
} from "../../aws/ec2-instances";
import {
  describeVpc,
  listGroups,
  listInterfaces,
  listRules,
  listVpcAssociations,
  type SecurityGroup,
  type Vpc,
} from "../../aws/ec2-network";
import { type Cluster, describeCluster } from "../../aws/eks";
import { hasDeletionProtection, isClassic, listBalancers, listTargetGroups, listTargets } from "../../aws/elb";
import { retryIfVanished } from "../../aws/errors";
import { OWNERSHIP_TAG } from "../../aws/tags";
import type { Run } from "../../core/run";
import { sweepsOn } from "../../guard/schema";
import type { Inventory } from "./inventory";
import type { Args } from "./schema";
import { balancerOfRule, hasSignature } from "./signatures";

export type Live =
  | { readonly is: "no VPC"; readonly account: string; readonly region: string }
  /** There is no `cluster` if EKS says so, and no `inventory` if `sweepOn` does not list this operation. */
  | { readonly is: "read"; readonly cluster?: Cluster | undefined; readonly inventory?: Inventory };

export async function observe(run: Run<Args>): Promise<Live> {
  const { args, goal } = run;
  const aws = await Aws.connect(run);
  if (!sweepsOn(goal, args) && goal === "absent") return { is: "read" };
  // An apply looks for the VPC and the cluster even if it does not sweep, since a destroy is too late to correct them.
  const vpc = await describeVpc(aws, args.vpcId);
  if (!vpc) return { is: "no VPC", account: aws.account, region: aws.region };
  const before = await describeCluster(aws, args.clusterName);
  if (!sweepsOn(goal, args)) return { is: "read", cluster: before };

  // The plan of a destroy also says what it would delete once the cluster is gone, so it lists everything.
  const partial = await listInterfacesAndUsers(aws, vpc, args);
  const inventory =
    before && goal === "present" ? partial : await completeInventory(aws, partial, args).catch(retryIfVanished);
  // A cluster that was created during the listing may own some of what was listed, so EKS is asked again.
  return { is: "read", cluster: before ?? (await describeCluster(aws, args.clusterName)), inventory };
}

/**
 * An instance or a balancer exists before its interfaces do. The interfaces are listed first, so that none is seen
 * without its owner.
 */
async function listInterfacesAndUsers(aws: Aws, vpc: Vpc, { vpcId }: Args): Promise<Inventory> {
  const interfaces = await listInterfaces(aws, vpcId);
  const [instances, groups] = await Promise.all([
    listInstances(aws, "vpc-id", [vpcId]),
    listGroups(aws, "vpc-id", [vpcId]),
  ]);
  const unlisted = { balancers: [], targetGroups: [], volumes: [], rules: [], templates: [], associations: [] };
  const { account, region } = aws;
  return {
    vpc,
    account,
    region,
    interfaces,
    instances,
    groups,
    protection: new Map(),
    targets: new Map(),
    ...unlisted,
  };
}

async function completeInventory(aws: Aws, partial: Inventory, args: Args): Promise<Inventory> {
  const { clusterName, vpcId } = args;
  const idsWithSignature = (items: readonly (Instance | SecurityGroup)[]): string[] =>
    items.filter((item) => hasSignature(item, clusterName)).map(({ id }) => id);
  const groupIds = idsWithSignature(partial.groups);
  const [balancers, templates, volumes, associations] = await Promise.all([
    listBalancers(aws, vpcId),
    templatesOf(aws, args),
    listInstanceVolumes(aws, idsWithSignature(partial.instances)),
    groupIds.length > 0 ? listVpcAssociations(aws) : [],
  ]);
  const associated = associations.filter((each) => each.vpcId === vpcId).map(({ groupId }) => groupId);
  const referring = groupsThatMayReferTo(new Set(groupIds), partial.groups);
  const [rules, targetGroups] = await Promise.all([
    listRules(aws, [...groupIds, ...referring, ...associated]),
    listTargetGroups(aws, vpcId),
  ]);
  const withSignature = [...partial.instances, ...balancers].filter((item) => hasSignature(item, clusterName));
  const ids = new Set(withSignature.map(({ id }) => id));
  const withTargets = [
    ...balancers.filter(({ id }) => ids.has(id) && isClassic(id)),
    ...targetGroups.filter(
      ({ targetType, balancerIds }) => targetType === "alb" || balancerIds.some((id) => ids.has(id)),
    ),
  ];
  const [protection, targets] = await Promise.all([
    readEach(withSignature, (item) =>
      item.type === "instance" ? hasTerminationProtection(aws, item) : hasDeletionProtection(aws, item.id),
    ),
    readEach(withTargets, ({ id }) => listTargets(aws, id)),
  ]);
  return { ...partial, balancers, targetGroups, rules, templates, volumes, associations, protection, targets };
}

async function readEach<Item extends { readonly id: string }, Value>(
  items: readonly Item[],
  read: (item: Item) => Promise<Value>,
): Promise<Map<string, Value>> {
  return new Map(await Promise.all(items.map(async (item) => [item.id, await read(item)] as const)));
}

/** Only a group that is in the VPC, or associated with it, can stop a delete there by naming another. */
function groupsThatMayReferTo(leftoverIds: ReadonlySet<string>, groups: readonly SecurityGroup[]): string[] {
  const refers = (rule: SecurityGroup["rules"][number]): boolean =>
    rule.referencedGroupId ? leftoverIds.has(rule.referencedGroupId) : balancerOfRule(rule) !== undefined;
  return groups.filter(({ rules }) => rules.some(refers)).map(({ id }) => id);
}

/**
 * A launch template is in no VPC, so its security groups decide where it belongs. One whose groups are all gone can
 * launch nothing, so it is included.
 */
async function templatesOf(aws: Aws, { clusterName, vpcId }: Args): Promise<LaunchTemplate[]> {
  const tagged = await listLaunchTemplates(aws, OWNERSHIP_TAG + clusterName);
  const withSignature = tagged.filter((template) => hasSignature(template, clusterName));
  const groupIds = await Promise.all(withSignature.map((template) => groupsOfTemplate(aws, template)));
  const groups = await listGroups(aws, "group-id", groupIds.flat());
  const elsewhere = new Set(groups.filter((group) => group.vpcId !== vpcId).map(({ id }) => id));
  return withSignature.filter((_, at) => !groupIds[at]?.some((id) => elsewhere.has(id)));
}
