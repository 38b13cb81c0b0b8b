import * as aws from "@pulumi/aws";
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { EksClusterUpgrade, type EksClusterUpgradeArgs, OrphanDiskGuard, type OrphanDiskGuardArgs } from "../provider";
import { inheritAwsSettings } from "../provider/pulumi/aws-settings";
import { type ChainArgs, COMMON, checkNames, pick, READINESS } from "./arguments";
import { buildChain } from "./chain";
import { serviceRole } from "./service-role";

/** The arguments of an `aws.eks.NodeGroup`. It gets the cluster's subnets, the node role and two nodes by default. */
export type ManagedNodeGroup = Partial<Omit<aws.eks.NodeGroupArgs, "clusterName" | "version">>;

export interface EksClusterArgs extends ChainArgs {
  /** The cluster's name. Defaults to the component's name, a hyphen and the stack's. */
  name?: pulumi.Input<string>;
  /** The subnets of the control plane, and of node groups that name none. */
  subnetIds: pulumi.Input<pulumi.Input<string>[]>;
  /** The Kubernetes version, as text. A change goes through `EksClusterUpgrade`. */
  version: pulumi.Input<string>;
  /** Managed node groups, by name. */
  nodeGroups?: Record<string, ManagedNodeGroup>;
  /** Further arguments of the `aws.eks.Cluster`. The authentication mode defaults to `API`, with the creator as admin. */
  clusterArgs?: Partial<Omit<aws.eks.ClusterArgs, "name" | "version" | "vpcConfig">> & {
    vpcConfig?: pulumi.Input<Partial<aws.types.input.eks.ClusterVpcConfig>>;
  };
  /** Further arguments of the `EksClusterUpgrade`. */
  upgrade?: Omit<EksClusterUpgradeArgs, "clusterName" | "version">;
  /** On destroy, snapshot and delete the cluster's leftover volumes whose reclaim policy was `Delete`. */
  orphanDisks?: boolean | Omit<OrphanDiskGuardArgs, "cloud" | "project" | "clusterName">;
}

const NODE_POLICIES = ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"];
const TWO_NODES = { minSize: 1, desiredSize: 2, maxSize: 2 };

/** An EKS cluster with its roles and node groups, ready for workloads in one run, and upgraded by changing `version`. */
export class EksCluster extends pulumi.ComponentResource {
  readonly cluster: aws.eks.Cluster;
  /** The role of node groups that name no other. */
  readonly nodeRole: aws.iam.Role;
  /** The cluster's name, once everything is done. */
  readonly clusterName: pulumi.Output<string>;
  /** A kubeconfig without a token, once everything is done. */
  readonly kubeconfig: pulumi.Output<string>;
  /** Its resources start after everything here, and are destroyed before it. */
  readonly provider: k8s.Provider;

