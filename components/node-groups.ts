import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { Values } from "../provider/core/values";
import type { ClusterContext } from "./context";
import type { ManagedNodeGroup, NodeGroupSize } from "./eks-cluster-args";
import { allResources, settled } from "./inputs";
import { NODE_GROUP_NAME, prefixIfNeeded } from "./names";
import type { ServiceRole } from "./roles";
import { NODE_GROUP_TYPE, type Stored } from "./stored";

type Size = pulumi.Unwrap<NodeGroupSize>;
type Group = ManagedNodeGroup & Pick<aws.eks.NodeGroupArgs, "subnetIds" | "nodeRoleArn">;

const UP_TO_TWO = { minSize: 1, maxSize: 2 };

/** The arguments of each node group, with the component's defaults. */
export function nodeGroupArgs({ args }: ClusterContext, { role }: ServiceRole): Record<string, Group> {
  const groups = Object.entries(args.nodeGroups ?? {}).map(([key, group]) => {
    const { region = args.region, subnetIds = args.subnetIds, nodeRoleArn = role.arn } = group;
    return [key, { ...group, region, subnetIds, nodeRoleArn }];
  });
  return Object.fromEntries(groups);
}

export function createNodeGroups(
  context: ClusterContext,
  cluster: aws.eks.Cluster,
  nodeRole: ServiceRole,
  stored: Promise<Stored>,
  dependsOn: pulumi.CustomResource[],
): aws.eks.NodeGroup[] {
  const { parent, provider } = context;
  return Object.entries(nodeGroupArgs(context, nodeRole)).map(([key, group]) => {
    const name = `${context.name}-${key}`;
    const isNamed = Boolean(group.nodeGroupName || group.nodeGroupNamePrefix);
    const nodeGroupNamePrefix = isNamed ? group.nodeGroupNamePrefix : prefixIfNeeded(name, NODE_GROUP_NAME);
    const ignoreChanges = [
      "version",
      // The upgrade changes the AMI release too. If the program pins one, the program must be able to change it.
      ...(group.releaseVersion ? [] : ["releaseVersion"]),
      // The default prefix follows the component's name, and another prefix, or none, would replace the group.
      ...(isNamed ? [] : ["nodeGroupNamePrefix"]),
    ];
    const scalingConfig = pulumi.output<NodeGroupSize>(group.scalingConfig ?? UP_TO_TWO).apply(async (size) => {
      if (size.desiredSize != null) return { ...size, desiredSize: size.desiredSize };
      const before = (await stored).outputsOf(NODE_GROUP_TYPE, `-${key}`);
      if (!before) return { ...size, desiredSize: group.scalingConfig ? size.minSize : size.maxSize };
      // The upgrade can take hours, so the count is read after it.
      await settled(dependsOn.map(({ id }) => id));
      return withLiveCount(context, size, before, ignoreChanges);
    });
    // The class copies its options, so a transformation hands it the list that `withLiveCount` adds to.
    const keepList: pulumi.ResourceTransformation = ({ props, opts }) => ({ props, opts: { ...opts, ignoreChanges } });
    return new aws.eks.NodeGroup(
      name,
      { ...group, nodeGroupNamePrefix, scalingConfig, clusterName: cluster.name },
      { parent, provider, dependsOn: allResources(dependsOn, nodeRole.policies), transformations: [keepList] },
    );
  });
}

/**
 * The AWS provider sends a count with every change of the limits, so it must be the live one and not the stored one.
 * While the limits stay, the count is ignored, so that an autoscaler's work is no diff.
 */
async function withLiveCount(
  { parent, provider }: ClusterContext,
  { minSize, maxSize }: Size,
  stored: Values,
  ignoreChanges: string[],
): Promise<Required<Size> & { desiredSize: number }> {
  const { clusterName, nodeGroupName, region, scalingConfig: before } = stored as pulumi.Unwrap<aws.eks.NodeGroupArgs>;
  const limitsStay = before.minSize === minSize && before.maxSize === maxSize;
  if (limitsStay) ignoreChanges.push("scalingConfig.desiredSize");
  const live = await aws.eks
    .getNodeGroup({ clusterName, nodeGroupName: nodeGroupName ?? "", region }, { parent, provider })
    // The group may have been deleted, and no count is sent to a group whose limits stay.
    .catch((error: unknown) => (limitsStay ? undefined : Promise.reject(error)));
  const count = live?.scalingConfigs?.[0]?.desiredSize ?? before.desiredSize;
  return { minSize, maxSize, desiredSize: Math.min(maxSize, Math.max(minSize, count)) };
}
