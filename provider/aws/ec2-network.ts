import type {
  EC2,
  NetworkInterface as Ec2Interface,
  SecurityGroupRule as Ec2Rule,
  IpPermission,
} from "@aws-sdk/client-ec2";
import { inBatches } from "../core/batches";
import type { Aws, LastCheck } from "./connection";
import { ec2, VALUES_PER_FILTER, WITH_MANAGED } from "./ec2";
import { unlessRefused } from "./errors";
import type { AwsRequest } from "./service";
import { operatorOf, type Tags, tagsOf } from "./tags";

/** Larger pages are allowed, but parsing one takes many times its size in memory. */
export const PAGE_SIZE = 500;

/** What every resource in a VPC has. */
export interface Described {
  readonly id: string;
  /** Empty if it has none. */
  readonly name: string;
  readonly tags: Tags;
  /** The service that AWS says manages it. */
  readonly operator?: string | undefined;
  readonly hostname?: string | undefined;
}

export interface Vpc {
  readonly ownerId: string;
  readonly cidrs: readonly string[];
}

export interface NetworkInterface extends Described {
  readonly type: "network-interface";
  readonly description: string;
  readonly ownerId: string;
  readonly detached: boolean;
  /** The instance that it is attached to. */
  readonly instanceId: string | undefined;
  readonly deleteOnTermination: boolean;
  readonly groupIds: readonly string[];
  readonly addresses: readonly string[];
  /** The CIDR blocks that are delegated to it. */
  readonly prefixes: readonly string[];
}

export interface SecurityGroup extends Described {
  readonly type: "security-group";
  readonly vpcId: string;
  readonly ownerId: string;
  readonly description: string;
  /** A summary of its rules, without their ids. Only `listRules` gives those. */
  readonly rules: readonly Pick<SecurityGroupRule, "referencedGroupId" | "description">[];
}

export interface SecurityGroupRule extends Described {
  readonly type: "security-group-rule";
  readonly groupId: string;
  readonly egress: boolean;
  readonly referencedGroupId?: string | undefined;
  readonly description: string;
}

/** It lets a group be used in a VPC other than its own. */
export interface VpcAssociation {
  readonly groupId: string;
  readonly vpcId: string;
}

/** `undefined` only when EC2 lists no such VPC. */
export async function describeVpc(aws: Aws, vpcId: string): Promise<Vpc | undefined> {
  const vpcs = await aws.list(ec2, "DescribeVpcs", async (NextToken, api, options) => {
    const page = await api.describeVpcs({ Filters: [{ Name: "vpc-id", Values: [vpcId] }], NextToken }, options);
    return [page.Vpcs, page.NextToken];
  });
  const vpc = vpcs.find(({ VpcId }) => VpcId === vpcId);
  if (!vpc) return undefined;
  const cidrs = [
    ...(vpc.CidrBlockAssociationSet ?? []).map((each) => [each.CidrBlock, each.CidrBlockState?.State]),
    ...(vpc.Ipv6CidrBlockAssociationSet ?? []).map((each) => [each.Ipv6CidrBlock, each.Ipv6CidrBlockState?.State]),
  ].flatMap(([cidr, state]) => (cidr && state === "associated" ? [cidr] : []));
  return { ownerId: vpc.OwnerId ?? "", cidrs };
}

/** The VPC's interfaces, or those of them that have these ids. */
export function listInterfaces(aws: Aws, vpcId: string, ids?: readonly string[]): Promise<NetworkInterface[]> {
  const list = (batch?: string[]): Promise<NetworkInterface[]> =>
    aws.list(ec2, "DescribeNetworkInterfaces", async (NextToken, api, options) => {
      const byId = batch ? [{ Name: "network-interface-id", Values: batch }] : [];
      const Filters = [{ Name: "vpc-id", Values: [vpcId] }, ...byId];
      const input = { Filters, MaxResults: PAGE_SIZE, NextToken, ...WITH_MANAGED };
      const page = await api.describeNetworkInterfaces(input, options);
      return [page.NetworkInterfaces?.filter(({ VpcId }) => VpcId === vpcId).map(interfaceOf), page.NextToken];
    });
  return ids ? byFilterValues(ids, list) : list();
}

