import { inBatches } from "../../core/paging";
import type { Change } from "../../core/plan";
import { digest, indexBy } from "../../core/values";
import { type Eviction, nodesOf } from "./evictions";
import { FLUX_KINDS, NAMESPACE, VOLUME_CLAIM } from "./kinds";
import { type AnyObject, type Drainable, isTerminating, keepLabelOf, nameOf, uidOf } from "./objects";
import { wavesOf } from "./order";
import { podsToForce } from "./recreated";
import { ancestorsAmong, identityOf, namespaceKey } from "./relations";
import { cascades, isUsersBinding } from "./signatures";
import type { ClusterContents, DrainIntent, DrainStep } from "./state";
import type { Verdicts } from "./verdict";

/**
 * Each batch is judged again on a new listing. So a few objects are deleted one by one, and a fixed number of batches
 * keeps the time for many linear.
 */
const BATCHES_PER_KIND = 10;

/** Each wave's objects are deleted, and then waited for. That wait also ends when a pod can be forced. */
export function waveSteps(
  contents: ClusterContents,
  { remove, kept }: Verdicts,
  { args, finished }: DrainIntent,
): DrainStep[] {
  const keptUids = [...kept.keys()].map(uidOf);
  const byNode = Map.groupBy(contents.evictions, ({ pod }) => pod.spec?.nodeName);
  const blockedOn = (claim: Drainable): Eviction[] =>
    nodesOf([claim])
      .flatMap((node) => byNode.get(node) ?? [])
      .filter(({ pod, blockedBy }) => blockedBy && !keepLabelOf(pod));
  const forceable = new Set(podsToForce(remove.filter(isTerminating).flatMap(blockedOn), finished));
  const claimsTaken = claimsTakenBy(remove, contents.objects);
  const removed = new Set(remove);
  const applicationsIn = Map.groupBy(
    contents.objects.filter((each) => cascades(each) && !removed.has(each)),
    ({ metadata }) => metadata.namespace,
  );

  const deletion = (object: AnyObject, reason?: string): Change => ({
    action: "delete",
    subject: nameOf(object),
    reason,
  });
  const changesFor = (object: Drainable): Change[] => {
    if (isUsersBinding(object)) return [deletion(object, "which deregisters its targets and leaves the target group")];
    if (contents.unpruned.has(uidOf(object))) {
      const stays = FLUX_KINDS.includes(object.type) ? ", but not what it has deployed" : "";
      return [deletion(object, `for its suspended parent${stays}`)];
    }
    const isNamespace = object.type === NAMESPACE;
    const reason = isNamespace
      ? "with everything in it"
      : cascades(object)
        ? "with all that it has deployed"
        : undefined;
    const claims = (claimsTaken.get(object) ?? []).map((claim) =>
      deletion(claim, `with its ${isNamespace ? "namespace" : "owner"}`),
    );
    const applications = (isNamespace && applicationsIn.get(object.metadata.name)) || [];
    const cascaded = applications.map((each) =>
      deletion(each, "with its namespace, and with all that it has deployed"),
    );
    return [deletion(object, reason), ...claims, ...cascaded];
  };
  const deleteStep = (objects: readonly AnyObject[], judged: readonly Drainable[], changes: Change[]): DrainStep => ({
    id: `delete ${digest(objects.map(uidOf).join())}`,
    changes,
    operation: { kind: "delete", objects, judged, basis: contents },
  });
  const objectSteps = (objects: readonly Drainable[]): DrainStep[] =>
    [...Map.groupBy(objects, ({ type }) => type).values()]
      .flatMap((ofKind) => inBatches(ofKind, Math.ceil(ofKind.length / BATCHES_PER_KIND)))
      .map((batch) => deleteStep(batch, batch, batch.flatMap(changesFor)));
  const podSteps = (claim: Drainable, now: boolean): DrainStep[] =>
    blockedOn(claim)
      .filter((each) => forceable.has(each) === now)
      .map(({ pod, blockedBy }) => deleteStep([pod], [claim], [deletion(pod, `in spite of ${blockedBy}`)]));

  return wavesOf(remove, contents, args).flatMap((wave): DrainStep[] => [
    ...objectSteps(wave.objects.filter((object) => !isTerminating(object))),
    ...wave.objects.flatMap((claim) => podSteps(claim, true)),
    {
      id: `wait ${digest([...wave.objects.map(uidOf), ...[...forceable].map(({ pod }) => uidOf(pod)), ...keptUids].join())}`,
      // An object that is already terminating stays in the plan, so that the plan reads the same until it is gone.
      changes: wave.objects.filter(isTerminating).flatMap(changesFor),
      operation: { kind: "wait", wave, basis: contents, kept: keptUids },
      afterwards: "replan",
    },
    ...wave.objects.flatMap((claim) => podSteps(claim, false)),
  ]);
}

/** The volume claims that are deleted along with each object: an owner of any degree, or their namespace. */
function claimsTakenBy(
  remove: readonly Drainable[],
  objects: readonly Drainable[],
): Map<Drainable | undefined, Drainable[]> {
  const removed = indexBy(remove, identityOf);
  const ancestorsOf = ancestorsAmong(objects);
  const claims = objects.filter((each) => each.type === VOLUME_CLAIM && !removed.has(uidOf(each)));
  return Map.groupBy(
    claims,
    (claim) =>
      [...ancestorsOf(claim), namespaceKey(claim.metadata.namespace)].flatMap((key) => removed.get(key) ?? [])[0],
  );
}
