import { ClusterAccess, isGone, namesOneCluster, type Seen, usesAws } from "../../cluster/access";
import { fromLegacy } from "../../core/legacy";
import { digest } from "../../core/values";
import type { Effect } from "../../kubernetes/patch/effect";
import { inspect, mustInspect, rollDeployments } from "./deployments";
import { type JobStep, stepsOf } from "./jobs";
import { type Live, plan, remainingJobs } from "./plan";
import { type Progress, progressOf } from "./progress";
import { ProgressRecord } from "./record";
import { JobRunner } from "./run-job";
import { type Args, args, type Memory, type Outputs, outputs, rolloutRules } from "./schema";

export const stagedRollout = fromLegacy<Args, Outputs, Memory, Seen<Live>>({
  kind: "StagedRollout",
  description: "Runs Jobs, writes each Deployment once, waits for the rollouts, and runs more Jobs, once per revision.",
  args,
  rules: [namesOneCluster, ...rolloutRules],
  outputs,
  replaceOn: ["namespace", "clusterName"],
  unusedByDestroy: ["before", "after"],
  afterFailure: "Nothing is rolled back; running again resumes, and repeats no Job that succeeded.",
  subject: ({ namespace, deployments }) => `Rollout of ${namespace}/${deployments[0]?.name}`,
  usesAws,
  outline: () => ["run the Jobs and roll the Deployments"],

  async observe(run) {
    return (await ClusterAccess.open(run)).look("reading the Deployments", async (client) => {
      const effects = new Map<string, Effect | undefined>();
      for (const deployment of run.args.deployments)
        effects.set(deployment.name, (await inspect(client, run, deployment))?.effect);
      const progress = await new ProgressRecord(run).read(client);
      return { progress, effects, hideValues: run.secrets.unmarked || run.secrets.covers("deployments") };
    });
  },
  isGone,
  plan,

  async apply(run) {
    const { clusterName, namespace, revision, deployments } = run.args;
    const access = await ClusterAccess.open(run);
    const record = new ProgressRecord(run);
    const jobs = new JobRunner(access, namespace, record);
    const remaining = (stored: Progress | undefined): JobStep[] =>
      (["before", "after"] as const).flatMap((stage) => remainingJobs(run.args, stage, progressOf(stored, revision)));

    await access.retry("checking every step", async (client) => {
      for (const deployment of deployments) await mustInspect(client, run, deployment);
      for (const step of remaining(await record.read(client))) await jobs.dryRun(client, step);
    });

    const left = await access.retry("reading the progress", (client) => record.open(client));
    await jobs.resume(left, left.revision === digest(revision) ? remaining(left) : []);
    await access.retry("recording the revision", (client) => record.begin(client));

    for (const step of stepsOf(run.args, "before")) await jobs.run(step);
    const settled = await rollDeployments(access, run, record);
    for (const step of stepsOf(run.args, "after")) await jobs.run(step);
    const memory = { recordedUnder: record.under, settled: run.secrets.covers("deployments") ? {} : settled };
    return { outputs: { clusterName, revision }, memory };
  },

  /** The record stays too: a rename creates first and deletes after, and the Jobs would then run again. */
  destroy: ClusterAccess.checkAccount,
});
