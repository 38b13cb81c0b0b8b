import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { autoModeSettings, usesAutoMode } from "./auto-mode";
import type { ClusterContext } from "./context";
import type { EksClusterArgs } from "./eks-cluster-args";
import { allResources, lateError } from "./inputs";
import { createClusterRole } from "./roles";

export function accessConfigOf({ clusterArgs }: EksClusterArgs) {
  return pulumi.output(clusterArgs?.accessConfig).apply((given) => ({
    ...given,
    authenticationMode: given?.authenticationMode ?? "API",
    bootstrapClusterCreatorAdminPermissions: given?.bootstrapClusterCreatorAdminPermissions ?? true,
  }));
}

/** If the creator is not an admin, nobody can log in to write aws-auth, so the mapping must use access entries. */
export function backendFor(args: EksClusterArgs): EksClusterArgs["backend"] {
  return pulumi.all([pulumi.output(args.backend), accessConfigOf(args)]).apply(([backend = "auto", access]) => {
    const needsEntries = access.authenticationMode !== "CONFIG_MAP" && !access.bootstrapClusterCreatorAdminPermissions;
    return backend === "auto" && needsEntries ? "accessEntries" : backend;
  });
}

/** Creates the cluster and its role. The cluster is created after `guards`, and so is destroyed before them. */
export function createControlPlane(
  context: ClusterContext,
  clusterName: pulumi.Input<string>,
  guards: pulumi.Resource[],
): aws.eks.Cluster {
  const { name, args, parent, provider } = context;
  const { region, subnetIds, version, clusterArgs = {} } = args;
  const { role, policies } = clusterArgs.roleArn
    ? { role: { arn: clusterArgs.roleArn }, policies: [] }
    : createClusterRole(context, usesAutoMode(args));
  const autoMode = autoModeSettings(context);
  const vpcConfig = pulumi
    .output(clusterArgs.vpcConfig)
    .apply((given) => ({ ...given, subnetIds: given?.subnetIds ?? subnetIds }));
  const own = { region, name: clusterName, version, roleArn: role.arn, accessConfig: accessConfigOf(args), vpcConfig };
  const ignoreChanges = [
    "version",
    // The default name follows the stack's, and renaming a stack must not replace its cluster.
    ...(args.name ? [] : ["name"]),
    // This default follows Auto Mode, and turning that on or off must not replace the cluster either.
    ...(clusterArgs.bootstrapSelfManagedAddons === undefined ? ["bootstrapSelfManagedAddons"] : []),
  ];
  const dependsOn = allResources(guards, policies, autoMode.policies);
  const cluster = new aws.eks.Cluster(
    name,
    { ...clusterArgs, ...autoMode.clusterArgs, ...own },
    { parent, provider, dependsOn, ignoreChanges },
  );
  // A transformation, or a state that could not be read, can give the cluster another name than its guards have.
  pulumi.all([cluster.name, pulumi.output(clusterName)]).apply(([actual, guarded]) => {
    if (guards.length === 0 || actual === guarded) return;
    throw lateError(
      name,
      `its cluster is "${actual}", but its guards would sweep "${guarded}". Set name: "${actual}".`,
    );
  });
  return cluster;
}
