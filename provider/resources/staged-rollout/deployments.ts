import { undoneBy } from "../../cluster/patching";
import type { Claimant } from "../../core/claims";
import type { Plan } from "../../core/plan";
import { isAsStored } from "../../core/run";
import { valueAt } from "../../core/values";
import type { KubeObject } from "../../kubernetes/objects";
import { type FieldPath, isSamePath } from "../../kubernetes/patch/path";
import { planPatch } from "../../kubernetes/patch/plan";
import { quotedResume } from "../../kubernetes/rollout-status";
import { READS_AT_ONCE } from "../../kubernetes/transport";
import { PAUSED } from "./observe";
import type { Progress } from "./state";
import { type LiveDeployment, type RolloutIntent, type RolloutOperation, wasWritten } from "./state";

const REVISION = "deployment.kubernetes.io/revision";

/**
 * The claims on a Deployment name no instance, or a run that resumes without state would have to write the Deployment
 * a second time. The progress record says which instance holds them.
 */
export function claimantFor(owner: string): Claimant {
  return { owner, instance: undefined, creating: false };
}

/** Plans the write that a Deployment needs, with this rollout's claims on its fields. It is pure. */
export function planDeployment(
  deployment: LiveDeployment,
  owner: string,
  intent: RolloutIntent,
): Plan<RolloutOperation> {
  const { args, secrets } = intent;
  const { effect } = deployment;
  const { name } = effect.before.metadata;
  const at = args.deployments.findIndex((each) => each.name === name);
  const { changes, write, refusals, warnings } = planPatch(effect, {
    claim: claimantFor(owner),
    takeOverFrom: args.takeOverFrom,
    secret: secrets.covers("deployments"),
    unclaimed: declaresPaused(name, intent) ? [] : [PAUSED],
    restores: false,
    from: ["deployments", at, "patch"],
    within: `Deployment ${name}`,
    listAdvice: "List them in the patch to keep them.",
  });
  const [undone] = wasWritten(intent, name) ? effect.differing : [];
  const step = { id: `write ${name}`, changes, concurrency: READS_AT_ONCE };
  return {
    steps: write ? [{ ...step, operation: { kind: "write", deployment, patch: write } }] : [],
    refusals: [
      ...refusals.map(({ message }) => ({ message: `in Deployment ${name}, ${message}` })),
      ...(undone ? [{ message: undoneMessage(effect.before, undone.path) }] : []),
    ],
    warnings: warnings.map((warning) => `Deployment ${name}: ${warning}`),
  };
}

function declaresPaused(name: string, { args }: RolloutIntent): boolean {
  return args.deployments.some((each) => each.name === name && valueAt(each.patch, PAUSED) !== undefined);
}

export function undoneMessage(live: KubeObject, path: FieldPath): string {
  return `in Deployment ${live.metadata.name}, ${undoneBy(live, path)}. Stop it from setting the field.`;
}

/**
 * Warns of each Deployment that someone has paused since this revision rolled out, as to hold a rollback. That stands until the
 * program asks for a rollout: with another revision, other `triggers`, or a patch that changes something.
 */
export function pausedSince(progress: Progress, all: readonly LiveDeployment[], intent: RolloutIntent): string[] {
  const onlyResumes = all.every(({ effect }) => effect.differing.every(({ path }) => isSamePath(path, PAUSED)));
  const triggered = intent.storedInputs !== undefined && !isAsStored(intent, "triggers");
  if (!progress.rolledOut || triggered || !(onlyResumes || isAsStored(intent, "deployments"))) return [];
  // A Deployment that was created paused has no revision yet, and is waiting for this rollout.
  return all
    .filter(({ effect: { before } }) => valueAt(before, PAUSED) === true && before.metadata.annotations?.[REVISION])
    .map(({ location }) => location.target.name)
    .filter((name) => progress.deployments.includes(name) && !declaresPaused(name, intent))
    .map(
      (name) =>
        `Deployment ${name} was paused after this revision rolled out, so no Deployment is written. ` +
        `To go on, resume it with ${quotedResume({ name, namespace: intent.args.namespace })}, or change "revision" or "triggers".`,
    );
}
