import { z } from "zod";
import { argumentsWith } from "../../aws/arguments";

export const args = argumentsWith({
  stackName: z
    .string()
    .regex(
      /^([A-Za-z][A-Za-z0-9-]{0,127}|arn:aws[a-z-]*:cloudformation:[\w:-]+:stack\/[\w/-]+)$/,
      "must be a stack's id, or its name: a letter, then up to 127 letters, digits and hyphens",
    )
    .describe("The name or id of the stack."),
  acceptRolledBackUpdate: z
    .boolean()
    .default(false)
    .describe("Count a stack as ready, with a warning, when its last update or import was rolled back."),
});

export const outputs = z.strictObject({
  stackId: z.string().describe("The id of the stack."),
  status: z.string().describe("The stack's status when the wait ended."),
  outputs: z.record(z.string(), z.string()).describe("The stack's outputs, by key."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;