export function listInterfacesDescribedAs(aws: Aws, descriptions: readonly string[]): Promise<NetworkInterface[]> {
  return byFilterValues(descriptions, (Values) =>
    aws.list(ec2, "DescribeNetworkInterfaces", async (NextToken, api, options) => {
      const input = { Filters: [{ Name: "description", Values }], MaxResults: PAGE_SIZE, NextToken };
      const page = await api.describeNetworkInterfaces(input, options);
      return [page.NetworkInterfaces?.map(interfaceOf), page.NextToken];
    }),
  );
}

export function listGroups(aws: Aws, by: "vpc-id" | "group-id", values: readonly string[]): Promise<SecurityGroup[]> {
  return byFilterValues(values, (Values) =>
    aws.list(ec2, "DescribeSecurityGroups", async (NextToken, api, options) => {
      const input = { Filters: [{ Name: by, Values }], MaxResults: PAGE_SIZE, NextToken };
      const page = await api.describeSecurityGroups(input, options);
      const groups = page.SecurityGroups?.map(
        (group): SecurityGroup => ({
          type: "security-group",
          id: group.GroupId ?? "",
          name: group.GroupName ?? "",
          tags: tagsOf(group.Tags),
          vpcId: group.VpcId ?? "",
          ownerId: group.OwnerId ?? "",
          description: group.Description ?? "",
          rules: [...(group.IpPermissions ?? []), ...(group.IpPermissionsEgress ?? [])].flatMap(rulesInBrief),
        }),
      );
      return [groups?.filter(({ id, vpcId }) => Values.includes(by === "vpc-id" ? vpcId : id)), page.NextToken];
    }),
  );
}

export function listRules(aws: Aws, groupIds: readonly string[]): Promise<SecurityGroupRule[]> {
  return byFilterValues(groupIds, (Values) =>
    aws.list(ec2, "DescribeSecurityGroupRules", async (NextToken, api, options) => {
      const input = { Filters: [{ Name: "group-id", Values }], MaxResults: PAGE_SIZE, NextToken };
      const page = await api.describeSecurityGroupRules(input, options);
      const rules = page.SecurityGroupRules?.map((rule): SecurityGroupRule => {
        return {
          type: "security-group-rule",
          id: rule.SecurityGroupRuleId ?? "",
          name: ruleInWords(rule),
          tags: tagsOf(rule.Tags),
          groupId: rule.GroupId ?? "",
          egress: rule.IsEgress === true,
          referencedGroupId: rule.ReferencedGroupInfo?.GroupId,
          description: rule.Description ?? "",
        };
      });
      return [rules?.filter(({ groupId }) => Values.includes(groupId)), page.NextToken];
    }),
  );
}

/** Those of the whole region, since they are rare. One that has failed or ended is left out. */
export function listVpcAssociations(aws: Aws): Promise<VpcAssociation[]> {
  return aws.list(ec2, "DescribeSecurityGroupVpcAssociations", async (NextToken, api, options) => {
    const page = await api.describeSecurityGroupVpcAssociations({ NextToken }, options);
    const standing = page.SecurityGroupVpcAssociations?.filter(
      ({ State }) => State !== "disassociated" && State !== "association-failed",
    );
    return [standing?.map(({ GroupId = "", VpcId = "" }) => ({ groupId: GroupId, vpcId: VpcId })), page.NextToken];
  });
}

/** The tags that these resources, of any types, have now. One without tags is left out. */
export async function readEc2Tags(aws: Aws, ids: readonly string[]): Promise<Map<string | undefined, Tags>> {
  const all = await byFilterValues(ids, (Values) =>
    aws.list(ec2, "DescribeTags", async (NextToken, api, options) => {
      const page = await api.describeTags({ Filters: [{ Name: "resource-id", Values }], NextToken }, options);
      return [page.Tags, page.NextToken];
    }),
  );
  return new Map([...Map.groupBy(all, ({ ResourceId }) => ResourceId)].map(([id, tags]) => [id, tagsOf(tags)]));
}

/** Throws if the credentials may not delete the group or revoke the rule. It is a dry run, and changes nothing. */
export async function checkMayRemove(aws: Aws, item: SecurityGroup | SecurityGroupRule): Promise<void> {
  const request =
    item.type === "security-group"
      ? aws.read(ec2, "DeleteSecurityGroup", (api, options) =>
          api.deleteSecurityGroup({ GroupId: item.id, DryRun: true }, options),
        )
      : aws.read(ec2, ...revocation(item, true));
  await unlessRefused("DryRunOperation", request);
}

