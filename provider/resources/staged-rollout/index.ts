import { ClusterAccess, isGone, namesOneCluster, type Seen, usesAws } from "../../cluster/access";
import { awaitRollout } from "../../cluster/rollout";
import { UserError } from "../../core/errors";
import type { Resource, Run } from "../../core/resource";
import { type Values, valueAt } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import { absent, type Location, mustLocate, type Target } from "../../kubernetes/discovery";
import type { KubeObject } from "../../kubernetes/objects";
import {
  changedBetween,
  type Effect,
  effectOf,
  fingerprintOf,
  type Patch,
  sendPatch,
  undoneBy,
} from "../../kubernetes/patch/effect";
import { withField } from "../../kubernetes/patch/path";
import { type RolloutVerdict, rolloutVerdict } from "../../kubernetes/rollout-status";
import { stepsOf } from "./jobs";
import { type Live, plan, remainingJobs } from "./plan";
import { ProgressRecord, progressOf } from "./progress";
import { JobRunner, type UpdateProgress } from "./run-job";
import { type Args, args, type Memory, type Outputs, outputs, rolloutRules } from "./schema";

type RolloutRun = Run<Args, Outputs, Memory>;
type Deployment = Args["deployments"][number];

export const stagedRollout: Resource<Args, Outputs, Memory, Seen<Live>> = {
  kind: "StagedRollout",
  description: "Runs Jobs, writes each Deployment once, waits for the rollouts, and runs more Jobs, once per revision.",
  args,
  rules: [namesOneCluster, ...rolloutRules],
  outputs,
  replaceOn: ["namespace", "clusterName"],
  afterFailure: "Nothing is rolled back; running again resumes, and repeats no Job that succeeded.",
  subject: ({ namespace, deployments }) => `Rollout of ${namespace}/${deployments[0]?.name}`,
  usesAws,
  outline: () => ["run the Jobs and roll the Deployments"],

  async observe(run) {
    return (await ClusterAccess.open(run)).look("reading the Deployments", async (client) => {
      const effects = new Map<string, Effect | undefined>();
      for (const deployment of run.args.deployments)
        effects.set(deployment.name, (await inspect(client, run, deployment))?.effect);
      return { progress: (await recordOf(client, run)).stored, effects, hideValues: run.secrets.covers("deployments") };
    });
  },
  isGone,
  plan,

  async apply(run) {
    const { clusterName, namespace, revision, deployments } = run.args;
    const access = await ClusterAccess.open(run);
    const update = progressUpdater(run);
    const jobs = new JobRunner(
      access,
      namespace,
      [...stepsOf(run.args, "before"), ...stepsOf(run.args, "after")],
      update,
    );

    await access.retry("checking every step", async (client) => {
      const progress = progressOf((await recordOf(client, run)).stored, revision);
      for (const deployment of deployments) await mustInspect(client, run, deployment);
      for (const stage of ["before", "after"] as const) {
        for (const step of remainingJobs(run.args, stage, progress)) await jobs.dryRun(client, step);
      }
    });
    await jobs.resume();
    for (const step of stepsOf(run.args, "before")) await jobs.run(step);
    const settled = await rollDeployments(access, run, update);
    for (const step of stepsOf(run.args, "after")) await jobs.run(step);
    const memory = {
      recordedUnder: deployments[0]?.name ?? "",
      settled: run.secrets.covers("deployments") ? {} : settled,
    };
    return { outputs: { clusterName, revision }, memory };
  },

  /** The record stays too: a rename creates first and deletes after, and the Jobs would then run again. */
  destroy: ClusterAccess.checkAccount,
};

function recordOf(client: KubeClient, { args, prior }: RolloutRun): Promise<ProgressRecord> {
  const names = [args.deployments[0]?.name, prior?.memory?.recordedUnder].filter((name) => name !== undefined);
  return ProgressRecord.read(client, args.namespace, names);
}

function progressUpdater(run: RolloutRun): UpdateProgress {
  return async (client, change) => {
    const record = await recordOf(client, run);
    const progress = await change(progressOf(record.stored, run.args.revision));
    if (progress === record.stored && record.exists) return progress;
    await run.beforeWrite();
    await record.write(client, progress);
    return progress;
  };
}

function targetOf({ args }: RolloutRun, name: string): Target {
  return { apiVersion: "apps/v1", kind: "Deployment", namespace: args.namespace, name };
}

interface Inspection {
  readonly location: Location;
  readonly patch: Patch;
  readonly effect: Effect;
}

async function inspect(
  client: KubeClient,
  run: RolloutRun,
  { name, patch: given = {} }: Deployment,
): Promise<Inspection | undefined> {
  const location = await mustLocate(client, targetOf(run, name));
  const object = await client.find<KubeObject>(location.path);
  if (!object) return undefined;
  const held = valueAt(object, ["spec", "paused"]) === true;
  const patch: Patch = {
    type: "strategic",
    body: held ? (withField(given, ["spec", "paused"], false) as Values) : given,
  };
  const looking = { readOnly: run.operation !== "apply", settled: run.prior?.memory?.settled[name] };
  return { location, patch, effect: await effectOf(client, location, object, patch, looking) };
}

async function mustInspect(client: KubeClient, run: RolloutRun, deployment: Deployment): Promise<Inspection> {
  const inspection = await inspect(client, run, deployment);
  if (!inspection) throw absent(targetOf(run, deployment.name));
  return inspection;
}

/** Writes each Deployment that needs it, then waits for all. Returns each patch's fingerprint. */
async function rollDeployments(
  access: ClusterAccess,
  run: RolloutRun,
  update: UpdateProgress,
): Promise<Record<string, string>> {
  const mark = (client: KubeClient, rolledOut: boolean): Promise<unknown> =>
    update(client, (progress) => (progress.rolledOut === rolledOut ? progress : { ...progress, rolledOut }));
  const written: { name: string; object: KubeObject; fields: Effect["fields"] }[] = [];
  for (const deployment of run.args.deployments) {
    const { name } = deployment;
    await access.retry(`writing Deployment ${name}`, async (client) => {
      const { location, patch, effect } = await mustInspect(client, run, deployment);
      let object = effect.before;
      if (effect.differing.length > 0) {
        await mark(client, false);
        await run.beforeWrite();
        object = await sendPatch(client, location, patch);
      }
      written.push({ name, object, fields: effect.fields });
    });
  }
  for (const { name, object, fields } of written) {
    await awaitRollout(access, targetOf(run, name), (live): RolloutVerdict => {
      const [undone] = changedBetween(object, live, fields);
      if (undone)
        throw new UserError(`in Deployment ${name}, ${undoneBy(live, undone.path)}. Stop it from setting the field.`);
      return rolloutVerdict(live);
    });
  }
  await access.retry("recording the rollouts", (client) => mark(client, true));
  const declared = (fields: Effect["fields"]): Effect["fields"] =>
    fields.filter(({ path }) => path.join(".") !== "spec.paused");
  return Object.fromEntries(written.map(({ name, object, fields }) => [name, fingerprintOf(object, declared(fields))]));
}
