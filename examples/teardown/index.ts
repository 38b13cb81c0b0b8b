import * as pulumi from "@pulumi/pulumi";
import { ClusterDrain } from "eks-converge";
import { EksCluster } from "eks-converge/components";

const config = new pulumi.Config();

const cluster = new EksCluster("main", {
  subnetIds: config.requireObject<string[]>("subnetIds"),
  version: "1.34",
  nodeGroups: { system: { instanceTypes: ["t3.medium"] } },
  // Once the cluster is gone, this deletes what its controllers left in the VPC, before the subnets are destroyed.
  orphanNetwork: true,
});

// Destroy reaches the drain first, while the controllers still run. If this program installs the load balancer
// controller or Karpenter, add them, their IAM roles and the NAT gateway's routes to `dependsOn`.
new ClusterDrain("main", { clusterName: cluster.clusterName }, { dependsOn: [cluster] });

// To destroy: EKS_CONVERGE_DRAIN=$(pulumi stack output clusterName) pulumi destroy
export const { clusterName } = cluster;
