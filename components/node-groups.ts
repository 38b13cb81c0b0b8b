import * as aws from "@pulumi/aws";
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterContext } from "./context";
import { allResources } from "./inputs";
import { NODE_GROUP_NAME, prefixIfNeeded } from "./names";
import type { ServiceRole } from "./roles";

const TWO_NODES = { minSize: 1, desiredSize: 2, maxSize: 2 };

export function createNodeGroups(
  { name: component, args, parent, provider }: ClusterContext,
  cluster: aws.eks.Cluster,
  { role, policies }: ServiceRole,
  dependsOn: pulumi.Resource[],
): aws.eks.NodeGroup[] {
  return Object.entries(args.nodeGroups ?? {}).map(([key, group]) => {
    const name = `${component}-${key}`;
    const { region = args.region, subnetIds = args.subnetIds } = group;
    const { nodeRoleArn = role.arn, scalingConfig = TWO_NODES } = group;
    const isNamed = Boolean(group.nodeGroupName || group.nodeGroupNamePrefix);
    const prefix = isNamed ? undefined : prefixIfNeeded(name, NODE_GROUP_NAME);
    const ignoreChanges = [
      "version",
      // The upgrade changes the AMI release too. If the program pins one, the program must be able to change it.
      ...(group.releaseVersion ? [] : ["releaseVersion"]),
      // The default prefix follows the component's name, and another prefix, or none, would replace the group.
      ...(isNamed ? [] : ["nodeGroupNamePrefix"]),
    ];
    const nodeGroupNamePrefix = group.nodeGroupNamePrefix ?? prefix;
    return new aws.eks.NodeGroup(
      name,
      { ...group, nodeGroupNamePrefix, region, subnetIds, nodeRoleArn, scalingConfig, clusterName: cluster.name },
      { parent, provider, dependsOn: allResources(dependsOn, policies), ignoreChanges },
    );
  });
}
