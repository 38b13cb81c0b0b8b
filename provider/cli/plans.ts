import type { Host } from "../core/host";
import type { Goal } from "../core/plan";
import type { ShownPlan } from "../core/preview";
import type { Resource } from "../core/resource";
import { isStrict } from "../core/switches";
import type { Values } from "../core/values";
import type { Result } from "./command";
import { previewOnce } from "./stateless";

interface PrintedPlan extends ShownPlan {
  /** Its refusals do not fail the command. */
  readonly tolerated?: boolean;
}

/** What applying or destroying the resource would do. It never writes. */
export async function planOf(resource: Resource, host: Host, inputs: Values, goal: Goal): Promise<PrintedPlan> {
  // A refusal is printed with the rest of the plan, so `onRefusal` decides only the exit code.
  const tolerated = inputs.onRefusal === "warn" && !isStrict();
  const plan = { ...(await previewOnce(resource, host, inputs, goal)), tolerated };
  // Without a state every resource looks new, so a plan of waits that are already satisfied counts as no change.
  const satisfied = plan.details.length > 0 && plan.details.every((change) => change.satisfied);
  return satisfied ? { ...plan, changes: [], details: [] } : plan;
}

/** The plans as one, in the form that `--json` prints. */
function jsonOf(plans: readonly PrintedPlan[]): ShownPlan & { readonly refused: boolean } {
  const refusals = plans.flatMap((plan) => plan.refusals);
  return {
    changes: plans.flatMap(({ changes }) => changes),
    details: plans.flatMap(({ details }) => details),
    observed: plans.every(({ observed }) => observed),
    refused: refusals.length > 0,
    refusals,
  };
}

/** The result of a shortcut's `--dry-run`: the plans of all that it would run, as one plan. */
export function dryRunResult(plans: readonly PrintedPlan[]): Result {
  const plan = jsonOf(plans);
  return {
    json: plan,
    text: plans.flatMap(linesOf).join("\n") || withoutChanges(plan),
    exitCode: failureCode(plans) ?? 0,
  };
}

/** The result of planning a file: each resource's plan, by name. */
export function filePlanResult(plans: readonly (readonly [string, PrintedPlan])[], exitCodeOnChanges: number): Result {
  const lines = plans.flatMap(([name, plan]) =>
    plan.changes.length > 0 ? [`${name}:`, ...linesOf(plan).map(indented)] : [`${name}: ${withoutChanges(plan)}`],
  );
  const changed = plans.some(([, { changes }]) => changes.length > 0);
  return {
    json: Object.fromEntries(plans.map(([name, plan]) => [name, jsonOf([plan])])),
    text: lines.join("\n"),
    exitCode: failureCode(plans.map(([, plan]) => plan)) ?? (changed ? exitCodeOnChanges : 0),
  };
}

/** `changes` has only the first line of a refusal, and the rest holds its fix. */
function linesOf({ blocked, changes, refusals }: ShownPlan): readonly string[] {
  return blocked ? refusals.map((text) => `! refused: ${text.replaceAll("\n", "\n  ")}`) : changes;
}

function failureCode(plans: readonly PrintedPlan[]): number | undefined {
  const refused = plans.filter(({ refusals, tolerated }) => refusals.length > 0 && !tolerated);
  if (plans.some(({ observed }) => !observed) || refused.some(({ tripped }) => !tripped)) return 1;
  return refused.length > 0 ? 3 : undefined;
}

function indented(change: string): string {
  return change.replace(/^/gm, "  ");
}

function withoutChanges({ observed }: { readonly observed: boolean }): string {
  return observed ? "no changes" : "could not be observed";
}
