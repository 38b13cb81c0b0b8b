import { TeamAccess } from "@acme/team-access";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();

// This project does not depend on eks-converge itself.
const access = new TeamAccess("payments", {
  clusterName: config.require("clusterName"),
  roleArn: config.require("roleArn"),
});

export const { kubeconfig } = access;
