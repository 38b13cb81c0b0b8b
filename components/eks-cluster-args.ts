import type * as aws from "@pulumi/aws";
import type * as pulumi from "@pulumi/pulumi";
import type { EksClusterUpgradeArgs, OrphanDiskGuardArgs, OrphanNetworkGuardArgs } from "../provider";
import type { ChainArgs } from "./arguments";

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
  /** On destroy, delete what the cluster's controllers left in its VPC. `vpcId` defaults to that of the first subnet. */
  orphanNetwork?: boolean | Partial<Omit<OrphanNetworkGuardArgs, "clusterName">>;
}
