import type * as aws from "@pulumi/aws";
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { checkNames } from "./arguments";
import { providerFor } from "./aws-provider";
import { buildChain } from "./chain";
import { accessConfigOf, backendFor, controlPlane, nodeGroups, nodeRole, type Site, upgrade } from "./cluster-parts";
import { recordingGuard, sweepingGuard } from "./disk-guards";
import type { EksClusterArgs } from "./eks-cluster-args";
import { networkGuard } from "./network-guard";
import { refuseProviderChange } from "./provider-change";

const TYPE = "eks-converge:index:EksCluster";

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

  constructor(name: string, given: EksClusterArgs, opts: pulumi.ComponentResourceOptions = {}) {
    check(`EksCluster "${name}"`, given);
    super(TYPE, name, {}, refuseProviderChange(TYPE, name, given, opts));
    const args = { ...given, region: given.region ?? given.clusterArgs?.region, backend: backendFor(given) };
    const site: Site = { name, args, parent: this, provider: providerFor(name, args, this) };
    const clusterName = args.name ?? `${name}-${pulumi.getStack()}`;
    const cluster = controlPlane(site, clusterName, [
      ...sweepingGuard(site, clusterName),
      ...networkGuard(site, clusterName, opts.dependsOn),
    ]);
    const nodes = nodeRole(site);
    const chain = buildChain(args, {
      parent: this,
      name,
      clusterName: cluster.name,
      version: args.version,
      authenticationMode: () => accessConfigOf(args).authenticationMode,
      beforeGate: (dependsOn) => upgrade(site, cluster, dependsOn),
      afterAccess: (access) => [
        ...nodeGroups(site, cluster, nodes, access),
        ...recordingGuard(site, cluster.name, access),
      ],
    });
    this.cluster = cluster;
    this.nodeRole = nodes.role;
    this.clusterName = chain.clusterName;
    this.kubeconfig = chain.kubeconfig;
    this.provider = chain.provider;
    this.registerOutputs({ clusterName: this.clusterName, kubeconfig: this.kubeconfig });
  }
}

function check(component: string, args: EksClusterArgs): void {
  const optional = ["name", "nodeGroups", "clusterArgs", "upgrade", "orphanDisks", "orphanNetwork"];
  checkNames(component, args, ["subnetIds", "version"], optional);
  // The number 1.30 is 1.3, and the cluster would be made before the upgrade could say so.
  if (typeof args.version === "number") throw new pulumi.RunError(`${component}: version must be text, such as "1.30"`);
}
