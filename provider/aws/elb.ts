import type {
  LoadBalancerDescription as ClassicBalancer,
  ElasticLoadBalancing,
} from "@aws-sdk/client-elastic-load-balancing";
import type { ElasticLoadBalancingV2, LoadBalancer as V2Balancer } from "@aws-sdk/client-elastic-load-balancing-v2";
import { Obstacle } from "../core/errors";
import type { Limits } from "../core/limiter";
import { inBatches } from "../core/paging";
import type { Aws, LastCheck } from "./connection";
import type { Described } from "./ec2-network";
import { isNotFound } from "./errors";
import type { AwsService } from "./service";
import { type TagEdit, type Tags, tagsOf } from "./tags";

type ClassicSdk = typeof import("@aws-sdk/client-elastic-load-balancing");
type V2Sdk = typeof import("@aws-sdk/client-elastic-load-balancing-v2");

/**
 * Each API version has a token bucket for all its calls and a smaller one for writes. These limits stay just under
 * both. A write that has had its turn may still wait for a last read, and those behind it then catch up, so the writes'
 * burst leaves more room.
 */
function bucketsOf(version: string, action: string): Record<string, Limits> {
  const writes = action.startsWith("Describe") ? {} : { [`${version} writes`]: { burst: 14, perSecond: 2.8 } };
  return { [version]: { burst: 32, perSecond: 9 }, ...writes };
}

const elb: AwsService<ElasticLoadBalancing> = {
  prefix: "elasticloadbalancing",
  endpointName: "elastic_load_balancing",
  create: (config) =>
    new (require("@aws-sdk/client-elastic-load-balancing") as ClassicSdk).ElasticLoadBalancing(config),
  paging: ["Marker", "NextMarker"],
  buckets: (action) => bucketsOf("v1", action),
};

const elbV2: AwsService<ElasticLoadBalancingV2> = {
  prefix: "elasticloadbalancing",
  endpointName: "elastic_load_balancing_v2",
  create: (config) =>
    new (require("@aws-sdk/client-elastic-load-balancing-v2") as V2Sdk).ElasticLoadBalancingV2(config),
  paging: ["Marker", "NextMarker"],
  buckets: (action) => bucketsOf("v2", action),
};

const PAGES = { PageSize: 400 };
const TAGGED_PER_CALL = 20;

/** A classic balancer's id is its name. The id of anything else is its ARN. */
export const isClassic = (id: string): boolean => !id.startsWith("arn:");

export interface LoadBalancer extends Described {
  readonly type: "load-balancer";
  readonly groupIds: readonly string[];
}

export interface TargetGroup extends Described {
  readonly type: "target-group";
  /** A group of Lambda functions is in no VPC. */
  readonly vpcId: string | undefined;
  readonly balancerIds: readonly string[];
  /** `instance`, `ip`, `lambda` or `alb`. */
  readonly targetType: string | undefined;
}

export interface Target {
  /** An instance's id, an IP address, or the ARN of a function or an application load balancer. */
  readonly id: string;
  /** A target whose health is not checked gets traffic, so it counts as healthy. */
  readonly healthy: boolean;
  /** AWS has no result of a health check, because the checks are off or ELB has failed to run them. */
  readonly unchecked?: boolean;
  /** Its state, and AWS's reason for that. */
  readonly description: string;
}

/** The description that ELB gives each of the balancer's network interfaces. */
export function interfaceDescription({ id }: Pick<LoadBalancer, "id">): string {
  return `ELB ${id.replace(/^.*:loadbalancer\//, "")}`;
}

export interface ListedBalancer extends Omit<LoadBalancer, "tags"> {
  /** In lower case. */
  readonly hostname: string;
  readonly vpcId: string | undefined;
  readonly zoneId: string;
  readonly scheme: string;
  /** A classic balancer has no state, and counts as `active`. */
  readonly state: string;
  readonly stateReason: string | undefined;
}

/** What the replies of the two APIs have, taken together. */
type BalancerReply = Pick<V2Balancer, "LoadBalancerArn" | "VpcId" | "CanonicalHostedZoneId" | "State"> &
  Omit<ClassicBalancer, "AvailabilityZones">;

