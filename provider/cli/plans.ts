import type { Host } from "../core/host";
import type { Change, Goal } from "../core/plan";
import type { Resource } from "../core/resource";
import type { Values } from "../core/values";
import type { Result } from "./command";
import { previewOnce } from "./stateless";

/** One resource's plan. All but `failed` is what `--json` prints. */
export interface PrintedPlan {
  readonly changes: readonly string[];
  readonly details: readonly Change[];
  readonly observed: boolean;
  readonly refused: boolean;
  readonly refusals: readonly string[];
  /** Whether it makes the command exit with 1, or with 3 if a guard has tripped. */
  readonly failed: boolean | "tripped";
}

/** What applying or destroying the resource would do. It never writes. */
export async function planOf(resource: Resource, host: Host, inputs: Values, goal: Goal): Promise<PrintedPlan> {
  // A refusal is printed with the rest of the plan, so `onRefusal` decides only the exit code.
  const { onRefusal = "fail", ...rest } = inputs;
  const { changes, details, observed, refusals, tripped } = await previewOnce(resource, host, rest, goal);
  // Without a state every resource looks new, so a plan of waits that are already satisfied counts as no change.
  const satisfied = details.length > 0 && details.every((change) => change.satisfied);
  const refused = refusals.length > 0;
  return {
    changes: satisfied ? [] : changes,
    details: satisfied ? [] : details,
    observed,
    refused,
    refusals,
    failed: !observed || (refused && onRefusal === "fail" && (tripped ? "tripped" : true)),
  };
}

/** The result of a shortcut's `--dry-run`: the plans of all that it would run, as one plan. */
export function dryRunResult(plans: readonly PrintedPlan[]): Result {
  const plan = {
    changes: plans.flatMap(({ changes }) => changes),
    details: plans.flatMap(({ details }) => details),
    observed: plans.every(({ observed }) => observed),
    refused: plans.some(({ refused }) => refused),
    refusals: plans.flatMap(({ refusals }) => refusals),
  };
  return { json: plan, text: plan.changes.join("\n") || withoutChanges(plan), exitCode: failureCode(plans) ?? 0 };
}

/** The result of planning a file: each resource's plan, by name. */
export function filePlanResult(plans: readonly (readonly [string, PrintedPlan])[], exitCodeOnChanges: number): Result {
  const lines = plans.flatMap(([name, plan]) =>
    plan.changes.length > 0 ? [`${name}:`, ...plan.changes.map(indented)] : [`${name}: ${withoutChanges(plan)}`],
  );
  const changed = plans.some(([, { changes }]) => changes.length > 0);
  return {
    json: Object.fromEntries(plans.map(([name, { failed: _, ...plan }]) => [name, plan])),
    text: lines.join("\n"),
    exitCode: failureCode(plans.map(([, plan]) => plan)) ?? (changed ? exitCodeOnChanges : 0),
  };
}

function failureCode(plans: readonly PrintedPlan[]): number | undefined {
  if (plans.some(({ failed }) => failed === true)) return 1;
  return plans.some(({ failed }) => failed) ? 3 : undefined;
}

function indented(change: string): string {
  return change.replace(/^/gm, "  ");
}

function withoutChanges({ observed }: { readonly observed: boolean }): string {
  return observed ? "no changes" : "could not be observed";
}
