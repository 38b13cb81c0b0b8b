import * as pulumi from "@pulumi/pulumi";
import { EksClusterUpgrade } from "eks-converge";

const config = new pulumi.Config();

// `pulumi preview` lists the steps. After an interruption, `pulumi up` joins the update that is still running.
const upgrade = new EksClusterUpgrade("main", {
  clusterName: config.require("clusterName"),
  version: config.require("version"),
});

// Give whatever must follow the upgrade `dependsOn: [upgrade]`.
export const { version, steps } = upgrade;
