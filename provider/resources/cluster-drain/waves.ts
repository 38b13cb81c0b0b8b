import { type Change, changesOf } from "../../core/plan";
import { digest } from "../../core/values";
import { type Eviction, nodesOf } from "./evictions";
import { type AnyObject, type Drainable, isTerminating, keepLabelOf, nameOf, uidOf } from "./objects";
import { podsToForce } from "./recreated";
import { isMadeByController } from "./relations";
import type { ClusterContents, DrainStep, Finished } from "./state";
import type { Verdicts } from "./verdict";

/** Each wave's objects are deleted, and then waited for. That wait also ends when a pod can be forced. */
export function waveSteps(
  contents: ClusterContents,
  { remove, kept }: Verdicts,
  finished: readonly Finished[],
): DrainStep[] {
  const { settings } = contents;
  const keptUids = [...kept.keys()].map(uidOf);
  const byNode = Map.groupBy(contents.evictions, ({ pod }) => pod.spec?.nodeName);
  const blockedOn = (claim: Drainable): Eviction[] =>
    nodesOf([claim])
      .flatMap((node) => byNode.get(node) ?? [])
      .filter(({ pod, blockedBy }) => blockedBy && !keepLabelOf(pod));
  const forceable = podsToForce(remove.filter(isTerminating).flatMap(blockedOn), finished);

  const deleteStep = (object: AnyObject, judged: Drainable, reason: string | undefined): DrainStep => {
    const changes: Change[] = [{ action: "delete", subject: nameOf(object), reason }];
    return { id: `delete ${uidOf(object)}`, changes, operation: { kind: "delete", object, judged, basis: contents } };
  };
  const objectStep = (object: Drainable): DrainStep => {
    const isUserMade = object.type.kind === "TargetGroupBinding" && !isMadeByController(object);
    return deleteStep(
      object,
      object,
      isUserMade ? "which deregisters its targets and leaves the target group" : undefined,
    );
  };
  const podSteps = (claim: Drainable, now: boolean): DrainStep[] =>
    blockedOn(claim)
      .filter((each) => forceable.includes(each) === now)
      .map(({ pod, blockedBy }) => deleteStep(pod, claim, `in spite of ${blockedBy}`));

  return [...Map.groupBy(remove, ({ type }) => type.wave).values()].flatMap((wave): DrainStep[] => [
    ...wave.filter((object) => !isTerminating(object)).map(objectStep),
    ...wave.flatMap((claim) => podSteps(claim, true)),
    {
      id: `wait ${digest([...wave.map(uidOf), ...forceable.map(({ pod }) => uidOf(pod)), ...keptUids].join())}`,
      // An object that is already terminating stays in the plan, so that the plan reads the same until it is gone.
      changes: changesOf(wave.filter(isTerminating).map(objectStep)),
      operation: { kind: "wait", wave, settings, kept: keptUids },
      afterwards: "replan",
    },
    ...wave.flatMap((claim) => podSteps(claim, false)),
  ]);
}
