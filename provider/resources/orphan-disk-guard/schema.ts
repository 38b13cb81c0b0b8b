import { z } from "zod";
import { awsArguments, clusterName } from "../../aws/arguments";
import { commonArguments, duration, text } from "../../core/arguments";
import type { Goal } from "../../core/plan";

const EMPTY = "must not be empty; leave it out instead";

const name = text
  .max(255)
  .refine((pattern) => /[^*]/.test(pattern), 'matches every disk. Give part of a name, such as "worker-1-disk*"');

export const args = z.strictObject({
  cloud: z
    .enum(["aws", "gcp"])
    .describe("The cloud to search: `aws` for EBS volumes, or `gcp` for Compute Engine zonal and regional disks."),
  project: z
    .string()
    .regex(/^[a-z0-9][a-z0-9.:-]*$/, "must be a Google Cloud project id")
    .optional()
    .describe("The Google Cloud project. Required for `gcp`."),
  zones: z
    .array(z.string().regex(/^[a-z]+(-[a-z0-9]+)+$/, 'must be a zone such as "us-west-2a" or "europe-west1-b"'))
    .min(1, EMPTY)
    .optional()
    .describe(
      "Selects only disks in these zones. A regional disk matches if its region or one of its zones is listed.",
    ),
  names: z
    .array(name)
    .min(1, EMPTY)
    .optional()
    .describe("Selects by GCE disk name or EBS `Name` tag: the whole name, with `*` as the only wildcard."),
  tags: z
    .record(text, z.string())
    .refine((tags) => Object.keys(tags).length > 0, EMPTY)
    .optional()
    .describe("Selects disks that have all of these EBS tags or GCE labels, with exactly these values."),
  clusterName: clusterName.optional().describe("Selects the EBS volumes of this EKS cluster, which need not exist."),
  exclude: z
    .array(text)
    .default([])
    .describe("Names, ids, ARNs or paths of disks to keep, in any letter case. They may use `*`."),
  action: z
    .enum(["report", "fail", "delete"])
    .default("report")
    .describe("Whether to report the orphans, fail if there are any, or delete them."),
  sweepOn: z
    .array(z.enum(["up", "destroy"]))
    .min(1, EMPTY)
    .default(["up"])
    .describe("The operations in which the guard searches and acts."),
  requireFree: z
    .boolean()
    .default(false)
    .describe("Fail if any matching disk still exists afterwards, even one that is attached or kept."),
  minAge: duration
    .default("5m")
    .describe("The minimum time since a disk's creation and its last detach before it is an orphan."),
  snapshot: z
    .boolean()
    .default(true)
    .describe("Take a snapshot of each disk, and wait for it to complete, before deleting the disk."),
  maxDeletes: z.int().min(0).default(20).describe("If there are more orphans than this, delete none and fail."),
  includeUnmarked: z
    .boolean()
    .default(false)
    .describe("Also delete a deleted cluster's volumes whose reclaim policy was not recorded or is out of date."),
  ...awsArguments,
  ...commonArguments,
});

const disk = z
  .strictObject({
    id: z.string().describe("The EBS volume id, or the GCE disk's numeric id."),
    name: z.string().describe("The disk's name or `Name` tag."),
    zone: z.string().describe("The zone, or a regional disk's region."),
    sizeGb: z.number().describe("The size in GiB."),
    snapshotId: z.string().optional().describe("For a deleted disk, the EBS snapshot's id or the GCE snapshot's name."),
    reason: z.string().optional().describe("For a kept disk, why it was kept."),
  })
  .meta({ title: "DiskSummary" });

export const outputs = z.strictObject({
  orphans: z.array(disk).describe("The orphans that the last run found."),
  deleted: z.array(disk).describe("The orphans that the last run deleted."),
  kept: z.array(disk).describe("The matching disks that the last run kept."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;
export type DiskSummary = z.output<typeof disk>;

export function sweepsOn(goal: Goal, { sweepOn }: Args): boolean {
  return sweepOn.includes(goal === "present" ? "up" : "destroy");
}
