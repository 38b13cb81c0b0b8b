import * as pulumi from "@pulumi/pulumi";
import { AwsAuthMapping } from "eks-converge";

const config = new pulumi.Config();

// 1. Run `pulumi up`. The mapping takes over the role's entry in aws-auth, or adds it.
// 2. aws eks update-cluster-config --name NAME --access-config authenticationMode=API_AND_CONFIG_MAP
// 3. Run `pulumi config set moved true` and `pulumi up`. The access entry is made before the old entry goes.
// 4. When nothing that matters is left in aws-auth, switch the mode to API. EKS allows no way back.
const mapping = new AwsAuthMapping("team", {
  clusterName: config.require("clusterName"),
  backend: config.getBoolean("moved") ? "accessEntries" : "configMap",
  adopt: true,
  roleMappings: [{ roleArn: config.require("roleArn"), username: "team:{{SessionName}}", groups: ["team"] }],
});

export const { backend } = mapping;
