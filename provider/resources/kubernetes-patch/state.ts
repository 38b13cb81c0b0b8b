import type { Intent, Run } from "../../core/legacy";
import type { KubeObject } from "../../kubernetes/objects";
import type { Remembered } from "../../kubernetes/patch/remembered";
import type { Args, Outputs } from "./schema";

/** This is stored in state. An earlier release wrote only `settled`. */
export interface Memory {
  /** The patch's fingerprint at the last apply. It is not kept for secret values, which could be guessed from it. */
  readonly settled?: string | undefined;
  /** The patched object's uid. It tells that object from a re-created one, or one in another cluster. */
  readonly uid?: string | undefined;
  readonly remembered?: Remembered | undefined;
  /** The `generation` in this instance's record whose rollout has already been waited for. */
  readonly rolledOut?: number | undefined;
}

/** What one run has done so far. */
export interface Done {
  /** Writes of any kind. */
  readonly writes: number;
  /** Writes that changed the patch's fields. */
  readonly patches: number;
  /** The workload as it was before the latest write that started a rollout. */
  readonly beforeRollout?: KubeObject | undefined;
  readonly rolledOut?: boolean;
}

export type PatchRun = Run<Args, Outputs, Memory, Done>;
export type PatchIntent = Intent<Args, Outputs, Memory, Done>;

/** The state's copy of the annotation, unless the object has been re-created since. */
export function rememberedOf({ prior }: PatchIntent, { metadata }: KubeObject): Remembered | undefined {
  return prior?.memory?.uid === metadata.uid ? prior?.memory?.remembered : undefined;
}
