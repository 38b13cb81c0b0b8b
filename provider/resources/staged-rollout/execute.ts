import { isDeepStrictEqual } from "node:util";
import { ClusterAccess } from "../../cluster/access";
import { awaitRollout } from "../../cluster/rollout";
import { findTarget } from "../../cluster/target";
import { writePatch } from "../../cluster/write-patch";
import { Obstacle, UserError } from "../../core/errors";
import { digest, type Values } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import { absent, type Target } from "../../kubernetes/discovery";
import type { KubeObject, Metadata } from "../../kubernetes/objects";
import { changedBetween } from "../../kubernetes/patch/fields";
import { withField } from "../../kubernetes/patch/path";
import { rolloutVerdict } from "../../kubernetes/rollout-status";
import { type DeploymentPlan, undoneMessage } from "./deployments";
import { deploymentTarget } from "./observe";
import type { RolloutPlan } from "./plan";
import { ProgressRecord } from "./record";
import { JobRunner } from "./run-job";
import type { Done, RolloutRun } from "./schema";

export async function execute(
  { missing = [], releases, work }: RolloutPlan,
  run: RolloutRun,
): Promise<Done | undefined> {
  const access = await ClusterAccess.open(run);
  for (const name of missing) {
    await access.retry(`waiting for Deployment ${name}`, (client) =>
      mustFind(client, deploymentTarget(run.args, name)),
    );
  }
  if (missing.length > 0) return run.done;
  for (const planned of releases) await writeDeployment(access, planned);
  if (!work) return run.done;

  const { joinsJob, before, deployments, awaitsRollouts, after } = work;
  const record = new ProgressRecord(run);
  const jobs = new JobRunner(access, run.args.namespace, record);
  if (!run.done) {
    const stored = await access.retry("reading the progress", (client) => record.open(client));
    if (joinsJob) await jobs.resume(stored, stored.revision === digest(run.args.revision) ? [...before, ...after] : []);
    await access.retry("recording the revision", (client) => record.begin(client));
  }
  for (const step of before) await jobs.run(step);
  // The Deployments may have changed while the Jobs ran, so their writes are planned again.
  const written = run.done?.written ?? [];
  if (joinsJob || before.length > 0) return { written };

  await rollOut(access, record, deployments, awaitsRollouts);
  for (const step of after) await jobs.run(step);
  await access.retry("recording the progress", (client) => record.takeOver(client));
  return { written: deployments.map(({ name }) => name) };
}

/** Writes each Deployment that needs it, and then waits for them all. */
async function rollOut(
  access: ClusterAccess,
  record: ProgressRecord,
  deployments: readonly DeploymentPlan[],
  awaitsRollouts: boolean,
): Promise<void> {
  const mark = (client: KubeClient, rolledOut: boolean): Promise<unknown> =>
    record.advance(client, (progress) => (progress.rolledOut === rolledOut ? progress : { ...progress, rolledOut }));
  if (awaitsRollouts) await access.retry("recording the rollouts", (client) => mark(client, false));

  const all: { readonly planned: DeploymentPlan; readonly patched: KubeObject }[] = [];
  for (const planned of deployments) {
    all.push({ planned, patched: await writeDeployment(access, planned) });
  }
  if (!awaitsRollouts) return;

  for (const { planned, patched } of all) {
    await awaitRollout(access, planned.location.target, {
      since: planned.effect.before,
      judge(live) {
        throwIfUndone(planned, patched, live);
        return rolloutVerdict(live);
      },
    });
  }
  await access.retry("recording the rollouts", async (client) => {
    // Nothing watched the earlier Deployments while the later ones rolled out, so their patches are checked again.
    for (const { planned, patched } of all.slice(0, -1)) {
      throwIfUndone(planned, patched, await mustFind(client, planned.location.target));
    }
    await mark(client, true);
  });
}

/**
 * A busy Deployment's status changes more often than all the Deployments can be read. That does not outdate the plan,
 * so the write uses the latest `resourceVersion` if the generation, which covers the spec and the annotations, is
 * unchanged.
 */
async function writeDeployment(access: ClusterAccess, planned: DeploymentPlan): Promise<KubeObject> {
  const { location, write, effect } = planned;
  if (!write) return effect.before;
  const { metadata } = await access.retry(`reading Deployment ${planned.name}`, (client) =>
    mustFind(client, location.target),
  );
  const identity = ({ uid, generation, labels }: Metadata): unknown => [uid, generation, labels];
  if (!isDeepStrictEqual(identity(metadata), identity(effect.before.metadata))) {
    throw new Obstacle(`Deployment ${planned.name} has changed since it was read`);
  }
  const body = withField(write.body, ["metadata", "resourceVersion"], metadata.resourceVersion) as Values;
  return writePatch(access, location, { ...write, body });
}

/** A Deployment whose patch was undone also completes a rollout, but of the wrong template, so that is an error. */
function throwIfUndone({ effect }: DeploymentPlan, patched: KubeObject, live: KubeObject): void {
  const [undone] = changedBetween(patched, live, effect.fields);
  if (undone) throw new UserError(undoneMessage(live, undone.path));
}

async function mustFind(client: KubeClient, target: Target): Promise<KubeObject> {
  const { object } = await findTarget(client, target);
  if (!object) throw absent(target);
  return object;
}
