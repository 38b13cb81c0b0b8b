import type { CommonArgs } from "./arguments";
import type { Change, Plan } from "./plan";
import type { Resource, ResourceDefinition } from "./resource";
import type { Intent, Outcome, Run } from "./run";
import type { Values } from "./values";

export interface WaitPlan
  extends Pick<Plan, "refusals" | "warnings" | "changedOutputs" | "changedEntries" | "discardsMemory" | "replace"> {
  /** What there is to wait for. It is unset if what the last apply verified still holds. */
  readonly wait?: Change | undefined;
}

/** The contract of a resource that only waits. It never writes, so it has nothing to undo. */
export interface WaitResource<Args extends CommonArgs, Outputs extends Values, Memory, Live>
  extends ResourceDefinition<Args, Outputs> {
  /** Reads the live state once. It retries errors, but does not wait for a state. */
  observe(run: Run<Args, Outputs, Memory>): Promise<Live>;
  /** True only on the cloud's own not-found. */
  isGone(live: Live): boolean;
  /** Pure. */
  plan(live: Live, intent: Intent<Args, Outputs, Memory>): WaitPlan;
  /** Waits, beginning from what was observed, and returns what it verified. */
  wait(live: Live, run: Run<Args, Outputs, Memory>): Promise<Outcome<Outputs, Memory>>;
  /** All that a destroy does. */
  destroyOnlyChecks(run: Run<Args>): Promise<void>;
}

export interface Wait<Live> {
  readonly kind: "wait";
  readonly live: Live;
}

/** The resource whose plan has the wait as its only step. */
export function waitResource<Args extends CommonArgs, Outputs extends Values, Memory, Live>({
  plan,
  wait,
  ...definition
}: WaitResource<Args, Outputs, Memory, Live>): Resource<
  Args,
  Outputs,
  Memory,
  Live,
  Wait<Live>,
  Outcome<Outputs, Memory>
> {
  return {
    ...definition,
    plan(live, _goal, intent) {
      const { wait: change, ...findings } = plan(live, intent);
      const operation = { kind: "wait", live } as const;
      return { ...findings, steps: change ? [{ id: "wait", changes: [change], operation, afterwards: "finish" }] : [] };
    },
    execute: ({ live }, run) => wait(live, run),
    outcome(_live, { finished, prior }) {
      const verified = finished[0]?.result ?? prior;
      if (!verified) throw new Error("A plan had no wait, although nothing has been verified");
      return verified;
    },
  };
}
