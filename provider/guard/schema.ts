import { z } from "zod";
import type { Goal } from "../core/plan";

export const NOT_EMPTY = "must not be empty; leave it out instead";

const action = z.enum(["report", "fail", "delete"]);
const sweepOn = z.array(z.enum(["up", "destroy"])).min(1, NOT_EMPTY);

export interface GuardArgs {
  readonly action: z.output<typeof action>;
  readonly sweepOn: z.output<typeof sweepOn>;
  readonly maxDeletes: number;
  readonly exclude: readonly string[];
}

type Shape<Fields> = { readonly [Name in keyof Fields]: z.ZodDefault<z.ZodType<Fields[Name], Fields[Name]>> };

/** The arguments that say when a guard acts and how. `noun` is its word for what it finds, such as "orphan". */
export function guardArguments(
  noun: string,
  defaults: Pick<GuardArgs, "sweepOn" | "maxDeletes">,
): Shape<Omit<GuardArgs, "exclude">> {
  return {
    action: action.default("report").describe(`Whether to report the ${noun}s, fail if there are any, or delete them.`),
    sweepOn: sweepOn.default(defaults.sweepOn).describe("The operations in which the guard searches and acts."),
    maxDeletes: z
      .int()
      .min(0)
      .default(defaults.maxDeletes)
      .describe(`If there are more ${noun}s than this, delete none and fail.`),
  };
}

export function guardOutputs<Summary extends z.ZodType>(
  noun: string,
  summary: Summary,
): Record<"orphans" | "deleted" | "kept", z.ZodArray<Summary>> {
  return {
    orphans: z.array(summary).describe(`The ${noun}s that the last run found.`),
    deleted: z.array(summary).describe(`The ${noun}s that the last run deleted.`),
    kept: z.array(summary).describe("What the last run found and kept, each with the reason."),
  };
}

export function sweepsOn(goal: Goal, args: GuardArgs): boolean {
  return args.sweepOn.includes(goal === "present" ? "up" : "destroy");
}

/** Skipping the apply of a guard that fails or deletes could let through what it is there to stop. */
export function runsUnobserved(args: GuardArgs): boolean {
  return args.action !== "report" && sweepsOn("present", args);
}
