import type { Claimant } from "../../core/claims";
import { isAsStored } from "../../core/run";
import { valueAt } from "../../core/values";
import type { Location } from "../../kubernetes/discovery";
import type { KubeObject } from "../../kubernetes/objects";
import type { Effect } from "../../kubernetes/patch/effect";
import { undoneBy } from "../../kubernetes/patch/managers";
import { type FieldPath, isSamePath } from "../../kubernetes/patch/path";
import { type PatchPlan, planPatch } from "../../kubernetes/patch/plan";
import { type LiveDeployment, PAUSED } from "./observe";
import type { Progress } from "./progress";
import type { RolloutIntent } from "./schema";

const REVISION = "deployment.kubernetes.io/revision";

export interface DeploymentPlan extends PatchPlan {
  readonly name: string;
  readonly location: Location;
  readonly effect: Effect;
}

/**
 * The claims on a Deployment name no instance, or a run that resumes without state would have to write the Deployment
 * a second time. The progress record says which instance holds them.
 */
export function claimantFor(owner: string): Claimant {
  return { owner, instance: undefined, creating: false };
}

/**
 * Plans the write that a Deployment needs, with this rollout's claims on its fields. Empty if it does not exist. It is
 * pure.
 */
export function planDeployment(
  { name, location, effect }: LiveDeployment,
  owner: string,
  intent: RolloutIntent,
): DeploymentPlan[] {
  if (!effect) return [];
  const { args, secrets, done } = intent;
  const at = args.deployments.findIndex((each) => each.name === name);
  const planned = planPatch(effect, {
    claim: claimantFor(owner),
    takeOverFrom: args.takeOverFrom,
    secret: secrets.covers("deployments"),
    unclaimed: valueAt(args.deployments[at]?.patch, PAUSED) === undefined ? [PAUSED] : [],
    restores: false,
    from: ["deployments", at, "patch"],
    within: `Deployment ${name}`,
    listAdvice: "List them in the patch to keep them.",
  });
  const [undone] = done?.written.includes(name) ? effect.differing : [];
  const refusals = [
    ...planned.refusals.map(({ message }) => ({ message: `in Deployment ${name}, ${message}` })),
    ...(undone ? [{ message: undoneMessage(effect.before, undone.path) }] : []),
  ];
  const warnings = planned.warnings.map((warning) => `Deployment ${name}: ${warning}`);
  return [{ ...planned, refusals, warnings, name, location, effect }];
}

export function undoneMessage(live: KubeObject, path: FieldPath): string {
  return `in Deployment ${live.metadata.name}, ${undoneBy(live, path)}. Stop it from setting the field.`;
}

/**
 * The Deployments that someone has paused since this revision rolled out, as to hold a rollback. That stands until the
 * program asks for a rollout: with another revision, other `triggers`, or a patch that changes something.
 */
export function pausedSince(progress: Progress, all: readonly DeploymentPlan[], intent: RolloutIntent): string[] {
  const patchesChangeNothing = all.every(({ effect }) =>
    effect.differing.every(({ path }) => isSamePath(path, PAUSED)),
  );
  const triggered = intent.storedInputs !== undefined && !isAsStored(intent, "triggers");
  if (!progress.rolledOut || triggered || !(patchesChangeNothing || isAsStored(intent, "deployments"))) return [];
  const declaresPaused = (name: string): boolean =>
    intent.args.deployments.some((each) => each.name === name && valueAt(each.patch, PAUSED) !== undefined);
  return (
    all
      .filter(({ name }) => progress.deployments.includes(name) && !declaresPaused(name))
      // A Deployment that was created paused has no revision yet, and is waiting for this rollout.
      .filter(({ effect: { before } }) => valueAt(before, PAUSED) === true && before.metadata.annotations?.[REVISION])
      .map(({ name }) => name)
  );
}

export function heldWarning(name: string): string {
  return (
    `Deployment ${name} was paused after this revision rolled out, so no Deployment is written. ` +
    'To go on, resume it with `kubectl rollout resume`, or change "revision" or "triggers".'
  );
}