function listedBalancer(reply: BalancerReply): ListedBalancer {
  const { LoadBalancerName: name = "", LoadBalancerArn: arn, DNSName = "", State } = reply;
  return {
    type: "load-balancer",
    id: arn ?? name,
    name,
    hostname: DNSName.toLowerCase(),
    vpcId: reply.VpcId ?? reply.VPCId,
    groupIds: reply.SecurityGroups ?? [],
    zoneId: reply.CanonicalHostedZoneId ?? reply.CanonicalHostedZoneNameID ?? "",
    scheme: reply.Scheme ?? "",
    state: arn ? (State?.Code ?? "unknown") : "active",
    stateReason: State?.Reason,
  };
}

/** The balancers of one of the two APIs, or the one of this name. A name that is not found is an error. */
export function describeBalancers(
  aws: Aws,
  api: "classic" | "v2",
  name?: string,
  maxAgeMs?: number,
): Promise<ListedBalancer[]> {
  const action = "DescribeLoadBalancers";
  if (api === "classic") {
    const input = name ? { LoadBalancerNames: [name] } : PAGES;
    return aws.list(elb, action, input, (page) => page.LoadBalancerDescriptions?.map(listedBalancer), maxAgeMs);
  }
  const input = name ? { Names: [name] } : PAGES;
  return aws.list(elbV2, action, input, (page) => page.LoadBalancers?.map(listedBalancer), maxAgeMs);
}

/** Every balancer of the region, since neither API can filter by VPC, tag or hostname. */
export async function listAllBalancers(aws: Aws, maxAgeMs?: number): Promise<ListedBalancer[]> {
  const lists = (["classic", "v2"] as const).map((api) => describeBalancers(aws, api, undefined, maxAgeMs));
  return (await Promise.all(lists)).flat();
}

/** What holds a balancer's targets: its target groups, or a classic balancer itself. */
export async function targetHoldersOf(aws: Aws, id: string): Promise<string[]> {
  if (isClassic(id)) return [id];
  const groups = await aws.list(elbV2, "DescribeTargetGroups", { LoadBalancerArn: id }, (page) => page.TargetGroups);
  return groups.map(({ TargetGroupArn = "" }) => TargetGroupArn);
}

export async function listBalancers(aws: Aws, vpcId: string): Promise<LoadBalancer[]> {
  const inVpc = (await listAllBalancers(aws)).filter((each) => each.vpcId === vpcId);
  return withTags(aws, inVpc);
}

/** The target groups of the VPC, and those that are in no VPC but belong to a balancer. */
export async function listTargetGroups(aws: Aws, vpcId: string): Promise<TargetGroup[]> {
  const groups = await aws.list(elbV2, "DescribeTargetGroups", PAGES, (page) => page.TargetGroups);
  const wanted = groups.filter((each) => (each.VpcId ? each.VpcId === vpcId : each.LoadBalancerArns?.length));
  const listed = wanted.map((each) => {
    const { TargetGroupArn: id = "", TargetGroupName: name = "", LoadBalancerArns: balancerIds = [] } = each;
    return { type: "target-group", id, name, vpcId: each.VpcId, balancerIds, targetType: each.TargetType } as const;
  });
  return withTags(aws, listed);
}

