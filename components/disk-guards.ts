import type * as pulumi from "@pulumi/pulumi";
import { OrphanDiskGuard, type OrphanDiskGuardArgs } from "../provider";
import { COMMON, pick } from "./arguments";
import type { Site } from "./cluster-parts";

/** The cluster depends on this guard, so that destroy reaches it once the cluster is gone. */
export function sweepingGuard(site: Site, clusterName: pulumi.Input<string>): OrphanDiskGuard[] {
  return guard(site, "sweep", { clusterName }, []);
}

/** Destroyed after the workloads and while there is still access, it records each volume's reclaim policy. */
export function recordingGuard(
  site: Site,
  clusterName: pulumi.Input<string>,
  access: pulumi.Resource[],
): OrphanDiskGuard[] {
  return guard(site, "record", { clusterName, sweepOn: ["destroy"], requireFree: false }, access);
}

function guard(
  { name, args, parent }: Site,
  suffix: string,
  fixed: Partial<OrphanDiskGuardArgs>,
  dependsOn: pulumi.Resource[],
): OrphanDiskGuard[] {
  if (!args.orphanDisks) return [];
  const {
    action = "delete",
    sweepOn = ["destroy" as const],
    ...wanted
  } = args.orphanDisks === true ? {} : args.orphanDisks;
  const all: OrphanDiskGuardArgs = { ...pick(args, COMMON), ...wanted, action, sweepOn, cloud: "aws", ...fixed };
  return [new OrphanDiskGuard(`${name}-${suffix}`, all, { parent, dependsOn })];
}
