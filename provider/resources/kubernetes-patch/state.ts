import type { Prerequisite } from "../../cluster/patching";
import type { FinishedStep } from "../../core/plan";
import type { Intent, Run } from "../../core/run";
import type { Location } from "../../kubernetes/discovery";
import { isSecretKind, type KubeObject } from "../../kubernetes/objects";
import type { Effect } from "../../kubernetes/patch/effect";
import type { Original } from "../../kubernetes/patch/ledger";
import type { Remembered } from "../../kubernetes/patch/remembered";
import type { Patch } from "../../kubernetes/patch/write";
import type { Args, Outputs } from "./schema";

/** This is stored in state. An earlier release wrote only `settled`. */
export interface Memory {
  /** The patch's fingerprint at the last apply. */
  readonly settled?: string | undefined;
  /** The patched object's uid. It tells that object from a re-created one, or one in another cluster. */
  readonly uid?: string | undefined;
  readonly remembered?: Remembered | undefined;
  /** The `generation` in this instance's record whose rollout has already been waited for. */
  readonly rolledOut?: number | undefined;
  /** The patched object was deleted or was about to be, as when the patch removed its last finalizer. */
  readonly deleted?: boolean | undefined;
}

export interface WriteOperation {
  /** A "patch" changes the patch's fields. A "record" changes only claims, or restores released fields. */
  readonly kind: "patch" | "record";
  readonly location: Location;
  readonly patch: Patch;
  readonly before: KubeObject;
  readonly startsRollout: boolean;
  /** The earlier values that the write must put back. */
  readonly expected: readonly Original[];
}

export interface RolloutOperation {
  readonly kind: "await rollout";
  readonly effect: Effect;
  /** The workload as it was before this run's latest write that started a rollout. */
  readonly since: KubeObject | undefined;
}

/** An "accept" changes only the state. */
export type PatchOperation = Prerequisite | WriteOperation | RolloutOperation | { readonly kind: "accept" };

export type PatchRun = Run<Args, Outputs, Memory, FinishedStep<PatchOperation>>;
export type PatchIntent = Intent<Args, Outputs, Memory, FinishedStep<PatchOperation>>;

export function writesOf({ finished }: PatchIntent): WriteOperation[] {
  return finished.map(({ operation }) => operation).filter((operation) => "patch" in operation);
}

/** The state's copy of the annotation, unless the object has been re-created since. */
export function rememberedOf({ prior }: PatchIntent, { metadata }: KubeObject): Remembered | undefined {
  return prior?.memory?.uid === metadata.uid ? prior?.memory?.remembered : undefined;
}

export function hasSecretValues({ args, secrets }: PatchIntent): boolean {
  return isSecretKind(args.target) || secrets.covers("patch");
}
