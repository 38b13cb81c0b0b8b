import { z } from "zod";
import { argumentsWith } from "../../aws/arguments";
import { accessArguments, accessOutputs } from "../../cluster/access";
import { namespaceName } from "../../cluster/target";
import { duration } from "../../core/arguments";
import { DEAD_AFTER } from "../../kubernetes/helm";

/** Helm's own rule for a release's name. */
const RELEASE_NAME = /^(?=.{1,53}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export const args = argumentsWith({
  ...accessArguments,
  namespace: namespaceName.describe("The release's namespace."),
  releaseName: z
    .string()
    .regex(RELEASE_NAME, "must be a release's name: at most 53 lower-case letters, digits, hyphens and dots")
    .describe("The release's name. It need not exist."),
  action: z
    .enum(["report", "fail", "unlock"])
    .default("report")
    .describe("Whether to warn of a dead revision, fail on it, or clear it so that Helm can run again."),
  minAge: duration
    .default(DEAD_AFTER)
    .describe("How long a revision must have been pending to count as dead. Keep it above Helm's longest run."),
});

export const outputs = z.strictObject({
  ...accessOutputs,
  deadRevision: z.int().optional().describe("The dead revision that the last run found, if it found one."),
  unlocked: z.boolean().describe("Whether the last run cleared that revision."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;
