import * as pulumi from "@pulumi/pulumi";
import { AwsAuthMapping, EksClusterReady } from "eks-converge";

const config = new pulumi.Config();

// Only reads. The cluster may still be creating.
const ready = new EksClusterReady("cluster", { clusterName: config.require("clusterName") });

const roleArn = config.get("roleArn");
if (roleArn) {
  new AwsAuthMapping("team", {
    clusterName: ready.clusterName,
    // The group has no rights until a RoleBinding gives it some.
    roleMappings: [{ roleArn, username: "team:{{SessionName}}", groups: [config.get("group") ?? "team"] }],
  });
}

export const { kubeconfig, endpoint, version } = ready;
