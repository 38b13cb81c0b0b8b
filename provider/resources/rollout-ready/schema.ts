import { z } from "zod";
import { argumentsWith } from "../../aws/arguments";
import { accessArguments, accessOutputs } from "../../cluster/access";
import { conditionProblems, rolloutArguments } from "../../cluster/arguments";
import type { Rule } from "../../core/resource";

export const args = argumentsWith({ ...accessArguments, ...rolloutArguments });

export const readinessIsDefined: Rule<Args> = {
  reads: ["target", "condition"],
  check: (given) => conditionProblems(given, "condition"),
};

export const outputs = z.strictObject({
  ...accessOutputs,
  status: z.string().describe("The target's status when the wait ended."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;
