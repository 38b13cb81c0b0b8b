import { SECOND } from "../core/duration";
import { Obstacle, UserError } from "../core/errors";
import type { Poll } from "../core/wait";
import type { KubeClient } from "../kubernetes/client";
import { absent, mustLocate, type Target, targetInWords } from "../kubernetes/discovery";
import { AccessObstacle } from "../kubernetes/errors";
import type { KubeObject } from "../kubernetes/objects";
import { isRunning, podsOf, troublesOf } from "../kubernetes/pods";
import { isSuperseded } from "../kubernetes/replica-sets";
import { hasRollout, isJob, type RolloutVerdict } from "../kubernetes/rollout-status";
import { ObjectWatch } from "../kubernetes/watch";
import type { ClusterAccess } from "./access";

const TICK = SECOND;
const PODS_MAX_AGE = 5 * SECOND;

/** The rollout or the Job has failed, as opposed to the wait for it. */
export class RolloutFailed extends UserError {}

/** Watches an object until `judge` says that it is done. A change in the verdict's counts, or a Job's running pod, is progress. */
export async function awaitRollout(
  access: ClusterAccess,
  target: Target,
  judge: (object: KubeObject) => RolloutVerdict,
  whenAbsent: () => Error = () => absent(target),
): Promise<{ readonly object: KubeObject; readonly message: string }> {
  const { clock } = access.run.runtime;
  const name = targetInWords(target);
  let watch: ObjectWatch | undefined;
  let lastMessage: string | undefined;
  let pods = { at: -Infinity, running: false, troubles: [] as string[] };

  const lookAtPods = async (client: KubeClient, object: KubeObject): Promise<void> => {
    // They only explain the verdict, so it stands even if they cannot be read.
    const found = hasRollout(object)
      ? await podsOf(client, object).catch((error) => (isForbidden(error) ? undefined : []))
      : [];
    // Without the right to list pods the Job's own count must do. Out of reach, that count is stale and proves nothing.
    const active = ((object as { status?: { active?: number } }).status?.active ?? 0) > 0;
    pods = {
      at: clock.now(),
      running: isJob(object) && (found?.some(isRunning) ?? active),
      troubles: troublesOf(found ?? []),
    };
  };

  const step = async (client: KubeClient): Promise<Poll<{ object: KubeObject; message: string }>> => {
    if (watch?.client !== client) {
      watch?.close();
      const location = await mustLocate(client, target);
      // If the wait ended meanwhile, nothing would close the watch.
      access.run.signal.throwIfAborted();
      watch = new ObjectWatch(client, location);
    }
    const object = await watch.next(TICK);
    if (!object) {
      const reason = whenAbsent();
      if (reason instanceof Obstacle) return { waiting: reason, paced: true };
      throw reason;
    }
    const { is, message } = await unlessStale(client, object, judge(object));
    if (is === "done") return { done: { object, message } };
    if (is === "failed") {
      await lookAtPods(client, object);
      throw new RolloutFailed([`${name}: ${message}.`, ...pods.troubles].join("\n  "));
    }
    const changed = message !== lastMessage;
    lastMessage = message;
    if (changed) pods.at = -Infinity;
    else if (clock.now() - pods.at >= PODS_MAX_AGE) await lookAtPods(client, object);
    if (pods.running) return { working: message, paced: true };
    if (changed) return { waiting: message, reached: message, paced: true };
    const advice = `See \`kubectl describe ${target.kind.toLowerCase()} ${target.name}\` in its namespace.`;
    return { waiting: new Obstacle([message, ...pods.troubles].join("; "), { advice }), paced: true };
  };

  try {
    return await access.until(`waiting for ${name}`, step);
  } finally {
    watch?.close();
  }
}

/** After a rollback the controller reports the new generation with the old one's exceeded deadline, until a count changes. */
async function unlessStale(client: KubeClient, object: KubeObject, verdict: RolloutVerdict): Promise<RolloutVerdict> {
  if (!verdict.overdue) return verdict;
  const stale = await isSuperseded(client, object, verdict.overdue).catch((error: unknown) => {
    if (isForbidden(error)) return false;
    throw error;
  });
  return stale
    ? { is: "pending", message: "it has not moved since an earlier rollout exceeded its deadline" }
    : verdict;
}

function isForbidden(error: unknown): boolean {
  return error instanceof AccessObstacle && error.status === 403;
}
