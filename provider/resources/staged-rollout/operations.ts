import type { Prerequisite } from "../../cluster/patching";
import type { FinishedStep } from "../../core/plan";
import type { Intent, Run } from "../../core/run";
import type { Location } from "../../kubernetes/discovery";
import type { Effect } from "../../kubernetes/patch/effect";
import type { Patch } from "../../kubernetes/patch/write";
import type { RolloutJob } from "./jobs";
import type { Attempt } from "./progress";
import type { Args, Memory, Outputs } from "./schema";

export interface LiveDeployment {
  readonly location: Location;
  readonly effect: Effect;
}

export type RolloutOperation =
  | Prerequisite
  /** These write only the progress record, through its method of that name. */
  | { readonly kind: "open" | "begin" | "markRolling" | "takeOver" }
  /** Follows the Job that an earlier run left. It is `wanted` if this run still has that Job to do. */
  | { readonly kind: "resume"; readonly attempt: Attempt; readonly succeeded: boolean; readonly wanted: boolean }
  | { readonly kind: "run"; readonly job: RolloutJob }
  | { readonly kind: "write"; readonly deployment: LiveDeployment; readonly patch: Patch }
  | { readonly kind: "await rollouts"; readonly deployments: readonly LiveDeployment[] };

export type RolloutRun = Run<Args, Outputs, Memory, FinishedStep<RolloutOperation>>;
export type RolloutIntent = Intent<Args, Outputs, Memory, FinishedStep<RolloutOperation>>;

export function hasFinished({ finished }: RolloutIntent, ...kinds: RolloutOperation["kind"][]): boolean {
  return finished.some(({ operation }) => kinds.includes(operation.kind));
}

/** Whether the Deployment has had this run's one write, or needed none and has rolled out. */
export function wasWritten(intent: RolloutIntent, name: string): boolean {
  const isItsWrite = ({ operation }: FinishedStep<RolloutOperation>): boolean =>
    operation.kind === "write" && operation.deployment.location.target.name === name;
  return hasFinished(intent, "await rollouts") || intent.finished.some(isItsWrite);
}
