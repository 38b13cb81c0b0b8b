import type { ClusterAccess } from "../../cluster/access";
import { ignore, Obstacle } from "../../core/errors";
import { mapFewAtOnce } from "../../core/paging";
import { errorFor } from "../../core/plan";
import { listOfFew } from "../../core/text";
import type { KubeClient } from "../../kubernetes/client";
import { isMissing } from "../../kubernetes/errors";
import { protectionRefusals } from "./balancer-settings";
import { readProtected, readTagsAgain } from "./holdings";
import { FLUX_KINDS } from "./kinds";
import {
  type AnyObject,
  ClusterApi,
  type Drainable,
  distinct,
  isTerminating,
  keepLabelOf,
  nameOf,
  pathOf,
  readAgain,
  uidOf,
} from "./objects";
import { keepersAmong } from "./relations";
import type { Deletion, DrainRun } from "./state";
import { verdicts } from "./verdict";

const DELETES_AT_ONCE = 30;

/**
 * A deletion cannot be cancelled, and a wave can take minutes. So the objects are judged again just before, and are
 * deleted only in the version that was judged.
 */
export async function remove(deletion: Deletion, access: ClusterAccess, run: DrainRun): Promise<undefined> {
  const subject = listOfFew(deletion.objects.map(nameOf), 1);
  const phase = `deleting ${subject}`;
  const outcome = await access.unlessGone(phase, async (client) => {
    const live = await judgeAgain(deletion, new ClusterApi(access, phase), run);
    if (!live) return "changed";
    // Every request is followed to its end, so that none is still under way when the step is tried again.
    const failures: unknown[] = [];
    await mapFewAtOnce(live, DELETES_AT_ONCE, (object) =>
      deleteOne(client, object, run).catch((error: unknown) => failures.push(error)),
    );
    if (failures.length > 0) throw failures.find((error) => !(error instanceof Obstacle)) ?? failures[0];
    return "deleted";
  });
  if (outcome === "changed")
    throw new Obstacle(`${subject} cannot be deleted as planned, because something has changed`);
}

/**
 * The objects that are still to delete, as they are now, or `undefined` if one no longer may be. It reads only the
 * objects that could keep these, and their tags in AWS. AWS comes first, because its rate limits make it the slower.
 */
async function judgeAgain(
  { objects, judged, basis }: Deletion,
  api: ClusterApi,
  run: DrainRun,
): Promise<AnyObject[] | undefined> {
  const related = [...judged, ...keepersAmong(basis.objects)([...judged])];
  const protectedIds = await readProtected(run, judged, basis.holdings);
  const holdings = await readTagsAgain(run, related, basis.holdings);
  const now = { ...basis, holdings, objects: distinct(await readAgain(api, related)) };
  const among = (known: readonly AnyObject[]): typeof now.objects => {
    const uids = new Set(known.map(uidOf));
    return now.objects.filter((each) => uids.has(uidOf(each)));
  };
  // Leaving out what is terminating also ends an attempt that follows a lost reply.
  const current = objects === judged ? among(objects) : await readAgain(api, objects);
  const live = current.filter((each) => !isTerminating(each));
  const deciding = among(objects === judged ? live : judged);
  if (live.length === 0) return [];

  const removed = new Set(verdicts(now, run.args).remove);
  if (deciding.length === 0 || live.some(keepLabelOf) || !deciding.every((each) => removed.has(each))) return undefined;
  // If someone has resumed a Flux object since the plan, deleting it would prune all that it has deployed.
  const wouldPrune = (each: Drainable): boolean =>
    basis.unpruned.has(uidOf(each)) && FLUX_KINDS.includes(each.type) && !each.spec?.suspend;
  if (deciding.some(wouldPrune)) return undefined;
  const refusals = protectionRefusals(deciding, now, protectedIds);
  if (refusals.length > 0) throw errorFor(refusals);
  return live;
}

async function deleteOne(client: KubeClient, object: AnyObject, run: DrainRun): Promise<void> {
  const { uid, resourceVersion } = object.metadata;
  const body = {
    preconditions: { uid, resourceVersion },
    // A NodePool has no finalizer of its own. Foreground deletion keeps it until its NodeClaims are gone.
    propagationPolicy: object.type.kind === "NodePool" ? "Foreground" : "Background",
  };
  await client.request({ method: "DELETE", path: pathOf(object), body }, run).catch(ignore(isMissing));
}
