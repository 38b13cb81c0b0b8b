import type { Plan } from "../../core/legacy";
import type { Change } from "../../core/plan";
import { isMidUpgrade } from "./left-behind";
import { controlPlaneRevision, type Done, type Inventory, type Live, type UpgradeIntent } from "./live";
import { planSteps, runningUpgradeVersion } from "./routes";
import { changeOf, inWords, type Step } from "./step";

/** What `execute` does next. Only steps are shown as changes, because the waits and checks are part of taking them. */
export type Next =
  | { readonly to: "wait for the cluster" | "check health" | "refresh insights" }
  | { readonly to: "take steps"; readonly steps: readonly Step[]; readonly inventory: Inventory };

export interface UpgradePlan extends Plan {
  readonly live: Live;
  readonly next: Next;
}

export function plan(live: Live, intent: UpgradeIntent): UpgradePlan {
  const { args, done, edited } = intent;
  const { inventory, cluster, failingChecks } = live;
  const ready: Change = { action: "wait", subject: args.clusterName, after: `ready at ${args.version}` };
  if (!inventory) {
    const changes = [{ ...ready, before: cluster?.status ?? "not found" }];
    return { live, changes, next: { to: "wait for the cluster" }, stage: cluster?.incarnation };
  }

  const { steps, refusals, warnings } = planSteps(inventory, intent);
  const [first] = steps;
  const undone = steps.filter((step) => !step.onlyWait && done?.taken.includes(inWords(step)));
  const undoneMessages = undone.map(
    (step) => `something undid the step "${inWords(step)}". Stop whatever else sets that version.`,
  );
  const unhealthy = failingChecks.map(
    (check) => `A health check does not hold, and is waited for before any step: ${check}`,
  );
  const next = whatNext(live, inventory, intent, first, refusals.length > 0) ?? { to: "take steps", steps, inventory };
  // With no step left, what depends on the upgrade must still find a stable endpoint and healthy workloads.
  const onlyConfirmsReadiness = !first && (done ? next.to !== "take steps" : edited);
  return {
    live,
    next,
    stage: `${next.to} after ${done?.waitedOut ?? 0} and ${controlPlaneRevision(live)}`,
    changes: onlyConfirmsReadiness ? [{ ...ready, satisfied: !isBusy(inventory) }] : steps.map(changeOf),
    refusals: [...refusals, ...undoneMessages.map((message) => ({ message }))],
    warnings: [...warnings, ...(first ? unhealthy : [])],
  };
}

/** What must come before the first of the steps, if anything. */
function whatNext(
  live: Live,
  inventory: Inventory,
  intent: UpgradeIntent,
  first: Step | undefined,
  refused: boolean,
): Next | undefined {
  const { args, done } = intent;
  // A running upgrade is followed as this run's own step, so that its failure is reported.
  if (runningUpgradeVersion(inventory)) return refused ? { to: "refresh insights" } : undefined;
  // Any update of the control plane makes the endpoint flap, whoever started it.
  if (isBusy(inventory) || done?.stableAt !== controlPlaneRevision(live)) return { to: "wait for the cluster" };
  if (refused || needsInsights(inventory, args.version, first, done)) return { to: "refresh insights" };
  // A cluster that was created at the target has not been upgraded, and may not have the checked workloads yet.
  const upgrading = first !== undefined || done.taken.length > 0 || isMidUpgrade(inventory, intent);
  return upgrading && args.healthChecks.length > 0 && done.healthyAfter !== done.taken.length
    ? { to: "check health" }
    : undefined;
}

/** The insights are refreshed before anything is changed, and again before each step of the control plane. */
function needsInsights({ cluster }: Inventory, target: string, first: Step | undefined, done: Done): boolean {
  if (cluster.version === target) return false;
  return (
    done.refreshedAfter === undefined || (first?.part === "control plane" && done.refreshedAfter !== done.taken.length)
  );
}

function isBusy({ cluster, updates }: Inventory): boolean {
  return cluster.status !== "ACTIVE" || updates.some(({ status }) => status === "InProgress");
}
