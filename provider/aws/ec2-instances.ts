import type { Aws } from "./connection";
import { byFilter, ec2, WITH_MANAGED } from "./ec2";
import type { Described } from "./ec2-network";
import { operatorOf, tagsOf } from "./tags";

export interface Instance extends Described {
  readonly type: "instance";
  /** As EC2 gives it, and never `terminated`. */
  readonly state: string;
  readonly profileArn?: string | undefined;
}

export interface LaunchTemplate extends Described {
  readonly type: "launch-template";
}

/** A volume that EC2 deletes when its instance is terminated. */
export interface InstanceVolume extends Described {
  readonly type: "volume";
  readonly instanceId: string;
}

/** The instances that have not been terminated: those of a VPC, or those with these ids. */
export async function listInstances(
  aws: Aws,
  by: "vpc-id" | "instance-id",
  values: readonly string[],
): Promise<Instance[]> {
  const instances = await byFilter(by, values, (Filters) =>
    aws.list(ec2, "DescribeInstances", { Filters, ...WITH_MANAGED }, (page) =>
      page.Reservations?.flatMap(({ Instances = [] }) => Instances)
        .filter((each) => values.includes((by === "vpc-id" ? each.VpcId : each.InstanceId) ?? ""))
        .map(
          (each): Instance => ({
            type: "instance",
            id: each.InstanceId ?? "",
            name: tagsOf(each.Tags).Name ?? "",
            tags: tagsOf(each.Tags),
            operator: operatorOf(each),
            hostname: each.PrivateDnsName,
            state: each.State?.Name ?? "running",
            profileArn: each.IamInstanceProfile?.Arn,
          }),
        ),
    ),
  );
  return instances.filter(({ state }) => state !== "terminated");
}

export async function listInstanceVolumes(aws: Aws, instanceIds: readonly string[]): Promise<InstanceVolume[]> {
  const volumes = await byFilter("attachment.instance-id", instanceIds, (Filters) =>
    aws.list(ec2, "DescribeVolumes", { Filters, ...WITH_MANAGED }, ({ Volumes }) => Volumes),
  );
  return volumes.flatMap(({ VolumeId: id = "", Tags, Attachments = [] }) => {
    const volume = { type: "volume", id, name: tagsOf(Tags).Name ?? "", tags: tagsOf(Tags) } as const;
    return Attachments.filter((each) => each.DeleteOnTermination).map(({ InstanceId = "" }) => ({
      ...volume,
      instanceId: InstanceId,
    }));
  });
}

export function hasTerminationProtection(aws: Aws, { id }: Instance): Promise<boolean> {
  const input = { InstanceId: id, Attribute: "disableApiTermination" } as const;
  return aws.read(ec2, "DescribeInstanceAttribute", input, (reply) => reply.DisableApiTermination?.Value);
}

export async function listLaunchTemplates(aws: Aws, tagKey: string): Promise<LaunchTemplate[]> {
  const input = { Filters: [{ Name: "tag-key", Values: [tagKey] }], MaxResults: 200 };
  const templates = await aws.list(ec2, "DescribeLaunchTemplates", input, (page) => page.LaunchTemplates);
  return templates.map((each) => ({
    type: "launch-template",
    id: each.LaunchTemplateId ?? "",
    name: each.LaunchTemplateName ?? "",
    tags: tagsOf(each.Tags),
    operator: operatorOf(each),
  }));
}

/** The security groups that the template's latest version gives an instance. */
export async function groupsOfTemplate(aws: Aws, { id }: LaunchTemplate): Promise<string[]> {
  const input = { LaunchTemplateId: id, Versions: ["$Latest"] };
  const versions = await aws.list(ec2, "DescribeLaunchTemplateVersions", input, (page) => page.LaunchTemplateVersions);
  return versions.flatMap(({ LaunchTemplateData: { SecurityGroupIds = [], NetworkInterfaces = [] } = {} }) => [
    ...SecurityGroupIds,
    ...NetworkInterfaces.flatMap(({ Groups = [] }) => Groups),
  ]);
}
