import type { ElasticLoadBalancing } from "@aws-sdk/client-elastic-load-balancing";
import type { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { inBatches } from "../core/batches";
import { Obstacle } from "../core/errors";
import type { Limits } from "../core/limiter";
import type { Aws, LastCheck } from "./connection";
import type { Described } from "./ec2-network";
import { isNotFound } from "./errors";
import type { AwsService } from "./service";
import { type TagEdit, type Tags, tagsOf } from "./tags";

type ClassicSdk = typeof import("@aws-sdk/client-elastic-load-balancing");
type V2Sdk = typeof import("@aws-sdk/client-elastic-load-balancing-v2");

/**
 * Each API version has a token bucket for all its calls and a smaller one for writes. These limits stay just under
 * both.
 */
function bucketsOf(version: string, action: string): Record<string, Limits> {
  const writes = action.startsWith("Describe") ? {} : { [`${version} writes`]: { burst: 18, perSecond: 2.8 } };
  return { [version]: { burst: 32, perSecond: 9 }, ...writes };
}

const elb: AwsService<ElasticLoadBalancing> = {
  prefix: "elasticloadbalancing",
  create: (config) =>
    new (require("@aws-sdk/client-elastic-load-balancing") as ClassicSdk).ElasticLoadBalancing(config),
  buckets: (action) => bucketsOf("v1", action),
};

const elbV2: AwsService<ElasticLoadBalancingV2> = {
  prefix: "elasticloadbalancing",
  create: (config) =>
    new (require("@aws-sdk/client-elastic-load-balancing-v2") as V2Sdk).ElasticLoadBalancingV2(config),
  buckets: (action) => bucketsOf("v2", action),
};

const PAGE_SIZE = 400;
const TAGGED_PER_CALL = 20;

export interface LoadBalancer extends Described {
  readonly type: "load-balancer";
  /** A classic balancer's id is its name. The id of any other is its ARN. */
  readonly classic: boolean;
  readonly groupIds: readonly string[];
}

export interface TargetGroup extends Described {
  readonly type: "target-group";
  /** A group of Lambda functions is in no VPC. */
  readonly vpcId: string | undefined;
  readonly balancerIds: readonly string[];
}

/** The description that ELB gives each of the balancer's network interfaces. */
export function interfaceDescription({ id }: Pick<LoadBalancer, "id">): string {
  return `ELB ${id.replace(/^.*:loadbalancer\//, "")}`;
}

/** Neither API can filter by VPC, so this lists every balancer of the region and returns those of the VPC. */
export async function listBalancers(aws: Aws, vpcId: string): Promise<LoadBalancer[]> {
  const balancer = (id = "", name = "", hostname = "", groupIds: string[] = []): Omit<LoadBalancer, "tags"> => {
    return { type: "load-balancer", id, name, hostname, classic: !id.startsWith("arn:"), groupIds };
  };
  const [old, others] = await Promise.all([
    aws.list(elb, "DescribeLoadBalancers", async (Marker, api, options) => {
      const page = await api.describeLoadBalancers({ Marker, PageSize: PAGE_SIZE }, options);
      const inVpc = page.LoadBalancerDescriptions?.filter(({ VPCId }) => VPCId === vpcId);
      return [
        inVpc?.map((each) => balancer(each.LoadBalancerName, each.LoadBalancerName, each.DNSName, each.SecurityGroups)),
        page.NextMarker,
      ];
    }),
    aws.list(elbV2, "DescribeLoadBalancers", async (Marker, api, options) => {
      const page = await api.describeLoadBalancers({ Marker, PageSize: PAGE_SIZE }, options);
      const inVpc = page.LoadBalancers?.filter(({ VpcId }) => VpcId === vpcId);
      return [
        inVpc?.map((each) => balancer(each.LoadBalancerArn, each.LoadBalancerName, each.DNSName, each.SecurityGroups)),
        page.NextMarker,
      ];
    }),
  ]);
  return (await Promise.all([withTags(aws, old, classicTags), withTags(aws, others, v2Tags)])).flat();
}

/** The target groups of the VPC, and those that are in no VPC but belong to a balancer. */
export async function listTargetGroups(aws: Aws, vpcId: string): Promise<TargetGroup[]> {
  const groups = await aws.list(elbV2, "DescribeTargetGroups", async (Marker, api, options) => {
    const page = await api.describeTargetGroups({ Marker, PageSize: PAGE_SIZE }, options);
    const wanted = page.TargetGroups?.filter((each) =>
      each.VpcId ? each.VpcId === vpcId : each.LoadBalancerArns?.length,
    );
    const listed = wanted?.map(
      (each): Omit<TargetGroup, "tags"> => ({
        type: "target-group",
        id: each.TargetGroupArn ?? "",
        name: each.TargetGroupName ?? "",
        vpcId: each.VpcId,
        balancerIds: each.LoadBalancerArns ?? [],
      }),
    );
    return [listed, page.NextMarker];
  });
  return withTags(aws, groups, v2Tags);
}

interface BalancerHostname {
  readonly id: string;
  /** In lower case. */
  readonly hostname: string;
}

/** Every balancer of the region. */
export async function listHostnames(aws: Aws): Promise<BalancerHostname[]> {
  const balancer = (id = "", dnsName = ""): BalancerHostname => ({ id, hostname: dnsName.toLowerCase() });
  const lists = await Promise.all([
    aws.list(elb, "DescribeLoadBalancers", async (Marker, api, options) => {
      const page = await api.describeLoadBalancers({ Marker, PageSize: PAGE_SIZE }, options);
      return [
        page.LoadBalancerDescriptions?.map((each) => balancer(each.LoadBalancerName, each.DNSName)),
        page.NextMarker,
      ];
    }),
    aws.list(elbV2, "DescribeLoadBalancers", async (Marker, api, options) => {
      const page = await api.describeLoadBalancers({ Marker, PageSize: PAGE_SIZE }, options);
      return [page.LoadBalancers?.map((each) => balancer(each.LoadBalancerArn, each.DNSName)), page.NextMarker];
    }),
  ]);
  return lists.flat();
}

/** The tags of those of these balancers and target groups that still exist. */
export async function tagsOfExisting(aws: Aws, ids: readonly string[]): Promise<Map<string, Tags>> {
  const read = async (batch: string[]): Promise<[string, Tags][]> => {
    try {
      const items = batch.map((id) => ({ id }));
      const tagged = await withTags(aws, items, batch[0]?.startsWith("arn:") ? v2Tags : classicTags);
      return tagged.map(({ id, tags }) => [id, tags]);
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
  const { Key, Value } = tag;
  const action = Value === undefined ? "RemoveTags" : "AddTags";
  if (!id.startsWith("arn:")) {
    const input = { LoadBalancerNames: [id], Tags: [tag] };
    return aws.write(elb, action, (api, options) =>
      Value === undefined ? api.removeTags(input, options) : api.addTags(input, options),
    );
  }
  return aws.write(elbV2, action, (api, options) =>
    Value === undefined
      ? api.removeTags({ ResourceArns: [id], TagKeys: [Key] }, options)
      : api.addTags({ ResourceArns: [id], Tags: [tag] }, options),
  );
}

export async function hasDeletionProtection(
  aws: Aws,
  balancer: Pick<LoadBalancer, "id" | "classic">,
): Promise<boolean> {
  if (balancer.classic) return false;
  const attributes = await aws.list(elbV2, "DescribeLoadBalancerAttributes", async (_, api, options) => [
    (await api.describeLoadBalancerAttributes({ LoadBalancerArn: balancer.id }, options)).Attributes,
    undefined,
  ]);
  return attributes.some(({ Key, Value }) => Key === "deletion_protection.enabled" && Value === "true");
}

/**
 * The healthy targets, as instance ids, IP addresses or ARNs. A target whose health is not checked gets traffic, so it
 * counts as healthy.
 */
export async function healthyTargets(aws: Aws, balancer: LoadBalancer, all: readonly TargetGroup[]): Promise<string[]> {
  if (balancer.classic) {
    return aws.list(elb, "DescribeInstanceHealth", async (_, api, options) => {
      const { InstanceStates } = await api.describeInstanceHealth({ LoadBalancerName: balancer.id }, options);
      return [
        InstanceStates?.filter(({ State }) => State === "InService").map((each) => each.InstanceId ?? ""),
        undefined,
      ];
    });
  }
  const ofGroup = ({ id }: TargetGroup): Promise<string[]> =>
    aws.list(elbV2, "DescribeTargetHealth", async (_, api, options) => {
      const { TargetHealthDescriptions } = await api.describeTargetHealth({ TargetGroupArn: id }, options);
      const healthy = TargetHealthDescriptions?.filter(({ TargetHealth }) =>
        ["healthy", "unavailable", undefined].includes(TargetHealth?.State),
      );
      return [healthy?.map(({ Target }) => Target?.Id ?? ""), undefined];
    });
  return (await Promise.all(all.filter(({ balancerIds }) => balancerIds.includes(balancer.id)).map(ofGroup))).flat();
}

export function deleteBalancer(aws: Aws, balancer: LoadBalancer, lastCheck: LastCheck): Promise<unknown> {
  const { id } = balancer;
  return balancer.classic
    ? aws.write(
        elb,
        "DeleteLoadBalancer",
        (api, options) => api.deleteLoadBalancer({ LoadBalancerName: id }, options),
        lastCheck,
      )
    : aws.write(
        elbV2,
        "DeleteLoadBalancer",
        (api, options) => api.deleteLoadBalancer({ LoadBalancerArn: id }, options),
        lastCheck,
      );
}

export function deleteTargetGroup(aws: Aws, { id }: TargetGroup, lastCheck: LastCheck): Promise<unknown> {
  return aws.write(
    elbV2,
    "DeleteTargetGroup",
    (api, options) => api.deleteTargetGroup({ TargetGroupArn: id }, options),
    lastCheck,
  );
}

type TagsById = [id: string | undefined, tags: Tags][];

async function withTags<Item extends { readonly id: string }>(
  aws: Aws,
  items: readonly Item[],
  readTags: (aws: Aws, ids: string[]) => Promise<TagsById>,
): Promise<(Item & { readonly tags: Tags })[]> {
  const batches = inBatches(
    items.map(({ id }) => id),
    TAGGED_PER_CALL,
  );
  const byId = new Map((await Promise.all(batches.map((ids) => readTags(aws, ids)))).flat());
  return items.map((item) => {
    const tags = byId.get(item.id);
    if (!tags) throw new Obstacle(`elasticloadbalancing:DescribeTags: the reply leaves out ${item.id}`);
    return { ...item, tags };
  });
}

function classicTags(aws: Aws, LoadBalancerNames: string[]): Promise<TagsById> {
  return aws.read(elb, "DescribeTags", async (api, options) => {
    const { TagDescriptions = [] } = await api.describeTags({ LoadBalancerNames }, options);
    return TagDescriptions.map((each) => [each.LoadBalancerName, tagsOf(each.Tags)]);
  });
}

function v2Tags(aws: Aws, ResourceArns: string[]): Promise<TagsById> {
  return aws.read(elbV2, "DescribeTags", async (api, options) => {
    const { TagDescriptions = [] } = await api.describeTags({ ResourceArns }, options);
    return TagDescriptions.map((each) => [each.ResourceArn, tagsOf(each.Tags)]);
  });
}
