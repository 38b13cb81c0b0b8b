import { randomBytes } from "node:crypto";
import type { ClusterAccess } from "../../cluster/access";
import { awaitRollout, RolloutFailed } from "../../cluster/rollout";
import { GaveUpError, Obstacle, UserError } from "../../core/errors";
import type { Writer } from "../../core/run";
import { type Values, valueAt } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import { mustLocate, type Target } from "../../kubernetes/discovery";
import { KubeError } from "../../kubernetes/errors";
import type { KubeObject } from "../../kubernetes/objects";
import { sendPatch } from "../../kubernetes/patch/send";
import { rolloutVerdict } from "../../kubernetes/rollout-status";
import { type JobStep, jobName, manifestOf, timeToLive, withoutTimeToLive } from "./jobs";
import type { Attempt, Progress } from "./progress";
import type { ProgressRecord } from "./record";

/** Runs the Jobs of one rollout, one at a time, so that each succeeds at most once. */
export class JobRunner {
  constructor(
    private readonly access: ClusterAccess,
    private readonly namespace: string,
    private readonly record: ProgressRecord,
  ) {}

  /**
   * Waits for the Job that an earlier run left. `wanted` are the steps of that revision that this run still has to do.
   */
  async resume({ current, succeeded }: Progress, wanted: readonly JobStep[]): Promise<void> {
    if (!current) return;
    if (succeeded.includes(current.step)) return this.releaseJob(current);
    const isWanted = wanted.some(({ id }) => id === current.step);
    const job = await this.access.retry(`reading Job ${current.job}`, (client) => this.find(client, current.job));
    // The earlier run's create may still arrive, so a wanted Job stays recorded and `run` creates it under the same
    // name.
    if (!job) return isWanted ? undefined : this.releaseJob(current);
    const failure = await this.finish(current);
    if (!failure) return;
    // A Job that had failed before this run began is tried again, so it only gets a warning.
    if (isWanted && rolloutVerdict(job).is !== "failed") throw failure;
    this.access.run.warn(`An earlier run's ${failure.message}`);
  }

  async run(step: JobStep): Promise<void> {
    const attempt = await this.access.retry(`starting Job ${step.name}`, async (client) => {
      const { succeeded, current } = await this.record.advance(client, (progress) =>
        progress.succeeded.includes(step.id) || progress.current?.step === step.id
          ? progress
          : { ...progress, current: newAttempt(step) },
      );
      if (succeeded.includes(step.id) || !current) return undefined;
      if (await this.find(client, current.job)) return current;
      await createJob(client, this.namespace, step, withoutTimeToLive(manifestOf(step, current.job)), this.access.run);
      return { ...current, ttlSeconds: timeToLive(step) };
    });
    const failure = attempt && (await this.finish(attempt));
    if (failure) throw failure;
  }

  /** Waits for the Job to end and records that. Returns its failure, if it failed. */
  private async finish(attempt: Attempt): Promise<RolloutFailed | undefined> {
    const { step, job } = attempt;
    const failure = await this.outcomeOf(job);
    if (!failure) {
      await this.access.retry(`recording Job ${job}`, (client) =>
        this.record.update(client, (progress) =>
          progress.current?.job === job && !progress.succeeded.includes(step)
            ? { ...progress, succeeded: [...progress.succeeded, step] }
            : progress,
        ),
      );
    }
    await this.releaseJob(attempt);
    return failure;
  }

  private async outcomeOf(job: string): Promise<RolloutFailed | undefined> {
    const deleted = (): Error => new UserError(`Job ${job} was deleted before it ended. Running again starts it anew.`);
    try {
      await awaitRollout(this.access, this.target(job), { whenAbsent: deleted });
      return undefined;
    } catch (error) {
      if (error instanceof RolloutFailed) return error;
      if (!(error instanceof GaveUpError)) throw error;
      throw new GaveUpError(
        `${error.message}\nRunning again waits for this same Job, even with another manifest or revision. ` +
          `If it can never end, first run \`kubectl delete job ${job} -n ${this.namespace}\`.`,
      );
    }
  }

  /** Sets the Job's time to live, so that the cluster cleans it up, and then removes it from the record. */
  private async releaseJob({ job, ttlSeconds }: Attempt): Promise<void> {
    await this.access.retry(`tidying up Job ${job}`, async (client) => {
      const object = ttlSeconds === undefined ? undefined : await this.find(client, job);
      if (object && valueAt(object, ["spec", "ttlSecondsAfterFinished"]) === undefined) {
        const location = await mustLocate(client, this.target(job));
        const body = { spec: { ttlSecondsAfterFinished: ttlSeconds } };
        await sendPatch(client, location, { type: "merge", body }, this.access.run).catch((error: unknown) => {
          if (!(error instanceof KubeError && error.status === 404)) throw error;
        });
      }
      await this.record.update(client, (progress) =>
        progress.current?.job === job ? { ...progress, current: undefined } : progress,
      );
    });
  }

  private async find(client: KubeClient, name: string): Promise<KubeObject | undefined> {
    return client.find((await mustLocate(client, this.target(name))).path);
  }

  private target(name: string): Target {
    return jobTarget(this.namespace, name);
  }
}

export function dryRunJob(client: KubeClient, namespace: string, step: JobStep): Promise<void> {
  return createJob(client, namespace, step, manifestOf(step, newAttempt(step).job));
}

/** Without a writer it is a dry run. */
async function createJob(
  client: KubeClient,
  namespace: string,
  step: JobStep,
  body: Values,
  writer?: Writer,
): Promise<void> {
  const { collection } = await mustLocate(client, jobTarget(namespace, step.name));
  const path = `${collection}?fieldManager=eks-converge&fieldValidation=Strict${writer ? "" : "&dryRun=All"}`;
  await client.request({ method: "POST", path, body }, writer).catch((error: unknown) => {
    if (!(error instanceof KubeError)) throw error;
    throw error.status === 404
      ? new Obstacle(error.message)
      : new KubeError(error.status, `${step.path}: ${error.message}`);
  });
}

function jobTarget(namespace: string, name: string): Target {
  return { apiVersion: "batch/v1", kind: "Job", namespace, name };
}

function newAttempt(step: JobStep): Attempt {
  return { step: step.id, job: jobName(step, randomBytes(4).toString("hex")), ttlSeconds: timeToLive(step) };
}
