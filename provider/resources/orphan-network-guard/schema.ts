import { z } from "zod";
import { awsArguments, clusterName } from "../../aws/arguments";
import { commonArguments, text } from "../../core/arguments";

export const args = z.strictObject({
  clusterName: clusterName.describe("The name of the EKS cluster, which need not exist."),
  vpcId: z
    .string()
    .regex(/^vpc-([0-9a-f]{8}|[0-9a-f]{17})$/, 'must be the id of a VPC, such as "vpc-0123456789abcdef0"')
    .describe("The id of the VPC to search."),
  action: z
    .enum(["report", "fail", "delete"])
    .default("report")
    .describe("Whether to report the leftovers, fail if there are any, or delete them."),
  sweepOn: z
    .array(z.enum(["up", "destroy"]))
    .min(1, "must not be empty; leave it out instead")
    .default(["destroy"])
    .describe("The operations in which the guard searches and acts."),
  exclude: z
    .array(text)
    .default([])
    .describe("Ids, ARNs, names or DNS names of resources to keep, in any letter case. They may use `*`."),
  maxDeletes: z.int().min(0).default(100).describe("If there are more leftovers than this, delete none and fail."),
  ...awsArguments,
  ...commonArguments,
});

const summary = z
  .strictObject({
    type: z
      .string()
      .describe(
        "`instance`, `load-balancer`, `target-group`, `network-interface`, `security-group-rule`, `security-group` or `launch-template`.",
      ),
    id: z.string().describe("The id or ARN, or a classic load balancer's name."),
    name: z.string().describe("The name, if it has one, or an interface's description."),
    reason: z
      .string()
      .optional()
      .describe("In `kept`, why it was kept. In `others`, what it is and what to do about it."),
  })
  .meta({ title: "NetworkResourceSummary" });

export const outputs = z.strictObject({
  orphans: z.array(summary).describe("The leftovers that the last run found."),
  deleted: z.array(summary).describe("The leftovers that the last run deleted."),
  kept: z.array(summary).describe("The resources that look like leftovers, but were kept."),
  others: z
    .array(summary)
    .describe(
      "The other resources that have an interface or a security group in the VPC. Empty while the cluster exists.",
    ),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;
export type Summary = z.output<typeof summary>;
