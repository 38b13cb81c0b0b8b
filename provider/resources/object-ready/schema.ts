import { z } from "zod";
import { argumentsWith } from "../../aws/arguments";
import { accessArguments, accessOutputs } from "../../cluster/access";
import { fieldTests, jsonPath } from "../../cluster/arguments";
import { target } from "../../cluster/target";
import { text } from "../../core/arguments";

export const args = argumentsWith({
  ...accessArguments,
  target: target.describe("The object to wait for, of any kind."),
  until: fieldTests.default([]).describe("Tests that must all hold."),
  failWhen: fieldTests.default([]).describe("Tests of which any one fails the wait at once."),
  values: z.record(text, jsonPath).optional().meta({
    description: "A JSONPath for each value to return, by a name of your choice. Each must be present and not empty.",
    keysAreNames: true,
  }),
});

export const outputs = z.strictObject({
  ...accessOutputs,
  values: z
    .record(z.string(), z.string())
    .describe("A string for each name, and JSON for a list, an object or several matches. A Secret's are secret."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;
