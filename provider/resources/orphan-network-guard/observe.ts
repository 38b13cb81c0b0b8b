import { Aws } from "../../aws/connection";
import {
  groupsOfTemplate,
  hasTerminationProtection,
  type LaunchTemplate,
  listInstances,
  listLaunchTemplates,
} from "../../aws/ec2-instances";
import {
  describeVpc,
  listGroups,
  listInterfaces,
  listRules,
  type SecurityGroup,
  type SecurityGroupRule,
  type Vpc,
} from "../../aws/ec2-network";
import { describeCluster } from "../../aws/eks";
import { hasDeletionProtection, healthyTargets, listBalancers, listTargetGroups } from "../../aws/elb";
import { isNotFound } from "../../aws/errors";
import { messageOf, Obstacle } from "../../core/errors";
import type { Details, Inventory } from "./inventory";
import type { GuardRun, Live } from "./live";
import type { Args } from "./schema";
import { balancerOfRule, hasSignature, OWNERSHIP_TAG } from "./signatures";

export async function observe(run: GuardRun): Promise<Live> {
  const { args, goal } = run;
  if (run.done?.reported) return run.done.reported;
  const aws = await Aws.connect(run);
  if (!args.sweepOn.includes(goal === "present" ? "up" : "destroy")) return { is: "not swept" };
  const vpc = await describeVpc(aws, args.vpcId);
  if (!vpc) return { is: "no VPC", account: aws.account, region: aws.region };

  const before = await describeCluster(aws, args.clusterName);
  const forecast = goal === "absent" && run.readOnly;
  const basics = await listBasics(aws, vpc, args);
  const inventory = before && !forecast ? basics : await listTheRest(aws, basics, args).catch(listAgainIfVanished);
  // A cluster that was created during the listing may own some of what is in it.
  const cluster = before ?? (await describeCluster(aws, args.clusterName));
  return { is: "listed", clusterStatus: cluster?.status, inventory, forecast };
}

/** An instance or a balancer exists before its interfaces do, so listing the interfaces first shows none without it. */
async function listBasics(aws: Aws, vpc: Vpc, { vpcId }: Args): Promise<Inventory> {
  const interfaces = await listInterfaces(aws, vpcId);
  const [instances, groups] = await Promise.all([
    listInstances(aws, "vpc-id", [vpcId]),
    listGroups(aws, "vpc-id", [vpcId]),
  ]);
  const unlisted = { balancers: [], targetGroups: [], rules: [], templates: [], details: new Map() };
  return { vpc, account: aws.account, interfaces, instances, groups, ...unlisted };
}

async function listTheRest(aws: Aws, basics: Inventory, args: Args): Promise<Inventory> {
  const { clusterName, vpcId } = args;
  const [balancers, rules, templates] = await Promise.all([
    listBalancers(aws, vpcId),
    rulesThatMayNameLeftovers(aws, basics.groups, clusterName),
    templatesOf(aws, args),
  ]);
  const targetGroups = await listTargetGroups(aws, vpcId);
  const signed = [...basics.instances, ...balancers].filter((item) => hasSignature(item, clusterName));
  const details = signed.map(async (item): Promise<[string, Details]> => {
    if (item.type === "instance") {
      return [item.id, { deletionProtection: await hasTerminationProtection(aws, item), healthyTargets: [] }];
    }
    const deletionProtection = await hasDeletionProtection(aws, item);
    return [item.id, { deletionProtection, healthyTargets: await healthyTargets(aws, item, targetGroups) }];
  });
  return { ...basics, balancers, targetGroups, rules, templates, details: new Map(await Promise.all(details)) };
}

/** Only rules in the same VPC stop a group from being deleted. */
function rulesThatMayNameLeftovers(
  aws: Aws,
  groups: readonly SecurityGroup[],
  cluster: string,
): Promise<SecurityGroupRule[]> {
  const signed = new Set(groups.filter((group) => hasSignature(group, cluster)).map(({ id }) => id));
  const holders = groups.filter(({ id, rules }) =>
    rules.some((rule) => {
      const named = rule.referencedGroupId;
      return named ? named !== id && signed.has(named) : balancerOfRule(rule) !== undefined;
    }),
  );
  return listRules(
    aws,
    holders.map(({ id }) => id),
  );
}

/** A template is in no VPC, but its security groups are. One whose groups are all gone can launch nothing anywhere. */
async function templatesOf(aws: Aws, { clusterName, vpcId }: Args): Promise<LaunchTemplate[]> {
  const tagged = await listLaunchTemplates(aws, OWNERSHIP_TAG + clusterName);
  const signed = tagged.filter((template) => hasSignature(template, clusterName));
  const groupIds = await Promise.all(signed.map((template) => groupsOfTemplate(aws, template)));
  const groups = await listGroups(aws, "group-id", groupIds.flat());
  const elsewhere = new Set(groups.filter((group) => group.vpcId !== vpcId).map(({ id }) => id));
  return signed.filter((_, at) => !groupIds[at]?.some((id) => elsewhere.has(id)));
}

/** Something was deleted between being listed and being described, which fails a whole batch. */
function listAgainIfVanished(error: unknown): never {
  throw isNotFound(error) ? new Obstacle(messageOf(error)) : error;
}
