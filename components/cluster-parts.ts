import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { EksClusterUpgrade } from "../provider";
import { COMMON, pick, READINESS } from "./arguments";
import type { EksClusterArgs } from "./eks-cluster-args";
import { type ServiceRole, serviceRole } from "./service-role";

/** What every part of one `EksCluster` needs. */
export interface Site {
  readonly name: string;
  readonly args: EksClusterArgs;
  readonly parent: pulumi.ComponentResource;
  /** For the AWS resources, if not the one that they would inherit. */
  readonly provider: aws.Provider | undefined;
}

const NODE_POLICIES = ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"];
const TWO_NODES = { minSize: 1, desiredSize: 2, maxSize: 2 };

export function accessConfigOf({ clusterArgs }: EksClusterArgs) {
  return pulumi.output(clusterArgs?.accessConfig).apply((given) => ({
    ...given,
    authenticationMode: given?.authenticationMode ?? "API",
    bootstrapClusterCreatorAdminPermissions: given?.bootstrapClusterCreatorAdminPermissions ?? true,
  }));
}

/** Without creator-admin nobody can log in to write aws-auth, so the first access must come from access entries. */
export function backendFor(args: EksClusterArgs): EksClusterArgs["backend"] {
  return pulumi.all([pulumi.output(args.backend), accessConfigOf(args)]).apply(([backend = "auto", access]) => {
    const closed = access.authenticationMode !== "CONFIG_MAP" && !access.bootstrapClusterCreatorAdminPermissions;
    return backend === "auto" && closed ? "accessEntries" : backend;
  });
}

export function controlPlane(site: Site, clusterName: pulumi.Input<string>, after: pulumi.Resource[]): aws.eks.Cluster {
  const { name, args, parent, provider } = site;
  const { region, subnetIds, version, clusterArgs = {} } = args;
  const { role, attachments } = clusterArgs.roleArn
    ? { role: { arn: clusterArgs.roleArn }, attachments: [] }
    : serviceRole(`${name}-cluster`, "eks.amazonaws.com", ["AmazonEKSClusterPolicy"], { parent, provider });
  const vpcConfig = pulumi
    .output(clusterArgs.vpcConfig)
    .apply((given) => ({ ...given, subnetIds: given?.subnetIds ?? subnetIds }));
  const own = { region, name: clusterName, version, roleArn: role.arn, accessConfig: accessConfigOf(args), vpcConfig };
  // A default name follows the stack's, and renaming a stack must not replace its cluster.
  const ignoreChanges = args.name ? ["version"] : ["version", "name"];
  const dependsOn = [...after, ...attachments];
  return new aws.eks.Cluster(name, { ...clusterArgs, ...own }, { parent, provider, dependsOn, ignoreChanges });
}

export function upgrade(
  { name, args, parent }: Site,
  cluster: aws.eks.Cluster,
  dependsOn: pulumi.Input<pulumi.Resource[]>,
): EksClusterUpgrade {
  const wanted = { ...pick(args, [...COMMON, ...READINESS]), ...args.upgrade };
  const target = { clusterName: cluster.name, version: args.version };
  return new EksClusterUpgrade(name, { ...wanted, ...target }, { parent, dependsOn });
}

export function nodeRole({ name, parent, provider }: Site): ServiceRole {
  return serviceRole(`${name}-nodes`, "ec2.amazonaws.com", NODE_POLICIES, { parent, provider });
}

export function nodeGroups(
  { name, args, parent, provider }: Site,
  cluster: aws.eks.Cluster,
  { role, attachments }: ServiceRole,
  access: pulumi.Resource[],
): aws.eks.NodeGroup[] {
  return Object.entries(args.nodeGroups ?? {}).map(([key, group]) => {
    const { region = args.region, subnetIds = args.subnetIds } = group;
    const { nodeRoleArn = role.arn, scalingConfig = TWO_NODES } = group;
    // The upgrade moves both. A release that the program pins is the program's to move.
    const ignoreChanges = group.releaseVersion ? ["version"] : ["version", "releaseVersion"];
    return new aws.eks.NodeGroup(
      `${name}-${key}`,
      { ...group, region, subnetIds, nodeRoleArn, scalingConfig, clusterName: cluster.name },
      { parent, provider, dependsOn: [...access, ...attachments], ignoreChanges },
    );
  });
}
