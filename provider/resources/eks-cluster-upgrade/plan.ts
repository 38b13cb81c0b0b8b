import { isDeepStrictEqual } from "node:util";
import { clusterRefusals } from "../../cluster/status";
import { type Change, errorFor, type Plan, type Refusal, type Step } from "../../core/plan";
import { inWords } from "../../core/render";
import type { Outcome } from "../../core/run";
import { setting } from "../../core/wording";
import { insightRefusals } from "./insights";
import { clusterWasReplaced, type Inventory, type Live, revisionOf, runningUpgradeVersion } from "./inventory";
import { tooNewWarnings } from "./preflight";
import { controlPlaneRollback, holdInWords, holdOf, rollbacksInTheWay, rollbacksToKeep } from "./rollbacks";
import { isMidUpgrade, planRoute, type Route } from "./route";
import type { Memory, Outputs } from "./schema";
import { type Check, changeOf, isWrite, type Move, type Operation, stepsTaken, type UpgradeIntent } from "./step";

type Draft = Step<Move | Check>;

export function plan(live: Live, intent: UpgradeIntent): Plan<Operation> {
  const { cluster, inventory, now } = live;
  const { incarnation, version, status = "not found" } = cluster ?? {};
  const replaced = intent.finished.flatMap(({ operation }) => clusterWasReplaced(operation.seen, incarnation) ?? []);
  const refusals = replaced[0] ? [{ message: replaced[0] }] : clusterRefusals(cluster);
  if (refusals.length > 0) return { steps: [], refusals };
  const { steps = [], ...rest } = inventory
    ? planUpgrade(inventory, live, intent)
    : { steps: [waitForCluster("creation", [{ ...readyChange(intent), before: status }])] };
  const seen = { at: now, incarnation, version, endedUpdates: inventory?.endedUpdates ?? [] };
  return { ...rest, steps: steps.map((step) => ({ ...step, operation: { ...step.operation, seen } })) };
}

export function outcome({ inventory }: Live, intent: UpgradeIntent): Outcome<Outputs, Memory> {
  if (!inventory) throw new Error("A plan had no steps, although the cluster has no endpoint");
  const { cluster, endedUpdates } = inventory;
  const { moves } = planRoute(inventory, intent);
  const heldBy = holdOf(rollbacksToKeep(inventory, moves, intent), intent);
  const isHeld = (id: string): boolean => heldBy?.rollbacks.includes(id) ?? false;
  const released = rollbacksInTheWay(inventory, moves, intent).flatMap(({ id }) => (isHeld(id) ? [] : id));
  return {
    outputs: { clusterName: cluster.name, version: cluster.version, steps: stepsTaken(intent) },
    memory: {
      // A rollback that holds is left out, so that the next run describes it again.
      endedUpdates: endedUpdates.filter((id) => !isHeld(id)),
      heldBy,
      released: released.length > 0 ? released : undefined,
      unfinishedAt: moves.length > 0 && isMidUpgrade(inventory, intent) ? cluster.version : undefined,
    },
  };
}

function planUpgrade(
  live: Inventory,
  { failingChecks, findings = [] }: Live,
  intent: UpgradeIntent,
): Plan<Move | Check> {
  const { args, prior, claim, finished, edited } = intent;
  const route = planRoute(live, intent);
  const { moves, refusals, warnings } = route;
  const kept = rollbacksToKeep(live, moves, intent);
  const rollback = controlPlaneRollback(live);
  // The state must record each rollback and the end of each hold, or a later change of `version` would be in doubt.
  const isRecorded = isDeepStrictEqual(holdOf(kept, intent), prior?.memory?.heldBy) && (kept.length > 0 || !rollback);
  const mustApply = edited || finished.length > 0 || !isRecorded;

  if (kept.length > 0 || rollback?.status === "InProgress") {
    const steps = mustApply ? readiness(live, intent, [{ ...readyChange(intent), after: "ready" }]) : [];
    const messages = kept.length > 0 ? [holdInWords(kept, intent)] : [];
    // The CLI cannot store a hold, and a run that was upgrading has not done what it was asked to.
    const fails = !args.paused && (!claim.instance || stepsTaken(intent).length > 0);
    const tooNew = tooNewWarnings(live, { ...args, version: live.cluster.version });
    if (fails) return { steps, refusals: messages.map((message) => ({ message })), warnings: tooNew };
    return { steps, warnings: [...messages, ...tooNew] };
  }
  if (args.paused) return planPause(live, route, intent, mustApply);
  if (moves.length === 0 && !mustApply) return { steps: [], refusals, warnings };

  const isFresh = finished.some(({ id }) => id === refreshAfter(movesFinished(intent)).id);
  const ofInsights = insightRefusals(live, args, moves, isFresh);
  const undone = moves
    .filter((move) => isWrite(move) && finished.some(({ id }) => id === idOf(move)))
    .map((move) => `something undid the step "${inWords(changeOf(move))}". Stop whatever else sets that version.`);
  const unhealthy = failingChecks.map(
    (check) => `A health check does not hold, and is waited for before any step: ${check}`,
  );
  const rollbacks = rollbacksInTheWay(live, moves, intent).map(({ id }) => id);
  const endOfHold: Draft[] =
    rollbacks.length > 0
      ? [{ id: "end the hold", changes: [], operation: { kind: "end the hold", rollbacks }, once: true }]
      : [];
  // With no move left, what depends on the upgrade must still find a stable endpoint.
  const shown = moves.length > 0 ? [] : [{ ...readyChange(intent), satisfied: !isBusy(live) }];
  // A running upgrade is followed as this run's own step, so that its failure is reported. A control plane that is at
  // rest, and is about to move, gets its one window after that move.
  const isAtRest = !isBusy(live) && !isMidUpgrade(live, intent);
  const waitsLater = runningUpgradeVersion(live) || (isAtRest && moves.some(({ kind }) => kind === "control plane"));
  const first = waitsLater ? [] : readiness(live, intent, shown);
  // A preview may be read-only, so only a step can tell whether the caller may drain.
  const rights: Draft[] = moves.some((move) => move.kind === "other nodes" && move.evict)
    ? [{ id: "drain rights", changes: [], operation: { kind: "check drain rights" }, once: true }]
    : [];
  const refusedByChecks = findings.flatMap((each) => each.refusals);
  return {
    steps: [...endOfHold, ...first, ...rights, ...withChecks(moves, live, intent, ofInsights.length > 0)],
    refusals: [...refusals, ...ofInsights, ...refusedByChecks, ...undone.map((message) => ({ message }))],
    warnings: [...warnings, ...findings.flatMap((each) => each.warnings), ...(moves.length > 0 ? unhealthy : [])],
  };
}

