import * as pulumi from "@pulumi/pulumi";
import { StagedRollout } from "eks-converge";

const config = new pulumi.Config();
const image = config.require("image");

const job = (name: string) => ({
  metadata: { name },
  spec: {
    backoffLimit: 0,
    template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image, args: [name] }] } },
  },
});

// The Deployments exist already, each with a container named "main".
const patch = { spec: { template: { spec: { containers: [{ name: "main", image }] } } } };

const rollout = new StagedRollout("shop", {
  clusterName: config.require("clusterName"),
  namespace: config.get("namespace") ?? "default",
  // A Job that succeeded does not run again until this changes.
  revision: image,
  before: [job("migrate")],
  deployments: ["web", "worker"].map((name) => ({ name, patch })),
  after: [job("backfill")],
});

export const { revision } = rollout;
