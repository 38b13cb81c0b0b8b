import { z } from "zod";
import { argumentsWith, clusterName } from "../../aws/arguments";
import { text } from "../../core/arguments";
import { GuardPolicy } from "../../guard/policy";
import { guardArguments, guardOutputs } from "../../guard/schema";

export const args = argumentsWith({
  clusterName: clusterName.describe("The name of the EKS cluster, which need not exist."),
  vpcId: z
    .string()
    .regex(/^vpc-([0-9a-f]{8}|[0-9a-f]{17})$/, 'must be the id of a VPC, such as "vpc-0123456789abcdef0"')
    .describe("The id of the VPC to search."),
  exclude: z
    .array(text)
    .default([])
    .describe("Ids, ARNs, names or DNS names of resources to keep, in any letter case. They may use `*`."),
  ...guardArguments("leftover", { sweepOn: ["destroy"], maxDeletes: 100 }),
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
  ...guardOutputs("leftover", summary),
  others: z
    .array(summary)
    .describe(
      "The other resources that have an interface or a security group in the VPC. Empty while the cluster exists.",
    ),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;
export type Summary = z.output<typeof summary>;

export function summaryOf({ type, id, name }: Summary, reason?: string): Summary {
  return { type, id, name, ...(reason && { reason }) };
}

/** For example, `security group sg-0123 (k8s-elb-a1b2)`. An ARN is shortened to its end, which holds the name. */
export function formatItem({ type, id, name }: Summary): string {
  const shortId = id.replace(/^arn:.*:(loadbalancer|targetgroup)\//, "");
  return `${type.replaceAll("-", " ")} ${shortId}${shortId.includes(name) ? "" : ` (${name})`}`;
}

export const policy = new GuardPolicy<Summary>("leftover", formatItem);
