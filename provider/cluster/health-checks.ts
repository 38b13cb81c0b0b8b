import { z } from "zod";
import type { Rule } from "../core/resource";
import type { Run } from "../core/run";
import { type Path, type Values, valueAt } from "../core/values";
import { field } from "../core/wording";
import { targetInWords } from "../kubernetes/discovery";
import { fieldVerdict } from "../kubernetes/fields/verdict";
import type { KubeObject } from "../kubernetes/objects";
import { hasRollout, rolloutVerdict } from "../kubernetes/rollout-status";
import type { Verdict } from "../kubernetes/verdict";
import { type AccessArgs, ClusterAccess } from "./access";
import { conditionProblems, fieldTests, rolloutArguments, secretComparisons } from "./arguments";
import { awaitRollout } from "./rollout";
import { findTarget, target } from "./target";

const healthCheck = z
  .strictObject({
    ...rolloutArguments,
    target: target.describe(
      `A Deployment, StatefulSet, DaemonSet or Job. With \`${field("condition")}\` or \`${field("until")}\`, it can be any object.`,
    ),
    until: fieldTests.optional().describe("Tests of the object's fields that must all hold, instead of its rollout."),
  })
  .meta({ title: "HealthCheck" });

export const healthChecks = z.array(healthCheck).default([]);

export type HealthCheck = z.output<typeof healthCheck>;
type Args = { readonly healthChecks: readonly HealthCheck[] };

export const healthChecksAreValid: Rule<Args> = {
  reads: ["healthChecks"],
  check: (args) =>
    args.healthChecks.flatMap((check, at) =>
      check.until?.length
        ? []
        : conditionProblems(check, `healthChecks[${at}].condition`, ` unless ${field("until")} is given`),
    ),
};

/** The `secretArguments` of a resource that has health checks. */
export function secretsInHealthChecks({ healthChecks: checks }: Values): Path[] {
  return (Array.isArray(checks) ? checks : []).flatMap((check, at) =>
    secretComparisons(valueAt(check, ["target"]), valueAt(check, ["until"]), ["healthChecks", at, "until"]),
  );
}

/** A condition and tests must all hold. Either takes the place of a workload's rollout, but not of its failure. */
export function healthVerdict(object: KubeObject, { condition, until }: HealthCheck): Verdict {
  const rollout = rolloutVerdict(object, condition);
  if (!until?.length || (condition && rollout.is !== "done")) return rollout;
  const fields = fieldVerdict(object, { until });
  return fields.is === "pending" && rollout.is === "failed" && hasRollout(object) ? rollout : fields;
}

/** Reads every target once, and returns a line for each check that does not hold. */
export async function failingChecks(run: Run<AccessArgs & Args>): Promise<string[]> {
  if (run.args.healthChecks.length === 0) return [];
  const access = await ClusterAccess.open(run);
  const lines = await access.retry("reading the health checks", (client) =>
    Promise.all(
      run.args.healthChecks.map(async (check) => {
        const { object } = await findTarget(client, check.target);
        const verdict = object && healthVerdict(object, check);
        return verdict?.is === "done"
          ? []
          : `${targetInWords(check.target)}: ${verdict?.message ?? "it does not exist"}`;
      }),
    ),
  );
  return lines.flat();
}

/** Workloads take a while to settle after their pods have moved, so each check is waited for until it fails or stalls. */
export async function awaitHealthy(run: Run<AccessArgs & Args>): Promise<void> {
  for (const check of run.args.healthChecks) {
    await awaitRollout(await ClusterAccess.open(run), check.target, {
      judge: (object) => healthVerdict(object, check),
    });
  }
}
