import type { CommonArgs } from "./arguments";
import type { Change, Goal, Step, Plan as StepPlan } from "./plan";
import type { Resource as StepResource } from "./resource";
import type { Outcome, Intent as StepIntent, Run as StepRun } from "./run";
import type { Values } from "./values";

/** The plan of a resource that does not return steps yet. */
export interface Plan extends StepPlan<never> {
  readonly changes: readonly Change[];
  readonly stage?: string | undefined;
}

export interface Intent<Args, Outputs = unknown, Memory = unknown, Done = unknown>
  extends StepIntent<Args, Outputs, Memory, never> {
  readonly done: Done | undefined;
}

export interface Run<Args, Outputs = unknown, Memory = unknown, Done = unknown>
  extends StepRun<Args, Outputs, Memory, never> {
  readonly done: Done | undefined;
}

export interface Resource<
  Args extends CommonArgs = CommonArgs,
  Outputs extends Values = Values,
  Memory = unknown,
  Live = unknown,
  Planned extends Plan = Plan,
  Done = unknown,
> extends Omit<StepResource<Args, Outputs, Memory, Live>, "observe" | "plan" | "execute" | "outcome"> {
  observe(run: Run<Args, Outputs, Memory, Done>): Promise<Live>;
  plan(live: Live, goal: Goal, intent: Intent<Args, Outputs, Memory, Done>): Planned;
  execute(plan: Planned, run: Run<Args, Outputs, Memory, Done>): Promise<Done>;
  outcome(live: Live, intent: Intent<Args, Outputs, Memory, Done>): Outcome<Outputs, Memory>;
}

/** Such a plan runs as a single step. */
export function stepsOf(plan: StepPlan<unknown>): readonly Step<unknown>[] {
  if (plan.steps) return plan.steps;
  const { changes, stage } = plan as Plan;
  const id = JSON.stringify([stage, changes.map(({ action, subject, within }) => [action, subject, within])]);
  return changes.length > 0 ? [{ id, changes, operation: plan }] : [];
}
