import { ClusterAccess, namesOneCluster, type Seen } from "../../cluster/access";
import { awaitRollout, failureInWords, podProblemsOf } from "../../cluster/rollout";
import { findTarget, type TargetLookup, targetRefusals, targetWait } from "../../cluster/target";
import type { Intent } from "../../core/run";
import { digest } from "../../core/values";
import { type WaitPlan, waitResource } from "../../core/wait-resource";
import type { KubeClient } from "../../kubernetes/client";
import { targetInWords } from "../../kubernetes/discovery";
import { lastJobFailure } from "../../kubernetes/events";
import type { KubeObject } from "../../kubernetes/objects";
import { rolloutVerdict } from "../../kubernetes/rollout-status";
import { isJob, type Verdict } from "../../kubernetes/verdict";
import { type Args, args, type Outputs, outputs, readinessIsDefined } from "./schema";

interface LiveTarget extends TargetLookup {
  /** Identifies the target in this one cluster. A re-created EKS cluster has another endpoint, and so another id. */
  readonly targetId: string;
  readonly podProblems: readonly string[];
  /** Set if the Job that was seen complete is gone, and a later one of its name failed and is gone too. */
  readonly laterFailure: string | undefined;
}

type Live = Seen<LiveTarget>;

interface Memory {
  /** The `targetId` of a Job that was seen complete. */
  readonly completed?: string;
}

export const rolloutReady = waitResource<Args, Outputs, Memory, Live>({
  ...targetWait,
  kind: "RolloutReady",
  description: "Waits until a workload has rolled out, a Job has succeeded, or any object has a condition.",
  args,
  rules: [namesOneCluster, readinessIsDefined],
  outputs,

  async observe(run) {
    const access = await ClusterAccess.open(run);
    return access.look("reading the target", async (client) => {
      const { location, object } = await findTarget(client, run.args.target);
      const failed = object && rolloutVerdict(object, run.args.condition).is === "failed";
      const podProblems = failed ? await podProblemsOf(access, client, object) : [];
      const targetId = targetIdOf(client, run.args);
      const hadSucceeded = location && targetId === run.prior?.memory?.completed;
      const laterFailure = hadSucceeded && !object ? await lastJobFailure(client, location) : undefined;
      return { location, object, podProblems, targetId, laterFailure };
    });
  },

  plan: (seen, intent) => ({ ...planWait(seen, intent), discardsMemory: isSuperseded(seen, intent) }),

  async wait(seen, run) {
    const { clusterName, target, condition } = run.args;
    if (isCleanedUp(seen, run)) {
      return { outputs: { clusterName, status: "the Job succeeded, and was cleaned up" }, memory: run.prior?.memory };
    }
    const judge = (object: KubeObject): Verdict => rolloutVerdict(object, condition);
    const access = await ClusterAccess.open(run);
    // A Job that was complete a moment ago may be gone before a watch begins, so a finished target is not watched.
    const first = seen.found?.object;
    const object =
      first && judge(first).is === "done" ? first : await awaitRollout(access, target, { judge, since: first });
    const outputs = { clusterName, status: judge(object).message };
    if (!isJob(object) || rolloutVerdict(object).is !== "done") return { outputs };
    const completed =
      seen.found?.targetId ??
      (await access.retry("reading the cluster", async (client) => targetIdOf(client, run.args)));
    return { outputs, memory: { completed } };
  },
});

function planWait(seen: Live, intent: Intent<Args, Outputs, Memory>): WaitPlan {
  const { target, condition } = intent.args;
  const refusals = targetRefusals(seen, intent);
  if (refusals.length > 0) return { refusals };
  if (seen.found?.laterFailure) return { refusals: [{ message: `${seen.found.laterFailure}. Run the Job again.` }] };
  const verdict = seen.found?.object && rolloutVerdict(seen.found.object, condition);
  const satisfied = isCleanedUp(seen, intent) || verdict?.is === "done";
  if (satisfied && !intent.edited) return {};
  const before = verdict?.message ?? "not found";
  // A progress deadline that has already run out is waited on, since its cause may just have been fixed.
  if (verdict?.is === "failed" && !verdict.deadlineExceeded) {
    return { refusals: [{ message: failureInWords(target, before, seen.found?.podProblems ?? []) }] };
  }
  return { wait: { action: "wait", subject: targetInWords(target), before, satisfied } };
}

/** A later Job of the same name may fail and be removed, and the earlier success must not count for it then. */
function isSuperseded({ found }: Live, { prior }: Intent<Args, Outputs, Memory>): boolean {
  if (!found || found.targetId !== prior?.memory?.completed) return false;
  return found.object ? rolloutVerdict(found.object).is !== "done" : found.laterFailure !== undefined;
}

/** A Job that was seen complete stays done once it has been removed. */
function isCleanedUp({ found }: Live, { prior }: Intent<Args, Outputs, Memory>): boolean {
  return found !== undefined && found.object === undefined && found.targetId === prior?.memory?.completed;
}

function targetIdOf({ endpoint }: KubeClient, { target }: Args): string {
  return digest(JSON.stringify([endpoint.server.href, target.kind, target.namespace ?? "default", target.name]));
}
