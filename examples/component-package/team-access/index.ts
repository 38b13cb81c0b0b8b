import * as pulumi from "@pulumi/pulumi";
import { AwsAuthMapping, EksClusterReady } from "eks-converge";

export interface TeamAccessArgs {
  clusterName: pulumi.Input<string>;
  roleArn: pulumi.Input<string>;
}

/** Puts a role in the Kubernetes group that has this component's name. */
export class TeamAccess extends pulumi.ComponentResource {
  readonly kubeconfig: pulumi.Output<string>;

  constructor(name: string, args: TeamAccessArgs, opts?: pulumi.ComponentResourceOptions) {
    super("acme:index:TeamAccess", name, {}, opts);
    // Through `parent`, both take their region and identity from an aws.Provider given to the component.
    const ready = new EksClusterReady(name, { clusterName: args.clusterName }, { parent: this });
    const roleMappings = [{ roleArn: args.roleArn, username: `${name}:{{SessionName}}`, groups: [name] }];
    new AwsAuthMapping(name, { clusterName: ready.clusterName, roleMappings }, { parent: this });
    this.kubeconfig = ready.kubeconfig;
    this.registerOutputs({ kubeconfig: this.kubeconfig });
  }
}
