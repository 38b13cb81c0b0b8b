import { isDeepStrictEqual } from "node:util";
import type { Plan } from "../../core/legacy";
import type { Change } from "../../core/plan";
import type { Outcome } from "../../core/run";
import { isMidUpgrade } from "./left-behind";
import { controlPlaneRevision, type Done, type Inventory, type Live, type UpgradeIntent } from "./live";
import { controlPlaneRollback, holdInWords, holdOf, type Rollback, rollbacksToKeep } from "./rollbacks";
import { planSteps, runningUpgradeVersion } from "./routes";
import type { Memory, Outputs } from "./schema";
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
  const kept = rollbacksToKeep(inventory, steps, intent);
  const rollback = controlPlaneRollback(inventory);
  if (kept.length > 0 || rollback?.status === "InProgress") return planHold(live, inventory, kept, intent);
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
  const onlyConfirmsReadiness = !first && (done ? next.to !== "take steps" : edited || isOutOfDate(inventory, intent));
  return {
    live,
    next,
    stage: `${next.to} after ${done?.waitedOut ?? 0} and ${controlPlaneRevision(live)}`,
    changes: onlyConfirmsReadiness ? [{ ...ready, satisfied: !isBusy(inventory) }] : steps.map(changeOf),
    refusals: [...refusals, ...undoneMessages.map((message) => ({ message }))],
    warnings: [...warnings, ...(first ? unhealthy : [])],
  };
}

/** A held run only waits for the cluster, and then stores the hold and the live version. */
function planHold(live: Live, inventory: Inventory, kept: readonly Rollback[], intent: UpgradeIntent): UpgradePlan {
  const { args, prior, claim, done, edited } = intent;
  const messages = kept.length > 0 ? [holdInWords(kept, intent)] : [];
  // The CLI cannot store a hold, and a run that was upgrading has not done what it was asked to.
  const fails = !claim.instance || Boolean(done?.taken.length);
  const isStored = !edited && isDeepStrictEqual(holdOf(kept, intent), prior?.memory?.heldBy);
  const waits = isBusy(inventory) || (done ? done.stableAt !== controlPlaneRevision(live) : !isStored);
  return {
    live,
    next: { to: "wait for the cluster" },
    stage: controlPlaneRevision(live),
    changes: waits ? [{ action: "wait", subject: args.clusterName, after: "ready" }] : [],
    ...(fails ? { refusals: messages.map((message) => ({ message })) } : { warnings: messages }),
  };
}

/** Whether the state lacks a rollback or the end of one, which would make a later change of `version` doubtful. */
function isOutOfDate(inventory: Inventory, { prior }: UpgradeIntent): boolean {
  return controlPlaneRollback(inventory) !== undefined || prior?.memory?.heldBy !== undefined;
}

export function outcome({ inventory, endedUpdates }: Live, intent: UpgradeIntent): Outcome<Outputs, Memory> {
  const { clusterName, version } = intent.args;
  const kept = inventory ? rollbacksToKeep(inventory, planSteps(inventory, intent).steps, intent) : [];
  const heldBy = holdOf(kept, intent);
  return {
    outputs: { clusterName, version: inventory?.cluster.version ?? version, steps: [...(intent.done?.taken ?? [])] },
    // A rollback that holds is left out, so that the next run describes it again.
    memory: { endedUpdates: endedUpdates.filter((id) => !heldBy?.rollbacks.includes(id)), heldBy },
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

function isBusy({ cluster, isUpdating }: Inventory): boolean {
  return cluster.status !== "ACTIVE" || isUpdating;
}
