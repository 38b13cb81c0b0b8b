import { ClusterAccess, isGone, namesOneCluster, type Seen, usesAws } from "../../cluster/access";
import { awaitRollout } from "../../cluster/rollout";
import { type Found, findTarget } from "../../cluster/target";
import { SECOND } from "../../core/duration";
import { UserError } from "../../core/errors";
import type { Resource, Run } from "../../core/resource";
import { valueAt } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import { absent, isBuiltIn, targetInWords, unknownKind } from "../../kubernetes/discovery";
import type { KubeObject } from "../../kubernetes/objects";
import {
  changedBetween,
  type Effect,
  effectOf,
  fingerprintOf,
  sendPatch,
  undoneBy,
} from "../../kubernetes/patch/effect";
import type { PatchedField } from "../../kubernetes/patch/fields";
import { hasRollout, isJob, type RolloutVerdict, rolloutVerdict } from "../../kubernetes/rollout-status";
import { noEffect, type PatchRequest, planPatch } from "./plan";
import { type Args, args, isSecretKind, type Memory, type Outputs, outputs, patchRules } from "./schema";

const MOST_WRITES = 3;
/** How long a write must stand before it is believed. A controller that objects usually does so at once. */
const MUST_STAND = 2 * SECOND;

type PatchRun = Run<Args, Outputs, Memory>;

interface Live extends Found {
  readonly effect: Effect | undefined;
  readonly request: PatchRequest;
}

export const kubernetesPatch: Resource<Args, Outputs, Memory, Seen<Live>> = {
  kind: "KubernetesPatch",
  description:
    "Changes some fields of an object that something else owns, with one write, and puts them back on destroy.",
  args,
  rules: [namesOneCluster, ...patchRules],
  outputs,
  replaceOn: ["target", "clusterName"],
  afterFailure: "A patch is written whole or not at all; running again resumes.",
  subject: ({ target }) => `Patch of ${targetInWords(target)}`,
  usesAws,
  outline: () => ["patch the target"],

  async observe(run) {
    if (isSecretKind(run.args.target)) run.secrets.add([run.args.patch.data, run.args.patch.stringData]);
    return (await ClusterAccess.open(run)).look("reading the target", (client) => read(client, run));
  },
  isGone,

  plan({ found }, { args: { target, ifMissing } }) {
    if (found && !found.location && isBuiltIn(target)) throw unknownKind(target);
    if (found?.effect) return planPatch(found.effect, found.request);
    return {
      changes: found?.location && ifMissing === "skip" ? [] : [`patch ${targetInWords(target)} once it exists`],
    };
  },

  async apply(run) {
    const { clusterName, target } = run.args;
    const access = await ClusterAccess.open(run);
    let writes = 0;
    for (;;) {
      const written = await access.retry(`patching ${targetInWords(target)}`, async (client) => {
        const { location, effect, request } = await read(client, run);
        if (!location) throw unknownKind(target);
        if (!effect && run.args.ifMissing === "skip") return undefined;
        if (!effect) throw absent(target);
        const { write, warnings } = planPatch(effect, request);
        for (const warning of warnings) run.warn(warning);
        const [differing] = effect.differing;
        if (differing && writes === MOST_WRITES) {
          throw new UserError(
            `stopped after ${writes} writes, because ${undoneBy(effect.before, differing.path)} each time. ` +
              "Make the change through whatever runs that manager, or stop it from setting the field.",
          );
        }
        if (!write) return { object: effect.before, fields: effect.fields, fresh: false };
        await run.beforeWrite();
        const object = await sendPatch(client, location, write);
        if (differing) writes++;
        return { object, fields: effect.fields, fresh: differing !== undefined };
      });
      if (!written) return { outputs: { clusterName, applied: false } };
      if (!(await stands(access, run, written.object, written.fields, written.fresh))) continue;
      const settled = hidesValues(run) ? undefined : fingerprintOf(written.object, written.fields);
      return { outputs: { clusterName, applied: true }, memory: { settled } };
    }
  },

  async destroy(run) {
    const access = await ClusterAccess.open(run);
    await access.unlessGone(`restoring ${targetInWords(run.args.target)}`, async (client) => {
      const { location, object } = await findTarget(client, run.args.target);
      if (!location || !object) return;
      const { write, warnings } = planPatch(noEffect(object), requestOf(run));
      for (const warning of warnings) run.warn(warning);
      if (!write) return;
      await run.beforeWrite();
      await sendPatch(client, location, write);
    });
  },
};

function hidesValues({ args, secrets }: PatchRun): boolean {
  return isSecretKind(args.target) || secrets.covers("patch");
}

function requestOf(run: PatchRun): PatchRequest {
  const { target, patch, type = isBuiltIn(target) ? "strategic" : "merge", takeOverFrom, restoreOnDelete } = run.args;
  const releasing = run.operation === "destroy";
  return {
    claim: run.claim,
    patch: { body: patch, type },
    takeOverFrom,
    restoreOnDelete,
    hideValues: hidesValues(run),
    releasing,
  };
}

async function read(client: KubeClient, run: PatchRun): Promise<Live> {
  const { location, object } = await findTarget(client, run.args.target);
  const request = requestOf(run);
  const looking = { readOnly: run.operation !== "apply", settled: run.prior?.memory?.settled };
  const effect = location && object && (await effectOf(client, location, object, request.patch, looking));
  return { location, object, request, effect };
}

/** Waits out the rollout, if there is one. False as soon as the fields no longer hold what was written. */
async function stands(
  access: ClusterAccess,
  run: PatchRun,
  written: KubeObject,
  fields: readonly PatchedField[],
  fresh: boolean,
): Promise<boolean> {
  const { target, waitForRollout, patch } = run.args;
  const rolls = waitForRollout && hasRollout(target) && !isJob(target) && valueAt(patch, ["spec", "paused"]) !== true;
  if (!rolls && !fresh) return true;
  const { clock } = run.runtime;
  const believedAt = clock.now() + (fresh ? MUST_STAND : 0);
  const undone = (object: KubeObject): boolean => changedBetween(written, object, fields).length > 0;
  const judge = (object: KubeObject): RolloutVerdict => {
    const verdict: RolloutVerdict = rolls && !undone(object) ? rolloutVerdict(object) : { is: "done", message: "" };
    const early = verdict.is === "done" && !undone(object) && clock.now() < believedAt;
    return early ? { is: "pending", message: `checking that it stands, ${believedAt - clock.now()} ms more` } : verdict;
  };
  return !undone((await awaitRollout(access, target, judge)).object);
}
