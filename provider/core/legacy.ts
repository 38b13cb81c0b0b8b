import type { CommonArgs } from "./arguments";
import type { Claimant } from "./claims";
import type { Change } from "./plan";
import { refusalsFrom } from "./refusals";
import type { Resource as Current } from "./resource";
import type { Intent as CurrentIntent, Run as CurrentRun, Outcome } from "./run";
import type { Values } from "./values";

export type { Rule } from "./resource";
export type { Outcome };
export type Claim = Pick<Claimant, "owner" | "instance">;
export interface Intent<Args, Outputs = unknown, Memory = unknown>
  extends Pick<CurrentIntent<Args, Outputs, Memory>, "args" | "prior"> {
  readonly claim: Claim;
}

export interface Run<Args, Outputs = unknown, Memory = unknown> extends CurrentRun<Args, Outputs, Memory> {
  readonly operation: string;
}

export interface Plan {
  readonly changes: readonly string[];
  readonly warnings?: readonly string[];
}

/** A resource that still plans in words. `fromLegacy` serves it until it is rewritten, and then this file goes. */
export interface Resource<
  Args extends CommonArgs = CommonArgs,
  Outputs extends Values = Values,
  Memory = unknown,
  Live = unknown,
  Planned extends Plan = Plan,
> extends Omit<Current<Args, Outputs, Memory, Live>, "outline" | "observe" | "plan" | "execute" | "outcome"> {
  outline?(inputs: Values): string[];
  observe(run: Run<Args, Outputs, Memory>): Promise<Live>;
  plan(live: Live, intent: Intent<Args, Outputs, Memory>): Planned;
  apply(run: Run<Args, Outputs, Memory>, plan: Planned, live: Live): Promise<Outcome<Outputs, Memory>>;
  destroy(run: Run<Args, Outputs, Memory>): Promise<void>;
}

export function fromLegacy<A extends CommonArgs, O extends Values, M = unknown, L = unknown, P extends Plan = Plan>(
  typed: Resource<A, O, M, L, P>,
): Current {
  const old = typed as unknown as Resource;
  const typedChanges = (words: readonly string[]): Change[] => words.map((subject) => ({ action: "legacy", subject }));
  type Seen = { live?: unknown; readOnly: boolean };
  type Planned = { changes: Change[]; old?: Plan; live?: unknown };
  const adapted: Current<CommonArgs, Values, unknown, Seen, Planned, Outcome<Values, unknown>> = {
    ...old,
    outline: (inputs) => typedChanges(old.outline?.(inputs) ?? []),
    isGone: ({ live }) => old.isGone?.(live) ?? false,
    observe: async (run) => ({
      readOnly: run.readOnly,
      live: run.done || run.goal === "absent" ? undefined : await old.observe(run as never),
    }),
    plan({ live, readOnly }, goal, intent) {
      if (intent.done) return { changes: [] };
      if (goal === "absent") return { changes: typedChanges(["destroy"]) };
      try {
        const plan = old.plan(live, intent);
        const words = readOnly || plan.changes.length > 0 ? plan.changes : ["apply"];
        return { ...plan, changes: typedChanges(words), old: plan, live };
      } catch (error) {
        return { changes: [], refusals: refusalsFrom(error) };
      }
    },
    async execute(plan, run) {
      if (plan.old) return old.apply(run as never, plan.old, plan.live);
      await old.destroy(run as never);
      return { outputs: {} };
    },
    outcome: (_live, { done }) => done ?? { outputs: {} },
  };
  return adapted as Current;
}