  constructor(name: string, args: EksClusterArgs, opts: pulumi.ComponentResourceOptions = {}) {
    const optional = ["name", "nodeGroups", "clusterArgs", "upgrade", "orphanDisks"];
    checkNames(`EksCluster "${name}"`, args, ["subnetIds", "version"], optional);
    if (typeof args.version === "number")
      throw new pulumi.RunError(`EksCluster "${name}": version must be text, such as "1.30"`);
    super("eks-converge:index:EksCluster", name, {}, opts);
    const { subnetIds, version, clusterArgs = {}, orphanDisks } = args;
    const region = args.region ?? clusterArgs.region;
    const common = { ...pick(args, COMMON), region };
    const onAws = { parent: this, provider: providerFor(name, args, this) };
    const clusterName = args.name ?? `${name}-${pulumi.getStack()}`;

    const guard = (
      suffix: string,
      more: Partial<OrphanDiskGuardArgs>,
      dependsOn: pulumi.Resource[],
    ): OrphanDiskGuard[] => {
      if (!orphanDisks) return [];
      const wanted = {
        action: "delete" as const,
        sweepOn: ["destroy" as const],
        ...(orphanDisks === true ? {} : orphanDisks),
      };
      const all = { ...common, ...wanted, cloud: "aws" as const, clusterName, ...more };
      return [new OrphanDiskGuard(`${name}-${suffix}`, all, { parent: this, dependsOn })];
    };
    // The cluster depends on this guard, so that destroy reaches it once the cluster is gone.
    const sweeper = guard("sweep", {}, []);

    const own = clusterArgs.roleArn
      ? undefined
      : serviceRole(`${name}-cluster`, "eks.amazonaws.com", ["AmazonEKSClusterPolicy"], onAws);
    const nodes = serviceRole(`${name}-nodes`, "ec2.amazonaws.com", NODE_POLICIES, onAws);
    const accessConfig = pulumi.output(clusterArgs.accessConfig).apply((given) => ({
      authenticationMode: given?.authenticationMode ?? "API",
      bootstrapClusterCreatorAdminPermissions: given?.bootstrapClusterCreatorAdminPermissions ?? true,
    }));
    const vpcConfig = pulumi.output(clusterArgs.vpcConfig).apply((given) => ({ subnetIds, ...given }));
    const roleArn = clusterArgs.roleArn ?? own?.role.arn ?? "";
    const cluster = new aws.eks.Cluster(
      name,
      { ...clusterArgs, region, name: clusterName, version, roleArn, accessConfig, vpcConfig },
      // A default name follows the stack's, and renaming a stack must not replace its cluster.
      {
        ...onAws,
        dependsOn: [...sweeper, ...(own?.attachments ?? [])],
        ignoreChanges: args.name ? ["version"] : ["version", "name"],
      },
    );

    const chain = buildChain(
      { ...args, region },
      {
        parent: this,
        name,
        clusterName: cluster.name,
        version,
        authenticationMode: () => accessConfig.authenticationMode,
        beforeGate: (dependsOn) => {
          const upgrade = { ...common, ...pick(args, READINESS), ...args.upgrade, clusterName: cluster.name, version };
          return new EksClusterUpgrade(name, upgrade, { parent: this, dependsOn });
        },
        afterAccess: (access) => [
          ...Object.entries(args.nodeGroups ?? {}).map(([key, group]) => {
            const defaults = { region, subnetIds, nodeRoleArn: nodes.role.arn, scalingConfig: TWO_NODES };
            const ignoreChanges = group.releaseVersion ? ["version"] : ["version", "releaseVersion"];
            const options = { ...onAws, dependsOn: [...access, ...nodes.attachments], ignoreChanges };
            return new aws.eks.NodeGroup(
              `${name}-${key}`,
              { ...defaults, ...group, clusterName: cluster.name },
              options,
            );
          }),
          // Destroyed after the workloads and while there is still access, it records each volume's reclaim policy.
          ...guard("record", { clusterName: cluster.name, sweepOn: ["destroy"], requireFree: false }, access),
        ],
      },
    );
    this.cluster = cluster;
    this.nodeRole = nodes.role;
    this.clusterName = chain.clusterName;
    this.kubeconfig = chain.kubeconfig;
    this.provider = chain.provider;
    this.registerOutputs({ clusterName: this.clusterName, kubeconfig: this.kubeconfig });
  }
}

/** An identity in the arguments must also be the one that makes the cluster, so it gets a provider of its own. */
function providerFor(name: string, args: EksClusterArgs, parent: pulumi.ComponentResource): aws.Provider | undefined {
  if (args.profile === undefined && args.assumeRoles === undefined) return undefined;
  const inherited = inheritAwsSettings({ parent });
  const names = ["region", "profile", "assumeRoles", "allowedAccountIds", "forbiddenAccountIds"] as const;
  const settings = names.map((setting) => [setting, args[setting] ?? inherited.then(({ values }) => values[setting])]);
  return new aws.Provider(name, Object.fromEntries(settings), { parent });
}
