import { z } from "zod";
import { awsArguments } from "../../aws/arguments";
import { accessArguments, accessOutputs } from "../../cluster/access";
import { target } from "../../cluster/target";
import { commonArguments } from "../../core/arguments";
import type { Rule } from "../../core/resource";
import { hasRollout } from "../../kubernetes/rollout-status";

export const args = z.strictObject({
  ...accessArguments,
  target: target.describe("A Deployment, StatefulSet, DaemonSet or Job; with `condition`, any object."),
  condition: z
    .string()
    .regex(/^[^=\s]+(=[^=\s]+)?$/, 'must be a condition such as "Ready" or "Degraded=False"')
    .optional()
    .describe('Wait for this status condition instead, such as "Ready" or "Degraded=False".'),
  ...awsArguments,
  ...commonArguments,
});

export const readinessIsDefined: Rule<Args> = {
  reads: ["target", "condition"],
  check: ({ target, condition }) =>
    condition || hasRollout(target)
      ? []
      : [
          {
            path: "condition",
            message: `is required, since ${target.apiVersion} ${target.kind} is not a Deployment, StatefulSet, DaemonSet or Job`,
          },
        ],
};

export const outputs = z.strictObject({
  ...accessOutputs,
  status: z.string().describe("What was seen when the wait ended."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;
