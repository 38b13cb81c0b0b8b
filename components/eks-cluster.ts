import type * as aws from "@pulumi/aws";
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { EksClusterUpgrade } from "../provider";
import { addonProblems } from "./addon-arguments";
import { conflictResolutionFor, createAddons, upgradeAddons, warnAboutAddons } from "./addons";
import { argumentNameProblems, COMMON_ARGS, pick, READINESS_ARGS, throwIfAny } from "./arguments";
import { createAwsProvider } from "./aws-provider";
import { buildChain } from "./chain";
import type { ClusterContext } from "./context";
import { accessConfigOf, backendFor, createControlPlane } from "./control-plane";
import { createRecordingGuard, createSweepingGuard } from "./disk-guards";
import type { EksClusterArgs } from "./eks-cluster-args";
import { createNetworkGuard } from "./network-guard";
import { createNodeGroups, nodeGroupArgs } from "./node-groups";
import { afterReadingState } from "./provider-change";
import { createNodeRole } from "./roles";
import { findStored } from "./stored";

const TYPE = "eks-converge:index:EksCluster";

/** An EKS cluster with its roles, node groups and add-ons. One run makes it ready, and a new `version` upgrades it. */
export class EksCluster extends pulumi.ComponentResource {
  readonly cluster: aws.eks.Cluster;
  /** The role of each node group that has no `nodeRoleArn`. */
  readonly nodeRole: aws.iam.Role;
  /** The cluster's name. It resolves once every resource of the component is done. */
  readonly clusterName: pulumi.Output<string>;
  /** A kubeconfig that holds no token. It resolves once every resource of the component is done. */
  readonly kubeconfig: pulumi.Output<string>;
  /** Resources that use this provider are created after the component's, and destroyed before them. */
  readonly provider: k8s.Provider;

  constructor(name: string, given: EksClusterArgs, opts: pulumi.ComponentResourceOptions = {}) {
    throwIfAny(`EksCluster "${name}"`, argumentProblems(given));
    super(TYPE, name, {}, afterReadingState(TYPE, name, given, opts));
    const args = { ...given, region: given.region ?? given.clusterArgs?.region, backend: backendFor(given) };
    const context: ClusterContext = { name, args, parent: this, provider: createAwsProvider(name, args, this) };
    const addonsToUpgrade = upgradeAddons(context);
    warnAboutAddons(context);
    const nodeRole = createNodeRole(context);
    const stored = findStored(name, this, nodeRole.role);
    const cluster = createControlPlane(context, stored, nodeGroupArgs(context, nodeRole), (clusterName) => [
      ...createSweepingGuard(context, clusterName),
      ...createNetworkGuard(context, clusterName, opts.dependsOn),
    ]);
    const onConflict = conflictResolutionFor(context, cluster, stored);
    const chain = buildChain(args, {
      parent: this,
      name,
      clusterName: cluster.name,
      version: args.version,
      authenticationMode: () => accessConfigOf(args).authenticationMode,
      upgrade: (dependsOn) => {
        const settings = { ...pick(args, [...COMMON_ARGS, ...READINESS_ARGS]), ...args.upgrade };
        const target = { clusterName: cluster.name, version: args.version, addons: addonsToUpgrade };
        return new EksClusterUpgrade(name, { ...settings, ...target }, { parent: this, dependsOn });
      },
      afterAccess: (access) => {
        const nodeAddons = createAddons(context, cluster, onConflict, "before nodes", access);
        const groups = createNodeGroups(context, cluster, nodeRole, stored, [...access, ...nodeAddons]);
        const otherAddons = createAddons(context, cluster, onConflict, "after nodes", [
          ...access,
          ...nodeAddons,
          ...groups,
        ]);
        return [...nodeAddons, ...groups, ...otherAddons, ...createRecordingGuard(context, cluster.name, access)];
      },
    });
    this.cluster = cluster;
    this.nodeRole = nodeRole.role;
    this.clusterName = chain.clusterName;
    this.kubeconfig = chain.kubeconfig;
    this.provider = chain.provider;
    this.registerOutputs({ clusterName: this.clusterName, kubeconfig: this.kubeconfig });
  }
}

function argumentProblems(args: EksClusterArgs): string[] {
  const optional = [
    "name",
    "nodeGroups",
    "addons",
    "clusterArgs",
    "upgrade",
    "orphanDisks",
    "orphanNetwork",
    "allowReplacement",
  ];
  return [
    ...argumentNameProblems(args, ["subnetIds", "version"], optional),
    // The number 1.30 is 1.3, and the cluster would be created before the upgrade could reject it.
    ...(typeof args.version === "number" ? ['version must be a string, such as "1.30"'] : []),
    ...(typeof (args.allowReplacement ?? false) === "boolean" ? [] : ["allowReplacement must be true or false"]),
    ...addonProblems(args),
  ];
}