/** The tags of those of these balancers and target groups that still exist. */
export async function tagsOfExisting(aws: Aws, ids: readonly string[]): Promise<Map<string, Tags>> {
  const read = async (batch: string[]): Promise<[string, Tags][]> => {
    try {
      return await readTags(aws, batch);
    } catch (error) {
      if (!isNotFound(error)) throw error;
      // One that is gone fails its whole batch.
      return batch.length > 1 ? (await Promise.all(batch.map((id) => read([id])))).flat() : [];
    }
  };
  const byType = Map.groupBy(ids, (id) => /:(loadbalancer|targetgroup)\//.exec(id)?.[1]);
  const batches = [...byType.values()].flatMap((each) => inBatches(each, TAGGED_PER_CALL));
  return new Map((await Promise.all(batches.map(read))).flat());
}

/** Sets a tag of a balancer or a target group, or removes it if it has no value. */
export function setElbTag(aws: Aws, id: string, tag: TagEdit): Promise<unknown> {
  const action = tag.Value === undefined ? "RemoveTags" : "AddTags";
  if (isClassic(id)) return aws.write(elb, action, { LoadBalancerNames: [id], Tags: [tag] });
  return action === "AddTags"
    ? aws.write(elbV2, action, { ResourceArns: [id], Tags: [tag] })
    : aws.write(elbV2, action, { ResourceArns: [id], TagKeys: [tag.Key] });
}

export async function hasDeletionProtection(aws: Aws, id: string): Promise<boolean> {
  if (isClassic(id)) return false;
  const all = await aws.list(elbV2, "DescribeLoadBalancerAttributes", { LoadBalancerArn: id }, (it) => it.Attributes);
  return all.some(({ Key, Value }) => Key === "deletion_protection.enabled" && Value === "true");
}

/** The targets of a target group or of a classic balancer, which has no target groups. */
export function listTargets(aws: Aws, id: string): Promise<Target[]> {
  const inWords = (state = "unknown", reason = ""): string =>
    reason ? `${state} (${reason.replace(/\.$/, "")})` : state;
  if (isClassic(id)) {
    return aws.list(elb, "DescribeInstanceHealth", { LoadBalancerName: id }, ({ InstanceStates }) =>
      InstanceStates?.map(({ InstanceId = "", State, Description }) => ({
        id: InstanceId,
        healthy: State === "InService",
        description: inWords(State, Description),
      })),
    );
  }
  return aws.list(elbV2, "DescribeTargetHealth", { TargetGroupArn: id }, ({ TargetHealthDescriptions }) =>
    TargetHealthDescriptions?.map(({ Target, TargetHealth }) => ({
      id: Target?.Id ?? "",
      healthy: ["healthy", "unavailable", undefined].includes(TargetHealth?.State),
      unchecked: TargetHealth?.State === "unavailable",
      description: inWords(TargetHealth?.State, TargetHealth?.Description),
    })),
  );
}

export function deleteFromElb(
  aws: Aws,
  { type, id }: LoadBalancer | TargetGroup,
  lastCheck?: LastCheck,
): Promise<unknown> {
  if (type === "target-group") return aws.write(elbV2, "DeleteTargetGroup", { TargetGroupArn: id }, lastCheck);
  return isClassic(id)
    ? aws.write(elb, "DeleteLoadBalancer", { LoadBalancerName: id }, lastCheck)
    : aws.write(elbV2, "DeleteLoadBalancer", { LoadBalancerArn: id }, lastCheck);
}

async function withTags<Item extends { readonly id: string }>(
  aws: Aws,
  items: readonly Item[],
): Promise<(Item & { readonly tags: Tags })[]> {
  const ids = items.map(({ id }) => id);
  const byId = await tagsOfExisting(aws, ids);
  return items.map((item) => {
    const tags = byId.get(item.id);
    if (!tags) throw new Obstacle(`elasticloadbalancing:DescribeTags: ${item.id} was listed, and is not found`);
    return { ...item, tags };
  });
}

/** The ids are all of one type. */
async function readTags(aws: Aws, ids: string[]): Promise<[string, Tags][]> {
  const described: { LoadBalancerName?: string; ResourceArn?: string; Tags?: Parameters<typeof tagsOf>[0] }[] =
    ids.some(isClassic)
      ? await aws.list(elb, "DescribeTags", { LoadBalancerNames: ids }, (reply) => reply.TagDescriptions)
      : await aws.list(elbV2, "DescribeTags", { ResourceArns: ids }, (reply) => reply.TagDescriptions);
  return ids.map((id) => {
    const found = described.find((each) => (each.ResourceArn ?? each.LoadBalancerName) === id);
    if (!found) throw new Obstacle(`elasticloadbalancing:DescribeTags: the reply leaves out ${id}`);
    return [id, tagsOf(found.Tags)];
  });
}
