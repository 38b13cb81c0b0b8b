import type { ClusterAccess } from "../../cluster/access";
import { awaitRollout } from "../../cluster/rollout";
import { findTarget } from "../../cluster/target";
import { SECOND } from "../../core/duration";
import { UserError } from "../../core/errors";
import type { Outcome } from "../../core/legacy";
import { valueAt } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import { absent, type Location, targetInWords, unknownKind } from "../../kubernetes/discovery";
import type { KubeObject } from "../../kubernetes/objects";
import { changedBetween, fingerprintOf, sendPatch, undoneBy } from "../../kubernetes/patch/effect";
import type { PatchedField } from "../../kubernetes/patch/fields";
import { hasRollout, isJob, rolloutVerdict } from "../../kubernetes/rollout-status";
import { hidesValues, type PatchRun, read, requestOf } from "./observe";
import { noEffect, type PatchPlan, planPatch } from "./plan";
import type { Memory, Outputs } from "./schema";

const MOST_WRITES = 3;
/** How long a write must stand before it is believed. A controller that objects usually does so at once. */
export const MUST_STAND = 2 * SECOND;

interface Patched {
  readonly object: KubeObject;
  readonly fields: readonly PatchedField[];
  /** False if the fields held the patch already. */
  readonly changed: boolean;
}

/** Patches the object until the patch stands and has rolled out. */
export async function converge(access: ClusterAccess, run: PatchRun): Promise<Outcome<Outputs, Memory>> {
  const { clusterName, target } = run.args;
  let writes = 0;
  for (;;) {
    const patched = await access.retry(`patching ${targetInWords(target)}`, (client) => patchOnce(client, run, writes));
    if (!patched) return { outputs: { clusterName, applied: false } };
    if (patched.changed) writes++;
    if (patched.changed && !(await stands(access, run, patched))) continue;
    if (expectsRollout(run) && !(await rollsOut(access, run, patched))) continue;
    const settled = hidesValues(run) ? undefined : fingerprintOf(patched.object, patched.fields);
    return { outputs: { clusterName, applied: true }, memory: { settled } };
  }
}

/** Lets go of this instance's fields, and restores those that nobody else claims. */
export async function release(client: KubeClient, run: PatchRun): Promise<void> {
  const { location, object } = await findTarget(client, run.args.target);
  if (location && object) await carryOut(client, run, location, planPatch(noEffect(object), requestOf(run)));
}

/** `undefined` if the object is missing and may be skipped. */
async function patchOnce(client: KubeClient, run: PatchRun, writes: number): Promise<Patched | undefined> {
  const { target, ifMissing } = run.args;
  const { location, effect, refusal, request } = await read(client, run);
  if (refusal) throw refusal;
  if (!location) throw unknownKind(target);
  if (!effect && ifMissing === "skip") return undefined;
  if (!effect) throw absent(target);

  const plan = planPatch(effect, request);
  const [differing] = effect.differing;
  if (differing && writes >= MOST_WRITES) {
    throw new UserError(
      `stopped after ${writes} writes, because ${undoneBy(effect.before, differing.path)} each time. ` +
        "Make the change through whatever runs that manager, or stop it from setting the field.",
    );
  }
  const object = (await carryOut(client, run, location, plan)) ?? effect.before;
  if (plan.restoresFirst) return patchOnce(client, run, writes + 1);
  return { object, fields: effect.fields, changed: differing !== undefined };
}

async function carryOut(
  client: KubeClient,
  run: PatchRun,
  location: Location,
  { write, warnings }: PatchPlan,
): Promise<KubeObject | undefined> {
  for (const warning of warnings) run.warn(warning);
  if (!write) return undefined;
  await run.beforeWrite();
  return sendPatch(client, location, write);
}

function isUndone({ object, fields }: Patched, live: KubeObject): boolean {
  return changedBetween(object, live, fields).length > 0;
}

/** Gives other writers a moment to object, and looks again. */
async function stands(access: ClusterAccess, run: PatchRun, patched: Patched): Promise<boolean> {
  await run.runtime.clock.sleep(MUST_STAND, run.signal);
  const { object } = await access.retry("checking that the patch stands", (client) =>
    findTarget(client, run.args.target),
  );
  return object !== undefined && !isUndone(patched, object);
}

function expectsRollout({ args: { target, waitForRollout, patch } }: PatchRun): boolean {
  return waitForRollout && hasRollout(target) && !isJob(target) && valueAt(patch, ["spec", "paused"]) !== true;
}

/** Waits for the rollout. False as soon as the patch is undone, because what then rolls out is not the patch. */
async function rollsOut(access: ClusterAccess, run: PatchRun, patched: Patched): Promise<boolean> {
  const { object } = await awaitRollout(access, run.args.target, (live) =>
    isUndone(patched, live) ? { is: "done", message: "the patch was undone" } : rolloutVerdict(live),
  );
  return !isUndone(patched, object);
}
