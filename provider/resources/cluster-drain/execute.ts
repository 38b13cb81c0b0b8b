import { ClusterAccess } from "../../cluster/access";
import { digest } from "../../core/values";
import type { Poll } from "../../core/wait";
import { KubeError } from "../../kubernetes/errors";
import { ClusterApi } from "./api";
import { nodesOf, readEvictions, readTaintedNodes } from "./evictions";
import { DRAINED_KINDS, type DrainedKind } from "./kinds";
import { type AnyObject, collectionOf, type Drainable, isTerminating, listAll, nameOf } from "./objects";
import { readCluster } from "./observe";
import { checkPermissions } from "./permissions";
import type { DrainPlan } from "./plan";
import { identityOf, podsToForce } from "./recreated";
import { obstacleFor } from "./stall";
import type { Done, DrainRun } from "./state";

const NOTHING_DONE: Done = { deletions: new Map(), rounds: 0 };
/** Without `forceEviction` pods only explain a stall, and a few nodes are enough for that. */
const NODES_EXPLAINED = 10;
const CHECKING = "checking the rights to drain";

export async function execute(plan: DrainPlan, run: DrainRun): Promise<Done> {
  const access = await ClusterAccess.open(run);
  const { forceEviction } = run.args;
  const check = (kinds: readonly DrainedKind[]): Promise<void> =>
    run.wait.retry(CHECKING, () => checkPermissions(new ClusterApi(access, CHECKING), kinds, forceEviction));
  if (run.goal === "present") {
    await access.retry("waiting for the cluster", async () => undefined);
    await check(DRAINED_KINDS);
    const { incarnation } = await readCluster(new ClusterApi(access, CHECKING), run);
    return { ...NOTHING_DONE, checked: { incarnation } };
  }

  // A permission that is missing for a later wave would leave the cluster half drained, so all are checked first.
  if (!run.done) await check(kindsOf(plan.remove));
  const deleted: AnyObject[] = [];
  const objects = plan.wave.filter((object) => !isTerminating(object));
  for (const object of [...objects, ...plan.pods]) if (await remove(object, access, run)) deleted.push(object);

  const before = run.done ?? NOTHING_DONE;
  const deletions = new Map(before.deletions);
  for (const identity of new Set(deleted.map(identityOf))) deletions.set(identity, (deletions.get(identity) ?? 0) + 1);
  const done = { deletions, rounds: before.rounds + (objects.length > 0 ? 1 : 0) };

  const phase = `waiting for ${plan.wave[0]?.type.wave} to be removed`;
  await run.wait.until(phase, () => poll(new ClusterApi(access, phase), plan.wave, done, run));
  return done;
}

function kindsOf(objects: readonly Drainable[]): DrainedKind[] {
  return [...new Set(objects.map(({ type }) => type))];
}

/**
 * Deletes the object only as the plan saw it. Returns false if it has changed since, so that the next plan judges it
 * again.
 */
async function remove(object: AnyObject, access: ClusterAccess, run: DrainRun): Promise<boolean> {
  const { type, metadata } = object;
  const { uid, name } = metadata;
  // An edit to these kinds may turn on deletion protection, so their version is a precondition. The other kinds have no
  // such setting, and their status changes all the time.
  const version = ["Gateway", "Ingress", "Service"].includes(type.kind) ? metadata.resourceVersion : undefined;
  let attempts = 0;
  const deleted = await access.unlessGone(`deleting ${nameOf(object)}`, async (client) => {
    // The last attempt failed a precondition, lost its reply or never arrived. Reading the object tells which.
    if (attempts++ > 0) {
      const fieldSelector = `metadata.name=${name}`;
      const [now] = await client.list<AnyObject>(collectionOf(object), { fieldSelector });
      if (now?.metadata.uid !== uid || isTerminating(now)) return true;
      if (version !== undefined && now.metadata.resourceVersion !== version) return false;
    }
    const body = {
      preconditions: { uid, resourceVersion: version },
      // A NodePool has no finalizer of its own. Foreground deletion keeps it until its NodeClaims are gone.
      propagationPolicy: type.kind === "NodePool" ? "Foreground" : "Background",
    };
    const path = `${collectionOf(object)}/${encodeURIComponent(name)}`;
    await client.request({ method: "DELETE", path, body }, run).catch((error: unknown) => {
      if (!(error instanceof KubeError && error.status === 404)) throw error;
    });
    return true;
  });
  return deleted ?? false;
}

/** Done once the wave is gone, or as soon as there is something more to delete, because that needs a new plan. */
async function poll(api: ClusterApi, wave: readonly Drainable[], done: Done, run: DrainRun): Promise<Poll<unknown>> {
  const { forceEviction } = run.args;
  if (!(await api.exists())) return { done: undefined };
  const uids = new Set(wave.map(({ metadata }) => metadata.uid));
  const left = (await listAll(api, kindsOf(wave))).filter(({ metadata }) => uids.has(metadata.uid));
  if (left.length === 0 || !left.every(isTerminating)) return { done: undefined };

  const nodes = nodesOf(left);
  const evictions = await readEvictions(api, forceEviction ? nodes : nodes.slice(0, NODES_EXPLAINED));
  if (forceEviction && evictions.some(({ blockedBy }) => blockedBy)) {
    if (podsToForce(evictions, await readTaintedNodes(api), done).length > 0) return { done: undefined };
  }
  // Only the number of pods counts, because replacing one pod with another is no progress.
  const state = [left.map(({ metadata }) => [metadata.uid, metadata.finalizers]), evictions.length];
  return { waiting: obstacleFor(left, evictions, forceEviction), reached: digest(JSON.stringify(state)) };
}
