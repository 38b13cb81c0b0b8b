import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { EksClusterReady } from "../provider";
import type { ChainArgs } from "./arguments";
import { COMMON, checkNames, pick } from "./arguments";
import { buildChain } from "./chain";

export interface EksBootstrapArgs extends ChainArgs {
  /** The name of the EKS cluster, which anything may have made. */
  clusterName: pulumi.Input<string>;
  /** Also wait until the cluster is at this version. */
  version?: pulumi.Input<string | undefined>;
}

/** Takes a cluster that something else makes to where workloads can be put in it: ready, with access and patches. */
export class EksBootstrap extends pulumi.ComponentResource {
  /** The cluster's name, once everything is done. */
  readonly clusterName: pulumi.Output<string>;
  /** A kubeconfig without a token, once everything is done. */
  readonly kubeconfig: pulumi.Output<string>;
  /** Its resources start after everything here, and are destroyed before it. */
  readonly provider: k8s.Provider;

  constructor(name: string, args: EksBootstrapArgs, opts?: pulumi.ComponentResourceOptions) {
    checkNames(`EksBootstrap "${name}"`, args, ["clusterName"], ["version"]);
    super("eks-converge:index:EksBootstrap", name, {}, opts);
    const { clusterName, version } = args;
    // Only EKS knows the mode, and it must be asked without logging in to the cluster.
    const authenticationMode = (): pulumi.Output<string> => {
      const status = { ...pick(args, [...COMMON, "tokenCommand"]), clusterName, checkEndpoint: false };
      return new EksClusterReady(`${name}-active`, status, { parent: this }).authenticationMode;
    };
    const chain = buildChain(args, { parent: this, name, clusterName, version, authenticationMode });
    this.clusterName = chain.clusterName;
    this.kubeconfig = chain.kubeconfig;
    this.provider = chain.provider;
    this.registerOutputs({ clusterName: this.clusterName, kubeconfig: this.kubeconfig });
  }
}
