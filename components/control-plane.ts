import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { autoModeSettings, usesAutoMode } from "./auto-mode";
import type { ClusterContext } from "./context";
import type { EksClusterArgs, ManagedNodeGroup } from "./eks-cluster-args";
import { allResources, lateError } from "./inputs";
import { defaultClusterName } from "./names";
import { refuseReplacement } from "./replacement";
import { createClusterRole } from "./roles";
import { CLUSTER_TYPE, type Stored } from "./stored";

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

/** Creates the cluster and its role. The cluster is created after its guards, and so is destroyed before them. */
export function createControlPlane(
  context: ClusterContext,
  stored: Promise<Stored>,
  nodeGroups: Record<string, ManagedNodeGroup>,
  createGuards: (clusterName: pulumi.Output<string>) => pulumi.Resource[],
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
  const own = { region, name: args.name, version, roleArn: role.arn, accessConfig: accessConfigOf(args), vpcConfig };
  const inputs = { ...clusterArgs, ...autoMode.clusterArgs, ...own };
  // The guards come before the cluster, so its name comes from the state. Waiting for it holds both back until the
  // arguments have been checked.
  const storedName = stored.then(async (found) => {
    await refuseReplacement(context, found, inputs, nodeGroups);
    return String(found.outputsOf(CLUSTER_TYPE)?.name ?? defaultClusterName(name, pulumi.getStack()));
  });
  const clusterName = pulumi.all([pulumi.output(args.name), storedName]).apply(([given, kept]) => given ?? kept);
  const guards = createGuards(clusterName);
  const ignoreChanges = [
    "version",
    // The default name follows the stack's, and renaming a stack must not replace its cluster.
    ...(args.name ? [] : ["name"]),
    // These mean nothing once the cluster exists, and a change would replace it.
    "bootstrapSelfManagedAddons",
    "accessConfig.bootstrapClusterCreatorAdminPermissions",
  ];
  const dependsOn = allResources(guards, policies, autoMode.policies);
  const cluster = new aws.eks.Cluster(
    name,
    { ...inputs, name: clusterName },
    { parent, provider, dependsOn, ignoreChanges },
  );
  // A transformation, or a state that could not be read, can give the cluster another name than its guards have.
  pulumi.all([cluster.name, clusterName]).apply(([actual, guarded]) => {
    if (guards.length === 0 || actual === guarded) return;
    throw lateError(
      name,
      `its cluster is "${actual}", but its guards would sweep "${guarded}". Set name: "${actual}".`,
    );
  });
  return cluster;
}
