import type { Filter } from "@aws-sdk/client-ec2";
import { Obstacle } from "../core/errors";
import type { Aws, LastCheck } from "./connection";
import { ec2, WITH_MANAGED } from "./ec2";
import { byFilterValues, type Described, PAGE_SIZE } from "./ec2-network";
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
export function listInstances(aws: Aws, by: "vpc-id" | "instance-id", values: readonly string[]): Promise<Instance[]> {
  return byFilterValues(values, (Values) =>
    aws.list(ec2, "DescribeInstances", async (NextToken, api, options) => {
      const input = { Filters: [{ Name: by, Values }], MaxResults: PAGE_SIZE, NextToken, ...WITH_MANAGED };
      const page = await api.describeInstances(input, options);
      const instances = page.Reservations?.flatMap(({ Instances = [] }) => Instances)
        .filter((each) => Values.includes((by === "vpc-id" ? each.VpcId : each.InstanceId) ?? ""))
        .map((each): Instance => {
          const tags = tagsOf(each.Tags);
          const state = each.State?.Name ?? "running";
          return {
            type: "instance",
            id: each.InstanceId ?? "",
            name: tags.Name ?? "",
            tags,
            operator: operatorOf(each),
            hostname: each.PrivateDnsName,
            state,
            profileArn: each.IamInstanceProfile?.Arn,
          };
        });
      return [instances?.filter(({ state }) => state !== "terminated"), page.NextToken];
    }),
  );
}

export function listInstanceVolumes(aws: Aws, instanceIds: readonly string[]): Promise<InstanceVolume[]> {
  return byFilterValues(instanceIds, (Values) =>
    aws.list(ec2, "DescribeVolumes", async (NextToken, api, options) => {
      const Filters = [{ Name: "attachment.instance-id", Values }];
      const page = await api.describeVolumes({ Filters, MaxResults: PAGE_SIZE, NextToken, ...WITH_MANAGED }, options);
      const volumes = page.Volumes?.flatMap(({ VolumeId: id = "", Tags, Attachments = [] }) =>
        Attachments.filter((each) => each.DeleteOnTermination).map(({ InstanceId = "" }): InstanceVolume => {
          const tags = tagsOf(Tags);
          return { type: "volume", id, name: tags.Name ?? "", tags, instanceId: InstanceId };
        }),
      );
      return [volumes, page.NextToken];
    }),
  );
}

export function hasTerminationProtection(aws: Aws, { id }: Instance): Promise<boolean> {
  return aws.read(ec2, "DescribeInstanceAttribute", async (api, options) => {
    const reply = await api.describeInstanceAttribute({ InstanceId: id, Attribute: "disableApiTermination" }, options);
    const value = reply.DisableApiTermination?.Value;
    if (value === undefined) throw new Obstacle("ec2:DescribeInstanceAttribute: the reply holds no attribute");
    return value;
  });
}

/** One instance at a time, because EC2 refuses a whole request for one bad id. */
export function terminateInstance(aws: Aws, { id }: Instance, lastCheck: LastCheck): Promise<unknown> {
  return aws.write(
    ec2,
    "TerminateInstances",
    (api, options) => api.terminateInstances({ InstanceIds: [id] }, options),
    lastCheck,
  );
}

export function listLaunchTemplates(aws: Aws, tagKey: string): Promise<LaunchTemplate[]> {
  const Filters: Filter[] = [{ Name: "tag-key", Values: [tagKey] }];
  return aws.list(ec2, "DescribeLaunchTemplates", async (NextToken, api, options) => {
    const page = await api.describeLaunchTemplates({ Filters, MaxResults: 200, NextToken }, options);
    const templates = page.LaunchTemplates?.map(
      (each): LaunchTemplate => ({
        type: "launch-template",
        id: each.LaunchTemplateId ?? "",
        name: each.LaunchTemplateName ?? "",
        tags: tagsOf(each.Tags),
        operator: operatorOf(each),
      }),
    );
    return [templates, page.NextToken];
  });
}

/** The security groups that the template's latest version gives an instance. */
export async function groupsOfTemplate(aws: Aws, { id }: LaunchTemplate): Promise<string[]> {
  const versions = await aws.list(ec2, "DescribeLaunchTemplateVersions", async (NextToken, api, options) => {
    const input = { LaunchTemplateId: id, Versions: ["$Latest"], NextToken };
    const page = await api.describeLaunchTemplateVersions(input, options);
    return [page.LaunchTemplateVersions, page.NextToken];
  });
  return versions.flatMap(({ LaunchTemplateData: { SecurityGroupIds = [], NetworkInterfaces = [] } = {} }) => [
    ...SecurityGroupIds,
    ...NetworkInterfaces.flatMap(({ Groups = [] }) => Groups),
  ]);
}

export function deleteLaunchTemplate(aws: Aws, { id }: LaunchTemplate, lastCheck: LastCheck): Promise<unknown> {
  return aws.write(
    ec2,
    "DeleteLaunchTemplate",
    (api, options) => api.deleteLaunchTemplate({ LaunchTemplateId: id }, options),
    lastCheck,
  );
}
