import { ClusterAccess } from "../../cluster/access";
import { awaitRollout } from "../../cluster/rollout";
import { findTarget, namespaceRefusals } from "../../cluster/target";
import { writePatch } from "../../cluster/write-patch";
import { SECOND } from "../../core/duration";
import { absent, targetInWords, unknownKind } from "../../kubernetes/discovery";
import type { KubeObject } from "../../kubernetes/objects";
import type { Effect } from "../../kubernetes/patch/effect";
import { changedBetween } from "../../kubernetes/patch/fields";
import { withoutLedger } from "../../kubernetes/patch/ledger";
import { pathInWords } from "../../kubernetes/patch/path";
import { notRestored } from "../../kubernetes/patch/restore";
import type { KubernetesPatchPlan } from "./plan";
import { verdictFor } from "./rollout";
import type { Done, PatchRun } from "./state";

/**
 * How long to wait before checking that a write has not been undone. A controller that undoes it usually does so at
 * once.
 */
export const UNDO_CHECK_DELAY = 2 * SECOND;

/** Takes the plan's first step: the wait for the object, the write, or the wait for the rollout. */
export async function execute({ object }: KubernetesPatchPlan, run: PatchRun): Promise<Done> {
  const done = run.done ?? { writes: 0, patches: 0 };
  const access = await ClusterAccess.open(run);
  if (!object) {
    await awaitTarget(access, run);
    return done;
  }
  const { location, effect, patch, awaitsRollout } = object;
  if (!patch.write) return awaitsRollout ? { ...done, rolledOut: await awaitPatchRollout(access, run, effect) } : done;

  const result = withoutLedger(await writePatch(access, location, patch.write));
  for (const path of run.goal === "absent" ? notRestored(result, patch.released ?? [], patch.left ?? []) : []) {
    run.warn(`${pathInWords(path)} did not go back to its earlier value. The server, or another writer, has set it.`);
  }
  if (patch.patches) await run.runtime.clock.sleep(UNDO_CHECK_DELAY, run.signal);
  return {
    ...done,
    writes: done.writes + 1,
    patches: done.patches + (patch.patches ? 1 : 0),
    ...(patch.startsRollout && { beforeRollout: effect.before, rolledOut: false }),
  };
}

function awaitTarget(access: ClusterAccess, { args: { target, ifMissing } }: PatchRun): Promise<void> {
  return access.retry(`patching ${targetInWords(target)}`, async (client) => {
    const { location, object } = await findTarget(client, target);
    if (!location) throw unknownKind(target);
    if (namespaceRefusals(location, access.run).length > 0) return;
    if (!object && ifMissing === "wait") throw absent(target);
  });
}

/** Waits for the rollout. False as soon as the patch is undone, because what then rolls out is not the patch. */
async function awaitPatchRollout(access: ClusterAccess, run: PatchRun, effect: Effect): Promise<boolean> {
  const isUndone = (live: KubeObject): boolean => changedBetween(effect.before, live, effect.fields).length > 0;
  const verdictOf = verdictFor(effect, run);
  const { object } = await awaitRollout(access, run.args.target, {
    judge: (live) => (isUndone(live) ? { is: "done", message: "the patch was undone" } : verdictOf(live)),
    since: run.done?.beforeRollout,
  });
  return !isUndone(object);
}
