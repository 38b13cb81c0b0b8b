import type { Seen } from "../../cluster/access";
import type { Intent, Plan } from "../../core/legacy";
import { type Effect, effectInWords } from "../../kubernetes/patch/effect";
import { type JobStep, type Stage, stepsOf } from "./jobs";
import { type Progress, progressOf } from "./progress";
import type { Args } from "./schema";

export interface Live {
  readonly progress: Progress | undefined;
  /** What each Deployment's patch would do, or `undefined` while the Deployment does not exist. */
  readonly effects: ReadonlyMap<string, Effect | undefined>;
  readonly hideValues: boolean;
}

export function remainingJobs(args: Args, stage: Stage, progress: Progress): JobStep[] {
  return stepsOf(args, stage).filter(({ id }) => !progress.succeeded.includes(id));
}

export function plan({ found }: Seen<Live>, { args }: Intent<Args>): Plan {
  const progress = progressOf(found?.progress, args.revision);
  const jobs = (stage: Stage): string[] => remainingJobs(args, stage, progress).map(({ name }) => `run Job ${name}`);
  const writes = args.deployments.flatMap(({ name }) => {
    const effect = found?.effects.get(name);
    if (!found || !effect) return [`roll Deployment ${name} once it exists`];
    return effectInWords(effect, found.hideValues).map((change) => `Deployment ${name}: ${change}`);
  });
  const wait = writes.length > 0 || !progress.rolledOut ? ["wait for the rollouts"] : [];
  const left = found?.progress?.current;
  const changes = [...jobs("before"), ...writes, ...wait, ...jobs("after")];
  return { changes: left ? [`finish with Job ${left.job}, which an earlier run began`, ...changes] : changes };
}
