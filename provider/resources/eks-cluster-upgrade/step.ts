import type { UpdateScope } from "../../aws/eks";
import type { Change, FinishedStep } from "../../core/plan";
import { inWords } from "../../core/render";
import type { Intent, Run } from "../../core/run";
import type { Args, Memory, Outputs } from "./schema";

/** Takes the control plane, a node group or an add-on to a version. */
export interface VersionUpdate {
  readonly kind: "control plane" | "node group" | "add-on";
  /** Empty for the control plane. */
  readonly name: string;
  readonly from: string;
  /** The same as `from` when an add-on's failed update is made again, or only a node group's image moves. */
  readonly to: string;
  /** The image release that a node group is pinned to, and the one that it has. */
  readonly release?: { readonly from: string | undefined; readonly to: string } | undefined;
  /** It writes nothing, and only waits for an update that is already under way. */
  readonly onlyWait?: true;
  /** Overrides the control plane's failing insights, or a node group's disruption budgets. */
  readonly force?: boolean;
}

/** Waits for the Nodes outside `upgradedGroups` to reach a version, or evicts the pods of those that are below it. */
export interface OtherNodes {
  readonly kind: "other nodes";
  readonly to: string;
  readonly upgradedGroups: readonly string[];
  readonly evict?: boolean;
}

/** One of the steps that a preview lists. */
export type Move =
  VersionUpdate | OtherNodes | { readonly kind: "soak"; readonly to: string; readonly duration: string };

export type Check =
  | { readonly kind: "wait for the cluster" | "refresh insights" | "check health" | "check drain rights" }
  /** Notes that the program has asked to undo these rollbacks, in case the run fails before it has. */
  | { readonly kind: "end the hold"; readonly rollbacks: readonly string[] };

/** The control plane when a step was planned. A step must not act on any other cluster of that name. */
export interface Seen {
  readonly at: number;
  readonly incarnation: string | undefined;
  readonly version: string | undefined;
  readonly endedUpdates: readonly string[];
}

export type Operation = (Move | Check) & { readonly seen: Seen };
/** A wait for the cluster returns the revision that it found stable. */
export type Result = string | undefined;
export type UpgradeRun = Run<Args, Outputs, Memory, FinishedStep<Operation, Result>>;
export type UpgradeIntent = Intent<Args, Outputs, Memory, FinishedStep<Operation, Result>>;

export function isWrite(move: Move): move is VersionUpdate {
  return "from" in move && !move.onlyWait;
}

/** The control plane when the run began. It is unset in the first plan. */
export function startOf({ finished }: UpgradeIntent): Seen | undefined {
  return finished[0]?.operation.seen;
}

/** The steps that this run has taken, in words. */
export function stepsTaken({ finished }: UpgradeIntent): string[] {
  return finished.flatMap(({ operation, changes }) =>
    "to" in operation && operation.kind !== "soak" ? changes.map(inWords) : [],
  );
}

export function subjectOf({ kind, name }: Pick<VersionUpdate, "kind" | "name">): string {
  return name ? `${kind} ${name}` : kind;
}

export function scopeOf(clusterName: string, { kind, name }: VersionUpdate): UpdateScope {
  return kind === "add-on" ? { name: clusterName, addonName: name } : { name: clusterName, nodegroupName: name };
}

export function changeOf(move: Move): Change {
  if (move.kind === "soak") return { action: "wait", subject: `a soak of ${move.duration} at ${move.to}` };
  if (move.kind === "other nodes" && move.evict) {
    return { action: "move", subject: "pods", before: `other Nodes below ${move.to}`, after: "newer ones" };
  }
  if (move.kind === "other nodes") return { action: "wait", subject: "every other node", after: `at ${move.to}` };
  const { from, to, onlyWait, release } = move;
  if (onlyWait) return { action: "wait", subject: `the update of ${subjectOf(move)}`, after: "finished" };
  const subject = subjectOf(move);
  if (!release) return { action: from === to ? "repeat" : "upgrade", subject, before: from, after: to };
  if (from === to) return { action: "upgrade", subject, before: release.from, after: release.to };
  return { action: "upgrade", subject, before: from, after: to, reason: `with the image ${release.to}` };
}