/** Nothing in the cluster refuses a paused upgrade, because the pause is there to let the fix through. */
function planPause(live: Inventory, route: Route, intent: UpgradeIntent, mustApply: boolean): Plan<Move | Check> {
  const { args, prior } = intent;
  // What follows the upgrade gets the `version` output, so that must be the version at which the control plane stays.
  const hasMoved = prior !== undefined && prior.outputs.version !== live.cluster.version;
  const waits = hasMoved || (mustApply && isBusy(live)) || runningUpgradeVersion(live) !== undefined;
  const isWrongTarget = ({ argument }: Refusal): boolean => argument === "version";
  const remaining = [
    ...route.moves.map((move) => inWords(changeOf(move))),
    ...route.refusals.filter((each) => !isWrongTarget(each)).map((each) => `! ${errorFor([each]).message}`),
  ];
  const heading = `No step is taken towards ${args.version}, because of ${setting("paused", true)}. This remains:`;
  return {
    steps: waits ? readiness(live, intent, [{ ...readyChange(intent), after: "ready" }]) : [],
    refusals: route.refusals.filter(isWrongTarget),
    warnings: remaining.length > 0 ? [[heading, ...remaining].join("\n  ")] : [],
  };
}

/** Any update of the control plane makes the endpoint flap, whoever started it, so each needs a new wait. */
function readiness(live: Inventory, { finished }: UpgradeIntent, changes: readonly Change[]): Draft[] {
  const revision = revisionOf(live.cluster, live.endedUpdates.length);
  const isStable = !isBusy(live) && finished.some(({ result }) => result === revision);
  return isStable ? [] : [waitForCluster(revision, changes)];
}

/**
 * Puts the checks between the moves. Each is known by the number of moves before it, so a later plan gives it the same
 * id. Node groups that run side by side share the health check that follows them.
 */
function withChecks(moves: readonly Move[], live: Inventory, intent: UpgradeIntent, isBlocked: boolean): Draft[] {
  const { args, finished } = intent;
  const before = movesFinished(intent);
  const isJoining = runningUpgradeVersion(live) !== undefined;
  // A cluster that was created at the target has not been upgraded, and may not have the checked workloads yet.
  const checksHealth = args.healthChecks.length > 0 && (before + moves.length > 0 || isMidUpgrade(live, intent));
  const healthAfter = (count: number): Draft[] =>
    checksHealth ? [{ id: `health after ${count}`, changes: [], operation: { kind: "check health" }, once: true }] : [];
  const neverRefreshed = !finished.some(({ operation }) => operation.kind === "refresh insights");
  // Insights can be a day old, so they are refreshed before anything changes and before each move of the control plane.
  const refreshesFirst = isBlocked || (!isJoining && neverRefreshed && live.cluster.version !== args.version);
  let sideBySide = 0;
  const steps = moves.flatMap((move, at): Draft[] => {
    const isDue = at > 0 || !isJoining;
    const refreshes = (at === 0 && refreshesFirst) || (isDue && move.kind === "control plane");
    sideBySide = move.kind === "node group" ? (sideBySide % args.nodeGroupConcurrency) + 1 : 0;
    const step: Draft = {
      id: idOf(move),
      changes: [changeOf(move)],
      operation: move,
      afterwards: move.kind === "control plane" ? "replan" : undefined,
      concurrency: move.kind === "node group" ? args.nodeGroupConcurrency : undefined,
    };
    return [
      ...(refreshes ? [refreshAfter(before + at)] : []),
      ...(isDue && sideBySide <= 1 ? healthAfter(before + at) : []),
      step,
    ];
  });
  return [...steps, ...healthAfter(before + moves.length)];
}

function movesFinished({ finished }: UpgradeIntent): number {
  return finished.filter(({ operation }) => "to" in operation).length;
}

function idOf(move: Move): string {
  return JSON.stringify(
    "from" in move ? [move.kind, move.name, move.from, move.to, move.release?.to] : [move.kind, move.to],
  );
}

function refreshAfter(moves: number): Draft {
  const operation = { kind: "refresh insights" } as const;
  return { id: `insights after ${moves}`, changes: [], operation, once: true, afterwards: "replan" };
}

function waitForCluster(revision: string, changes: readonly Change[]): Draft {
  return { id: `ready after ${revision}`, changes, operation: { kind: "wait for the cluster" }, afterwards: "replan" };
}

function readyChange({ args }: UpgradeIntent): Change {
  return { action: "wait", subject: args.clusterName, after: `ready at ${args.version}` };
}

function isBusy({ cluster, isUpdating }: Inventory): boolean {
  return cluster.status !== "ACTIVE" || isUpdating;
}