export function deleteInterface(aws: Aws, { id }: NetworkInterface, lastCheck: LastCheck): Promise<unknown> {
  return aws.write(
    ec2,
    "DeleteNetworkInterface",
    (api, options) => api.deleteNetworkInterface({ NetworkInterfaceId: id }, options),
    lastCheck,
  );
}

export function deleteGroup(aws: Aws, { id }: SecurityGroup, lastCheck: LastCheck): Promise<unknown> {
  return aws.write(
    ec2,
    "DeleteSecurityGroup",
    (api, options) => api.deleteSecurityGroup({ GroupId: id }, options),
    lastCheck,
  );
}

export function revokeRule(aws: Aws, rule: SecurityGroupRule, lastCheck: LastCheck): Promise<unknown> {
  const [action, request] = revocation(rule);
  return aws.write(ec2, action, request, lastCheck);
}

function revocation({ id, groupId, egress }: SecurityGroupRule, DryRun?: true): [string, AwsRequest<EC2, unknown>] {
  const input = { GroupId: groupId, SecurityGroupRuleIds: [id], DryRun };
  return egress
    ? ["RevokeSecurityGroupEgress", (api, options) => api.revokeSecurityGroupEgress(input, options)]
    : ["RevokeSecurityGroupIngress", (api, options) => api.revokeSecurityGroupIngress(input, options)];
}

/** A filter without values would select everything, so no values mean no request. */
export async function byFilterValues<Item>(
  values: readonly string[],
  list: (batch: string[]) => Promise<Item[]>,
): Promise<Item[]> {
  return (await Promise.all(inBatches([...new Set(values)], VALUES_PER_FILTER).map((batch) => list(batch)))).flat();
}

function interfaceOf(eni: Ec2Interface): NetworkInterface {
  const tags = tagsOf(eni.TagSet);
  const attachment = eni.Attachment?.Status === "detached" ? undefined : eni.Attachment;
  const known = (values: readonly (string | undefined)[]): string[] => values.filter((value) => value !== undefined);
  return {
    type: "network-interface",
    id: eni.NetworkInterfaceId ?? "",
    name: tags.Name ?? eni.Description ?? "",
    tags,
    operator: operatorOf(eni) ?? (eni.RequesterManaged ? "an AWS service" : undefined),
    description: eni.Description ?? "",
    ownerId: eni.OwnerId ?? "",
    detached: eni.Status === "available" && !attachment,
    instanceId: attachment?.InstanceId,
    deleteOnTermination: attachment?.DeleteOnTermination === true,
    groupIds: known((eni.Groups ?? []).map(({ GroupId }) => GroupId)),
    addresses: known([
      ...(eni.PrivateIpAddresses ?? []).map(({ PrivateIpAddress }) => PrivateIpAddress),
      ...(eni.Ipv6Addresses ?? []).map(({ Ipv6Address }) => Ipv6Address),
    ]),
    prefixes: known([
      ...(eni.Ipv4Prefixes ?? []).map(({ Ipv4Prefix }) => Ipv4Prefix),
      ...(eni.Ipv6Prefixes ?? []).map(({ Ipv6Prefix }) => Ipv6Prefix),
    ]),
  };
}

/** All that it takes to add the rule again, such as `sg-1 from sg-2, tcp 5432, "From the shop"`. */
function ruleInWords(rule: Ec2Rule): string {
  const { IpProtocol: protocol = "-1", FromPort: from = -1, ToPort: to = -1, Description } = rule;
  const peer = rule.ReferencedGroupInfo?.GroupId ?? rule.CidrIpv4 ?? rule.CidrIpv6 ?? rule.PrefixListId;
  // For ICMP the two ports are the type and the code.
  const ports = protocol.startsWith("icmp") ? `type ${from} code ${to}` : from === to ? from : `${from}-${to}`;
  const traffic = protocol === "-1" ? "all traffic" : from === -1 ? `protocol ${protocol}` : `${protocol} ${ports}`;
  return `${rule.GroupId} ${rule.IsEgress ? "to" : "from"} ${peer}, ${traffic}${Description ? `, "${Description}"` : ""}`;
}

function rulesInBrief({ UserIdGroupPairs = [], IpRanges = [], Ipv6Ranges = [] }: IpPermission): SecurityGroup["rules"] {
  return [
    ...UserIdGroupPairs.map(({ GroupId, Description = "" }) => ({
      referencedGroupId: GroupId,
      description: Description,
    })),
    ...[...IpRanges, ...Ipv6Ranges].map(({ Description = "" }) => ({ description: Description })),
  ];
}
