import { z } from "zod";
import { argumentsWith, clusterName, kubernetesVersion } from "../../aws/arguments";
import { readinessArguments, windowFitsTimeout } from "../../cluster/arguments";
import { healthChecks, healthChecksAreValid } from "../../cluster/health-checks";
import { duration, text } from "../../core/arguments";
import { problemIf } from "../../core/errors";
import type { Rule } from "../../core/resource";
import { argument, kind, setting } from "../../core/wording";

const all = z.literal("all");
const pin = z.string().regex(/^v\d+\.\d+\.\d+\S*$/, 'must be an add-on version such as "v1.19.2-eksbuild.1"');
const release = z.string().regex(/^\d+\.\d+\S*$/, 'must be an image release such as "1.34.1-20260101"');

export const args = argumentsWith({
  clusterName,
  version: kubernetesVersion.describe('The Kubernetes version to reach, as a string, such as "1.34".'),
  nodeGroups: z
    .union([all, z.array(text)], 'must be "all" or a list of names')
    .default("all")
    .describe("The managed node groups to upgrade. A list is also their order."),
  nodeGroupConcurrency: z.int().min(1).default(1).describe("How many node groups may be upgraded at once."),
  releaseVersions: z
    .record(text, release)
    .default({})
    .describe("The image release for the last minor version, by node group. Otherwise EKS takes its latest."),
  addons: z
    .union(
      [all, z.array(text), z.record(text, pin)],
      'must be "all", a list of names, or a map from names to versions such as "v1.19.2-eksbuild.1"',
    )
    .default("all")
    .describe("The add-ons to upgrade. A map upgrades all of them, and pins those that it names."),
  otherNodes: z
    .enum(["warn", "wait", "evict"])
    .default("warn")
    .describe("What to do at each version about Nodes outside those groups, such as Karpenter's and Fargate's."),
  ignoreInsights: z
    .array(text)
    .default([])
    .describe(
      "Ids or names of failing upgrade insights, or codes of the cluster's health issues, to go ahead despite.",
    ),
  forceEviction: z.boolean().default(false).describe("Replace nodes even when a disruption budget forbids draining."),
  ignoreRollback: z
    .boolean()
    .default(false)
    .describe(
      "Upgrade despite a rollback in the last 7 days. It counts only without state, as in the CLI or a create.",
    ),
  healthChecks: healthChecks.describe(
    `What must be ready, as for ${kind("RolloutReady")}, before the first step, after each, and throughout \`${argument("soak")}\`.`,
  ),
  soak: duration.optional().describe("How long to stay at each version on the way before going on to the next."),
  paused: z.boolean().default(false).describe("Take no step, list those that remain, and succeed."),
  ...readinessArguments,
});

const otherNodesNeedEndpoint: Rule<Args> = {
  reads: ["otherNodes", "checkEndpoint"],
  check: ({ otherNodes, checkEndpoint }) =>
    problemIf(
      otherNodes !== "warn" && !checkEndpoint,
      "otherNodes",
      `cannot be "${otherNodes}" with ${setting("checkEndpoint", false)}, since Nodes cannot be seen`,
    ),
};

const healthChecksNeedEndpoint: Rule<Args> = {
  reads: ["healthChecks", "checkEndpoint"],
  check: ({ healthChecks, checkEndpoint }) =>
    problemIf(
      healthChecks.length > 0 && !checkEndpoint,
      "healthChecks",
      `cannot be given with ${setting("checkEndpoint", false)}, since they need the endpoint`,
    ),
};

export const rules = [otherNodesNeedEndpoint, healthChecksNeedEndpoint, healthChecksAreValid, windowFitsTimeout];

export const outputs = z.strictObject({
  clusterName: z.string().describe("The cluster's name, once the upgrade is complete. Pass it to whatever must wait."),
  version: z
    .string()
    .describe("The control plane's version: the target, unless the upgrade is paused or a rollback holds it."),
  steps: z.array(z.string()).describe("The steps that the last run took, in words."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;

export interface Memory {
  /** Ids of control plane updates that had ended by the last run, which a diff need not describe again. */
  readonly endedUpdates: readonly string[];
  /** The ids of the rollbacks that a failed or paused run had been asked to go past, so that the next one does. */
  readonly released?: readonly string[] | undefined;
  /** A run that was paused or held left the control plane at this version, with other parts still to follow it. */
  readonly unfinishedAt?: string | undefined;
  /** The ids of the rollbacks that held the last run, and a digest of that run's `version` and `triggers`. */
  readonly heldBy?: { readonly rollbacks: readonly string[]; readonly request: string } | undefined;
}
