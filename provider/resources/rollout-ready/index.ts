import { ClusterAccess, isGone, namesOneCluster, type Seen, usesAws } from "../../cluster/access";
import { awaitRollout } from "../../cluster/rollout";
import { type Found, findTarget } from "../../cluster/target";
import type { Intent, Resource } from "../../core/resource";
import { isBuiltIn, targetInWords, unknownKind } from "../../kubernetes/discovery";
import { isJob, rolloutVerdict } from "../../kubernetes/rollout-status";
import { type Args, args, type Outputs, outputs, readinessIsDefined } from "./schema";

export const rolloutReady: Resource<Args, Outputs, never, Seen<Found>> = {
  kind: "RolloutReady",
  description: "Waits until a workload has rolled out, a Job has succeeded, or any object has a condition.",
  args,
  rules: [namesOneCluster, readinessIsDefined],
  outputs,
  replaceOn: ["target", "clusterName"],
  afterFailure: "Nothing was changed; running again resumes the wait.",
  subject: ({ target }) => `Wait for ${targetInWords(target)}`,
  usesAws,
  outline: () => ["wait until the target is ready"],

  async observe(run) {
    const access = await ClusterAccess.open(run);
    return access.look("reading the target", (client) => findTarget(client, run.args.target));
  },
  isGone,

  plan(seen, intent) {
    const { target, condition } = intent.args;
    if (seen.found && !seen.found.location && isBuiltIn(target)) throw unknownKind(target);
    const verdict = seen.found?.object && rolloutVerdict(seen.found.object, condition);
    if (isCleanedUp(seen, intent) || (intent.prior && verdict?.is === "done")) return { changes: [] };
    return { changes: [`wait for ${targetInWords(target)} (now: ${verdict?.message ?? "not found"})`] };
  },

  async apply(run, _plan, seen) {
    const { clusterName, target, condition } = run.args;
    if (isCleanedUp(seen, run)) return { outputs: { clusterName, status: "the Job succeeded, and was cleaned up" } };
    const access = await ClusterAccess.open(run);
    const { message } = await awaitRollout(access, target, (object) => rolloutVerdict(object, condition));
    return { outputs: { clusterName, status: message } };
  },

  destroy: ClusterAccess.checkAccount,
};

/** A Job that was seen complete stays done once it has been removed. */
function isCleanedUp({ found }: Seen<Found>, { args, prior }: Intent<Args, Outputs>): boolean {
  return prior !== undefined && isJob(args.target) && found !== undefined && found.object === undefined;
}
