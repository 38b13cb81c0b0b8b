import { z } from "zod";
import { argumentsWith, clusterName } from "../../aws/arguments";
import { clusterIdentifier } from "../../cluster/arguments";
import { duration, text } from "../../core/arguments";
import { problemIf } from "../../core/errors";
import type { Rule } from "../../core/resource";
import { argument, quotedArgument, setting } from "../../core/wording";
import { guardArguments, guardOutputs, NOT_EMPTY } from "../../guard/schema";

const name = text
  .max(255)
  .refine((pattern) => /[^*]/.test(pattern), 'matches every disk. Give part of a name, such as "worker-1-disk*"');

export const args = argumentsWith({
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
    .min(1, NOT_EMPTY)
    .optional()
    .describe(
      "Selects only disks in these zones. A regional disk matches if its region or one of its zones is listed.",
    ),
  names: z
    .array(name)
    .min(1, NOT_EMPTY)
    .optional()
    .describe("Selects by GCE disk name or EBS `Name` tag: the whole name, with `*` as the only wildcard."),
  tags: z
    .record(text, z.string())
    .refine((tags) => Object.keys(tags).length > 0, NOT_EMPTY)
    .optional()
    .describe("Selects disks that have all of these EBS tags or GCE labels, with exactly these values."),
  clusterName: clusterName.optional().describe("Selects the EBS volumes of this EKS cluster, which need not exist."),
  clusterIdentifier: clusterIdentifier.describe(
    "For the guard that records reclaim policies: a value that changes when the cluster is re-created. A new value replaces the guard.",
  ),
  exclude: z
    .array(text)
    .default([])
    .describe("Names, ids, ARNs or paths of disks to keep, in any letter case. They may use `*`."),
  ...guardArguments("orphan", { sweepOn: ["up"], maxDeletes: 20 }),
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
  includeUnmarked: z
    .boolean()
    .default(false)
    .describe("Also delete a deleted cluster's volumes whose reclaim policy was not recorded or is out of date."),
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

export const outputs = z.strictObject(guardOutputs("orphan", disk));

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;
export type DiskSummary = z.output<typeof disk>;

const GCE_LABEL_KEY = /^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$/u;
const GCE_LABEL_VALUE = /^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u;

export const rules: readonly Rule<Args>[] = [
  {
    reads: ["names", "tags", "clusterName"],
    check: ({ names, tags, clusterName }) =>
      problemIf(
        !names && !tags && !clusterName,
        "names",
        `is required unless ${quotedArgument("tags")} or ${quotedArgument("clusterName")} selects the disks`,
      ),
  },
  {
    reads: ["cloud", "project"],
    check: ({ cloud, project }) => [
      ...problemIf(cloud === "gcp" && !project, "project", `is required when ${argument("cloud")} is "gcp"`),
      ...problemIf(cloud === "aws" && project, "project", `applies only when ${argument("cloud")} is "gcp"`),
    ],
  },
  {
    reads: ["cloud", "clusterName"],
    check: ({ cloud, clusterName }) =>
      problemIf(
        cloud === "gcp" && clusterName,
        "clusterName",
        `names an EKS cluster, so it needs ${setting("cloud", "aws")}`,
      ),
  },
  {
    reads: ["clusterName", "clusterIdentifier"],
    check: ({ clusterName, clusterIdentifier }) =>
      problemIf(clusterIdentifier && !clusterName, "clusterIdentifier", `needs ${quotedArgument("clusterName")}`),
  },
  {
    reads: ["cloud", "tags"],
    check: ({ cloud, tags = {} }) =>
      Object.entries(tags).flatMap(([key, value]) =>
        cloud === "gcp"
          ? problemIf(
              !GCE_LABEL_KEY.test(key) || !GCE_LABEL_VALUE.test(value),
              `tags.${key}`,
              "is not a GCE label: up to 63 lower-case letters, digits, - and _, the key starting with a letter",
            )
          : problemIf(
              key.length > 128 || value.length > 256,
              `tags.${key}`,
              "is not an EBS tag: a key has up to 128 characters, and a value up to 256",
            ),
      ),
  },
];
