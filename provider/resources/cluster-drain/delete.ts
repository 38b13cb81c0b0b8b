import type { ClusterAccess } from "../../cluster/access";
import { Obstacle } from "../../core/errors";
import { KubeError } from "../../kubernetes/errors";
import { protectedBy } from "./balancer-settings";
import { readProtected, readTagsAgain } from "./holdings";
import { ClusterApi, collectionOf, type Drainable, isTerminating, keepLabelOf, nameOf, readAgain } from "./objects";
import { keepersOf } from "./relations";
import type { Basis, Deletion, DrainRun } from "./state";
import { verdicts } from "./verdict";

/**
 * A deletion cannot be cancelled, and a wave can take minutes. So the object is judged again just before, and is
 * deleted only in the version that was judged.
 */
export async function remove(deletion: Deletion, access: ClusterAccess, run: DrainRun): Promise<undefined> {
  const { object, judged, basis } = deletion;
  const phase = `deleting ${nameOf(object)}`;
  const api = new ClusterApi(access, phase);
  const outcome = await access.unlessGone(phase, async (client) => {
    const [live] = await readAgain(api, [object]);
    // This also ends an attempt that follows a lost reply.
    if (!live || isTerminating(live)) return "deleted";
    const [holder] = object === judged ? [live as Drainable] : await readAgain(api, [judged]);
    if (!holder || keepLabelOf(live) || !(await isStillToDelete(holder, basis, api, run))) return "changed";

    const { uid, name, resourceVersion } = live.metadata;
    const body = {
      preconditions: { uid, resourceVersion },
      // A NodePool has no finalizer of its own. Foreground deletion keeps it until its NodeClaims are gone.
      propagationPolicy: object.type.kind === "NodePool" ? "Foreground" : "Background",
    };
    const path = `${collectionOf(object)}/${encodeURIComponent(name)}`;
    await client.request({ method: "DELETE", path, body }, run).catch((error: unknown) => {
      if (!(error instanceof KubeError && error.status === 404)) throw error;
    });
    return "deleted";
  });
  if (outcome === "changed") throw new Obstacle(`${nameOf(object)} has changed since the plan`);
}

/** Reads only the objects that could keep this one, and their tags in AWS. */
async function isStillToDelete(object: Drainable, basis: Basis, api: ClusterApi, run: DrainRun): Promise<boolean> {
  const objects = [object, ...(await readAgain(api, keepersOf(object, basis.objects)))];
  const now = { objects, settings: basis.settings, holdings: await readTagsAgain(run, objects, basis.holdings) };
  if (!verdicts(now, run.args.exclude).remove.includes(object)) return false;
  return protectedBy(object, now, await readProtected(run, [object], now.holdings)) === undefined;
}
