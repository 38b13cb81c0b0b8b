import { randomBytes } from "node:crypto";
import type { ClusterAccess } from "../../cluster/access";
import { awaitRollout, RolloutFailed } from "../../cluster/rollout";
import { Obstacle, UserError } from "../../core/errors";
import { digest } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import { mustLocate, type Target } from "../../kubernetes/discovery";
import { KubeError } from "../../kubernetes/errors";
import type { KubeObject } from "../../kubernetes/objects";
import { sendPatch } from "../../kubernetes/patch/effect";
import { rolloutVerdict } from "../../kubernetes/rollout-status";
import { type JobStep, jobName, manifestOf, timeToLive } from "./jobs";
import type { Progress } from "./progress";

/** Reads the progress and, if `change` gives another, writes that. One attempt. Returns what is then recorded. */
export type UpdateProgress = (
  client: KubeClient,
  change: (progress: Progress) => Progress | Promise<Progress>,
) => Promise<Progress>;

/** Runs the Jobs of one rollout, one at a time, so that each succeeds at most once. */
export class JobRunner {
  constructor(
    private readonly access: ClusterAccess,
    private readonly namespace: string,
    private readonly steps: readonly JobStep[],
    private readonly update: UpdateProgress,
  ) {}

  async dryRun(client: KubeClient, step: JobStep): Promise<void> {
    await this.create(client, step, jobName(step, newAttempt()), "&dryRun=All");
  }

  /** Joins the Job that an earlier run left, and records how it ended. If it had failed already, it is run again later. */
  async resume(): Promise<void> {
    const found = await this.access.retry("reading the progress", async (client) => {
      const { current } = await this.update(client, (progress) => progress);
      return current && { ...current, object: await this.find(client, current.job) };
    });
    if (!found?.object) return;
    const mayFail = found.step === "" || rolloutVerdict(found.object).is === "failed";
    await this.finish(found.step, found.job).catch((error: unknown) => {
      if (!(error instanceof RolloutFailed && mayFail)) throw error;
    });
  }

  async run(step: JobStep): Promise<void> {
    const id = digest(step.id);
    const job = await this.access.retry(`starting Job ${step.name}`, async (client) => {
      const { succeeded, current } = await this.update(client, (progress) =>
        progress.succeeded.includes(id) || progress.current?.step === id
          ? progress
          : { ...progress, current: { step: id, job: jobName(step, newAttempt()) } },
      );
      if (succeeded.includes(id) || !current) return undefined;
      if (await this.find(client, current.job)) return current.job;
      await this.access.run.beforeWrite();
      await this.create(client, step, current.job, "");
      return current.job;
    });
    if (job) await this.finish(id, job);
  }

  private async finish(id: string, job: string): Promise<void> {
    const deleted = (): Error => new UserError(`Job ${job} was deleted before it ended. Running again starts it anew.`);
    const failure = await awaitRollout(this.access, this.target(job), rolloutVerdict, deleted).then(
      () => undefined,
      (error: unknown) => {
        if (error instanceof RolloutFailed) return error;
        throw error;
      },
    );
    const step = this.steps.find((each) => digest(each.id) === id);
    const ttlSecondsAfterFinished = step && timeToLive(step);
    await this.access.retry(`recording Job ${job}`, async (client) => {
      const isNews = (progress: Progress): boolean => !failure && id !== "" && !progress.succeeded.includes(id);
      await this.update(client, (progress) =>
        isNews(progress) ? { ...progress, succeeded: [...progress.succeeded, id] } : progress,
      );
      if (ttlSecondsAfterFinished !== undefined) await this.allowCleanUp(client, job, ttlSecondsAfterFinished);
      await this.update(client, (progress) =>
        progress.current?.job === job ? { ...progress, current: undefined } : progress,
      );
    });
    if (failure) throw failure;
  }

  private async allowCleanUp(client: KubeClient, job: string, ttlSecondsAfterFinished: unknown): Promise<void> {
    const location = await mustLocate(client, this.target(job));
    await this.access.run.beforeWrite();
    await sendPatch(client, location, { type: "merge", body: { spec: { ttlSecondsAfterFinished } } }).catch(
      (error: unknown) => {
        if (!(error instanceof KubeError && error.status === 404)) throw error;
      },
    );
  }

  private async create(client: KubeClient, step: JobStep, name: string, query: string): Promise<void> {
    const { collection } = await mustLocate(client, this.target(name));
    const path = `${collection}?fieldManager=eks-converge&fieldValidation=Strict${query}`;
    await client.request({ method: "POST", path, body: manifestOf(step, name) }).catch((error: unknown) => {
      if (error instanceof KubeError && error.status === 404) throw new Obstacle(error.message);
      throw error instanceof KubeError ? new UserError(`${step.path}: ${error.message}`) : error;
    });
  }

  private async find(client: KubeClient, name: string): Promise<KubeObject | undefined> {
    return client.find((await mustLocate(client, this.target(name))).path);
  }

  private target(name: string): Target {
    return { apiVersion: "batch/v1", kind: "Job", namespace: this.namespace, name };
  }
}

function newAttempt(): string {
  return randomBytes(4).toString("hex");
}
