import { FINALIZERS_REMAINING, finalizerAdvice, namespaceCause } from "../../causes/deletion";
import { LOOSEN_BUDGET, orForceEviction } from "../../causes/eviction";
import { Obstacle } from "../../core/errors";
import { firstFew } from "../../core/text";
import { digest } from "../../core/values";
import type { Poll } from "../../core/wait";
import { quotedArgument } from "../../core/wording";
import { BY_ANNOTATION, type Eviction, nodesOf, readEvictions } from "./evictions";
import { readHoldings } from "./holdings";
import { MISSING_CLASS_ADVICE, missingClasses, missingClassInWords } from "./ingress-class";
import { NAMESPACE, settingsFor } from "./kinds";
import { type ClusterApi, type Drainable, isTerminating, kindsOf, listAll, nameOf, readAgain, uidOf } from "./objects";
import { podsToForce } from "./recreated";
import type { DrainRun, WaveWait } from "./state";
import { verdicts } from "./verdict";

/** Without `forceEviction` pods only explain a stall, and a few nodes are enough for that. */
const NODES_EXPLAINED = 10;
const MAX_NAMED = 3;
const NEVER_STRIPS = "The drain never removes a finalizer, because that would leak what it stands for.";

const formatFirstFew = (items: readonly string[]): string => firstFew(items, MAX_NAMED).join("; ");

/** Done once the wave is gone, or as soon as there is something more to keep or delete, because that needs a new plan. */
export async function pollWave(api: ClusterApi, wait: WaveWait, run: DrainRun): Promise<Poll<undefined>> {
  const { wave, basis } = wait;
  const { forceEviction } = run.args;
  if (!(await api.exists())) return { done: undefined };
  const named = wave.objects.filter(({ type }) => !type.wave);
  // A kind that had no objects at the plan is read again by the next one, before anything more is deleted.
  const present = kindsOf(basis.objects).filter((kind) => kind.wave);
  const objects = (await Promise.all([listAll(api, present), readAgain(api, named)])).flat();
  const [uids, kept] = [new Set(wave.objects.map(uidOf)), new Set(wait.kept)];
  const left = objects.filter((object) => uids.has(uidOf(object)));
  if (left.length === 0 || !left.every(isTerminating)) return { done: undefined };
  const now = verdicts({ ...basis, objects, holdings: await readHoldings(run, objects) }, run.args);
  if ([...now.kept.keys()].some((object) => !kept.has(uidOf(object)))) return { done: undefined };

  const nodes = nodesOf(left).slice(0, forceEviction ? undefined : NODES_EXPLAINED);
  const evictions = await readEvictions(api, nodes, forceEviction);
  if (podsToForce(evictions, run.finished).length > 0) return { done: undefined };
  // Only the number of pods counts, because replacing one pod with another is no progress.
  const state = [left.map((each) => [uidOf(each), heldBy(each)]), evictions.length];
  const ingresses = left.filter(({ type }) => type.kind === "Ingress");
  const missing = missingClasses(ingresses, await listAll(api, settingsFor(kindsOf(ingresses))));
  const ofClass =
    missing.length > 0 &&
    new Obstacle(formatFirstFew(missing.map(missingClassInWords)), { advice: MISSING_CLASS_ADVICE });
  return { waiting: ofClass || obstacleFor(left, evictions, forceEviction), reached: digest(JSON.stringify(state)) };
}

/** A namespace's conditions count the objects and the finalizers that are left in it. */
function heldBy({ type, metadata: { finalizers = [] }, status }: Drainable): string {
  const conditions = type === NAMESPACE ? (status?.conditions ?? []).filter((each) => each.status === "True") : [];
  if (conditions.length > 0) return `is not empty: ${conditions.map(({ message }) => message).join(". ")}`;
  return finalizers.length > 0 ? `has the finalizer ${finalizers.join(", ")}` : "is terminating";
}

/** What stops these terminating objects from being removed, and what to do if that lasts. */
function obstacleFor(left: readonly Drainable[], evictions: readonly Eviction[], force: boolean): Obstacle {
  const onNode = ({ pod }: Eviction): string => `${nameOf(pod)} on node ${pod.spec?.nodeName}`;
  const blocked = evictions.filter(({ blockedBy }) => blockedBy);
  if (blocked.length > 0) {
    const fixes = blocked.map(({ blockedBy }) =>
      blockedBy === BY_ANNOTATION ? "Remove that annotation" : LOOSEN_BUDGET,
    );
    const advice = force
      ? "A pod is deleted once Karpenter has tainted its node, three times at most, unless it has the keep label. Check that Karpenter runs, and that nothing pins the pod to the node."
      : orForceEviction([...new Set(fixes)].join(". "), "delete such pods");
    return new Obstacle(formatFirstFew(blocked.map((each) => `${onNode(each)} is held by ${each.blockedBy}`)), {
      advice,
    });
  }

  // A NodePool only waits for its NodeClaims, so the message names those.
  const claims = left.filter(({ type }) => type.kind === "NodeClaim");
  const held = claims.length > 0 ? claims : left;
  const seen = formatFirstFew(held.map((each) => `${nameOf(each)} ${heldBy(each)}`));
  const namespace = held.find(({ type }) => type === NAMESPACE);
  if (namespace) return new Obstacle(seen, { advice: namespaceAdvice(namespace) });
  const pods = evictions.map((each) => `${onNode(each)} is ${isTerminating(each.pod) ? "terminating" : "not evicted"}`);
  const advice = `${finalizerAdvice(held.flatMap(({ metadata }) => metadata.finalizers ?? []))} ${NEVER_STRIPS}`;
  return new Obstacle(pods.length > 0 ? `${seen}; ${formatFirstFew(pods)}` : seen, { advice });
}

function namespaceAdvice({ metadata, status }: Drainable): string {
  const { blocking, advice } = namespaceCause({ metadata, status });
  if (blocking[0]?.type !== FINALIZERS_REMAINING) return advice;
  return (
    `${advice} If it was deleted with a namespace, install it in another until those objects are gone. ` +
    `To have them deleted before their operator, name their kind in ${quotedArgument("objects")}. ${NEVER_STRIPS}`
  );
}
