import type {
  SecurityGroup as Ec2Group,
  NetworkInterface as Ec2Interface,
  SecurityGroupRule as Ec2Rule,
  Filter,
  IpPermission,
} from "@aws-sdk/client-ec2";
import type { Aws } from "./connection";
import { byFilter, ec2, PAGES, WITH_MANAGED } from "./ec2";
import { operatorOf, type Tags, tagsOf } from "./tags";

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
  const vpcs = await byFilter("vpc-id", [vpcId], (Filters) =>
    aws.list(ec2, "DescribeVpcs", { Filters }, ({ Vpcs }) => Vpcs),
  );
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
  const list = (more: Filter[]): Promise<NetworkInterface[]> => {
    const input = { Filters: [{ Name: "vpc-id", Values: [vpcId] }, ...more], ...WITH_MANAGED };
    return aws.list(ec2, "DescribeNetworkInterfaces", input, (page) =>
      page.NetworkInterfaces?.filter(({ VpcId }) => VpcId === vpcId).map(interfaceOf),
    );
  };
  return ids ? byFilter("network-interface-id", ids, list) : list([]);
}

export function listInterfacesBy(
  aws: Aws,
  by: "description" | "attachment.instance-id",
  values: readonly string[],
): Promise<NetworkInterface[]> {
  return byFilter(by, values, (Filters) =>
    aws.list(ec2, "DescribeNetworkInterfaces", { Filters, ...PAGES }, (page) =>
      page.NetworkInterfaces?.map(interfaceOf),
    ),
  );
}

export async function listGroups(
  aws: Aws,
  by: "vpc-id" | "group-id",
  values: readonly string[],
): Promise<SecurityGroup[]> {
  const groups = await byFilter(by, values, (Filters) =>
    aws.list(ec2, "DescribeSecurityGroups", { Filters, ...PAGES }, (page) => page.SecurityGroups?.map(groupOf)),
  );
  return groups.filter(({ id, vpcId }) => values.includes(by === "vpc-id" ? vpcId : id));
}

export async function listRules(aws: Aws, groupIds: readonly string[]): Promise<SecurityGroupRule[]> {
  const rules = await byFilter("group-id", groupIds, (Filters) =>
    aws.list(ec2, "DescribeSecurityGroupRules", { Filters, ...PAGES }, (page) => page.SecurityGroupRules?.map(ruleOf)),
  );
  return rules.filter(({ groupId }) => groupIds.includes(groupId));
}

/** Those of the whole region, since they are rare. One that has failed or ended is left out. */
export async function listVpcAssociations(aws: Aws): Promise<VpcAssociation[]> {
  const all = await aws.list(
    ec2,
    "DescribeSecurityGroupVpcAssociations",
    {},
    (page) => page.SecurityGroupVpcAssociations,
  );
  return all
    .filter(({ State }) => State !== "disassociated" && State !== "association-failed")
    .map(({ GroupId = "", VpcId = "" }) => ({ groupId: GroupId, vpcId: VpcId }));
}

/** The tags that these resources, of any types, have now. One without tags is left out. */
export async function readEc2Tags(aws: Aws, ids: readonly string[]): Promise<Map<string | undefined, Tags>> {
  const all = await byFilter("resource-id", ids, (Filters) =>
    aws.list(ec2, "DescribeTags", { Filters }, ({ Tags }) => Tags),
  );
  return new Map([...Map.groupBy(all, ({ ResourceId }) => ResourceId)].map(([id, tags]) => [id, tagsOf(tags)]));
}

function groupOf(group: Ec2Group): SecurityGroup {
  return {
    type: "security-group",
    id: group.GroupId ?? "",
    name: group.GroupName ?? "",
    tags: tagsOf(group.Tags),
    vpcId: group.VpcId ?? "",
    ownerId: group.OwnerId ?? "",
    description: group.Description ?? "",
    rules: [...(group.IpPermissions ?? []), ...(group.IpPermissionsEgress ?? [])].flatMap(rulesInBrief),
  };
}

function ruleOf(rule: Ec2Rule): SecurityGroupRule {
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
  const peers: { GroupId?: string; Description?: string }[] = [...UserIdGroupPairs, ...IpRanges, ...Ipv6Ranges];
  return peers.map(({ GroupId, Description = "" }) => ({ referencedGroupId: GroupId, description: Description }));
}
