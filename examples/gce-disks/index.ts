import * as pulumi from "@pulumi/pulumi";
import { OrphanDiskGuard } from "eks-converge";

const config = new pulumi.Config();

// Give whatever creates the VM `dependsOn: [guard]`. Each `up` then frees the names before it tries again.
const guard = new OrphanDiskGuard("disks", {
  cloud: "gcp",
  project: config.require("project"),
  names: [`${config.require("vm")}-disk*`],
  // Read the report first. Each disk is snapshotted before it is deleted.
  action: config.getBoolean("delete") ? "delete" : "report",
});

export const { orphans, deleted, kept } = guard;
