import { z } from "zod";
import { argumentsWith, clusterName } from "../../aws/arguments";
import { healthChecks, healthChecksAreValid } from "../../cluster/health-checks";
import { text } from "../../core/arguments";
import type { Rule } from "../../core/resource";
import { argument } from "../../core/wording";

const groupName = z.string().regex(/^[0-9A-Za-z][\w-]{0,62}$/, "must be a node group's name, not its id or ARN");

export const args = argumentsWith({
  clusterName,
  nodeGroups: z
    .array(groupName)
    .describe("The managed node groups that should run the pods. A group that is taken off this list is emptied."),
  from: z.array(groupName).default([]).describe("More groups to empty, such as one that was never listed."),
  fromTags: z
    .record(text, z.string())
    .refine((tags) => Object.keys(tags).length > 0, "must have at least one tag")
    .optional()
    .describe("Also empty every group that has all these tags and is not listed, such as one left by a failed run."),
  maxUnavailable: z.int().min(1).default(1).describe("How many Nodes are emptied at a time."),
  forceEviction: z
    .boolean()
    .default(false)
    .describe("Also end pods that have no controller, and those whose budget can never allow an eviction."),
  healthChecks: healthChecks.describe(
    "What must be ready before the first Node is cordoned, and after each is emptied.",
  ),
});

const fromIsNotListed: Rule<Args> = {
  reads: ["nodeGroups", "from"],
  check: ({ nodeGroups, from }) =>
    from.flatMap((name, at) =>
      nodeGroups.includes(name) ? { path: `from[${at}]`, message: `is also in ${argument("nodeGroups")}` } : [],
    ),
};

export const rules = [fromIsNotListed, healthChecksAreValid];

export const outputs = z.strictObject({
  clusterName: z.string().describe("The cluster's name, once the pods have moved. Pass it to whatever must wait."),
  emptiedNodes: z.array(z.string()).describe("The Nodes that the last run left empty and cordoned."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;

/** Groups are held as digests of their names, because a name may be secret and these are also written on Nodes. */
export interface Memory {
  /** Identifies the last apply that finished. */
  readonly applyId: string;
  /** The groups that it listed, and those that a failed apply has listed since. */
  readonly listed: readonly string[];
  /** Its `from`. Those groups were seen to exist, so they may be gone by now. */
  readonly from: readonly string[];
}
