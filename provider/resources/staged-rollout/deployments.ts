import type { ClusterAccess } from "../../cluster/access";
import { awaitRollout } from "../../cluster/rollout";
import { UserError } from "../../core/errors";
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
import { rolloutVerdict } from "../../kubernetes/rollout-status";
import type { ProgressRecord } from "./record";
import type { Args, RolloutRun } from "./schema";

type Deployment = Args["deployments"][number];

const PAUSED = ["spec", "paused"];

interface Inspection {
  readonly location: Location;
  readonly patch: Patch;
  readonly effect: Effect;
}

/** A Deployment as it was once its patch held. */
interface Patched {
  readonly deployment: Deployment;
  readonly object: KubeObject;
  readonly fields: Effect["fields"];
}

function targetOf({ args }: RolloutRun, name: string): Target {
  return { apiVersion: "apps/v1", kind: "Deployment", namespace: args.namespace, name };
}

/** The one write that a Deployment would get, and what it would do. `undefined` if there is no such Deployment. */
export async function inspect(
  client: KubeClient,
  run: RolloutRun,
  { name, patch: given = {} }: Deployment,
): Promise<Inspection | undefined> {
  const location = await mustLocate(client, targetOf(run, name));
  const object = await client.find<KubeObject>(location.path);
  if (!object) return undefined;
  const held = valueAt(object, PAUSED) === true;
  const patch: Patch = { type: "strategic", body: held ? (withField(given, PAUSED, false) as Values) : given };
  const looking = { readOnly: run.operation !== "apply", settled: run.prior?.memory?.settled[name] };
  return { location, patch, effect: await effectOf(client, location, object, patch, looking) };
}

export async function mustInspect(client: KubeClient, run: RolloutRun, deployment: Deployment): Promise<Inspection> {
  const inspection = await inspect(client, run, deployment);
  if (!inspection) throw absent(targetOf(run, deployment.name));
  return inspection;
}

/** Writes each Deployment that needs it, then waits for all. Returns each patch's fingerprint. */
export async function rollDeployments(
  access: ClusterAccess,
  run: RolloutRun,
  record: ProgressRecord,
): Promise<Record<string, string>> {
  const mark = (client: KubeClient, rolledOut: boolean): Promise<unknown> =>
    record.advance(client, (progress) => (progress.rolledOut === rolledOut ? progress : { ...progress, rolledOut }));

  const write = async (client: KubeClient, deployment: Deployment): Promise<Patched> => {
    const { location, patch, effect } = await mustInspect(client, run, deployment);
    if (effect.differing.length === 0) return { deployment, object: effect.before, fields: effect.fields };
    await mark(client, false);
    await run.beforeWrite();
    return { deployment, object: await sendPatch(client, location, patch), fields: effect.fields };
  };

  const all: Patched[] = [];
  for (const deployment of run.args.deployments) {
    all.push(await access.retry(`writing Deployment ${deployment.name}`, (client) => write(client, deployment)));
  }
  for (const patched of all) {
    await awaitRollout(access, targetOf(run, patched.deployment.name), (live) => {
      refuseUndone(patched, live);
      return rolloutVerdict(live);
    });
  }
  await access.retry("recording the rollouts", async (client) => {
    // Nothing watched the earlier ones while the later ones rolled.
    for (const patched of all.slice(0, -1)) {
      const target = targetOf(run, patched.deployment.name);
      const live = await client.find<KubeObject>((await mustLocate(client, target)).path);
      if (!live) throw absent(target);
      refuseUndone(patched, live);
    }
    await mark(client, true);
  });
  return Object.fromEntries(all.map((patched) => [patched.deployment.name, fingerprint(patched)]));
}

/** A Deployment that was put back also rolls out, to the wrong thing. */
function refuseUndone({ deployment, object, fields }: Patched, live: KubeObject): void {
  const [undone] = changedBetween(object, live, fields);
  if (!undone) return;
  throw new UserError(
    `in Deployment ${deployment.name}, ${undoneBy(live, undone.path)}. Stop it from setting the field.`,
  );
}

/** Of the patch as it was given, since that is what the next preview compares. */
function fingerprint({ deployment, object, fields }: Patched): string {
  const declaresPaused = valueAt(deployment.patch, PAUSED) !== undefined;
  return fingerprintOf(
    object,
    fields.filter(({ path }) => declaresPaused || path.join(".") !== PAUSED.join(".")),
  );
}
