import { KEEP_TAG } from "../../core/keep";
import { type Change, changesOf, type Goal, type Plan, type Refusal, type Step } from "../../core/plan";
import { inWords } from "../../core/render";
import { shellWord } from "../../core/text";
import { digest } from "../../core/values";
import { targetInWords } from "../../kubernetes/discovery";
import { type Eviction, nodesOf } from "./evictions";
import { DRAINED_KINDS } from "./kinds";
import { type AnyObject, type Drainable, isTerminating, kindsOf, nameOf } from "./objects";
import { protectedBy } from "./protection";
import { podsToForce, recreationRefusals } from "./recreated";
import { isMadeByController } from "./relations";
import { type Args, DRAIN_VARIABLE, nameToConfirm } from "./schema";
import type { ClusterContents, DrainIntent, Finished, Live, Operation } from "./state";
import { isTarget, verdicts } from "./verdict";

type DrainStep = Step<Operation>;

export const PERMISSION_CHECK: Change = { action: "wait", subject: "the rights that a drain needs" };
const KUBECONFIG_WARNING =
  "With a kubeconfig, deletion protection that is set in AWS, on the cluster or a load balancer, is not seen and " +
  'does not stop the drain. For an EKS cluster, give "clusterName" instead.';

export function plan(live: Live, goal: Goal, intent: DrainIntent): Plan<Operation> {
  return goal === "present" ? planCheck(live, intent) : planDrain(live, intent);
}

function planCheck({ contents }: Live, { args, edited, prior }: DrainIntent): Plan<Operation> {
  const { refusals, warnings } = unmatchedExclusions(contents?.objects, args);
  if (!edited && contents && contents.incarnation === prior?.memory?.incarnation) return { steps: [], refusals };
  const changes = [{ ...PERMISSION_CHECK, satisfied: contents !== undefined }];
  const operation: Operation = { kind: "check", kinds: DRAINED_KINDS };
  return { steps: [{ id: "check", changes, operation, afterwards: "finish" }], refusals, warnings };
}

function planDrain({ confirmed, contents, unreadable }: Live, { args, finished, prior }: DrainIntent): Plan<Operation> {
  const unconfirmed =
    `Nothing is drained, because ${DRAIN_VARIABLE} does not list this cluster. ` +
    `To drain it, destroy with ${DRAIN_VARIABLE}=${shellWord(nameToConfirm(args))}.`;
  if (unreadable) return { steps: [], warnings: [`${unconfirmed} What that deletes is not known: ${unreadable}`] };
  if (!contents) return { steps: [] };

  const { remove, kept } = verdicts(contents.objects, args.exclude, contents.awsTags);
  const keeping = [...kept].map(([object, reason]) => `${nameOf(object)}: ${reason}`);
  const warnings = confirmed && keeping.length > 0 ? [["The drain keeps:", ...keeping].join("\n  ")] : [];
  if (remove.length === 0) return { steps: [], warnings };

  const waves = [...Map.groupBy(remove, ({ type }) => type.wave).values()];
  const steps = waves.flatMap((wave) => stepsForWave(wave, contents.evictions, finished));
  const unchecked = args.clusterName ? [] : [KUBECONFIG_WARNING];
  if (!confirmed) {
    const lines = [`${unconfirmed} That would:`, ...changesOf(steps).map(inWords)];
    return { steps: [], warnings: [lines.join("\n  "), ...unchecked] };
  }
  if (prior?.memory && prior.memory.incarnation !== contents.incarnation) {
    const warning =
      "Nothing is drained, because the cluster has been created again since the last apply, and may be someone " +
      "else's. To drain the new one, run eks-converge drain.";
    return { steps: [], warnings: [warning] };
  }

  // Once the drain has begun, an excluded object may have been removed by someone else.
  const unmatched = unmatchedExclusions(finished.length > 0 ? undefined : contents.objects, args);
  return {
    // A permission that is missing for a later wave would leave the cluster half drained, so all are checked first.
    steps: [{ id: "check", changes: [], operation: { kind: "check", kinds: kindsOf(remove) }, once: true }, ...steps],
    refusals: [...protectionRefusals(remove, contents), ...unmatched.refusals, ...recreationRefusals(remove, finished)],
    warnings: [...unmatched.warnings, ...warnings, ...unchecked],
  };
}

/** Deletes the wave's objects, and waits until they are gone. That wait also ends when a pod can be forced. */
function stepsForWave(wave: Drainable[], evictions: readonly Eviction[], finished: readonly Finished[]): DrainStep[] {
  const blockedOn = (nodes: readonly string[]): Eviction[] =>
    evictions.filter(({ pod, blockedBy }) => blockedBy && nodes.includes(pod.spec?.nodeName ?? ""));
  const terminating = wave.filter(isTerminating);
  const now = podsToForce(blockedOn(nodesOf(terminating)), finished);
  const later = blockedOn(nodesOf(wave)).filter((each) => !now.includes(each));
  const podStep = ({ pod, blockedBy }: Eviction): DrainStep => deleteStep(pod, `in spite of ${blockedBy}`);
  const wait: DrainStep = {
    id: `wait ${digest([...wave, ...now.map(({ pod }) => pod)].map(({ metadata }) => metadata.uid).join())}`,
    // An object that is already terminating stays in the plan, so that the plan reads the same until it is gone.
    changes: changesOf(terminating.map(objectStep)),
    operation: { kind: "wait", wave },
    afterwards: "replan",
  };
  const deletes = wave.filter((object) => !isTerminating(object)).map(objectStep);
  return [...deletes, ...now.map(podStep), wait, ...later.map(podStep)];
}

function objectStep(object: Drainable): DrainStep {
  const isUserMade = object.type.kind === "TargetGroupBinding" && !isMadeByController(object);
  return deleteStep(object, isUserMade ? "which deregisters its targets and leaves the target group" : undefined);
}

function deleteStep(object: AnyObject, reason: string | undefined): DrainStep {
  const changes: Change[] = [{ action: "delete", subject: nameOf(object), reason }];
  return { id: `delete ${object.metadata.uid}`, changes, operation: { kind: "delete", object } };
}

/**
 * A deletion cannot be cancelled, and the controller never finishes deleting a protected load balancer. So the drain
 * refuses before it starts.
 */
function protectionRefusals(remove: readonly Drainable[], contents: ClusterContents): Refusal[] {
  const ofBalancers = remove.flatMap((object) => {
    const where = protectedBy(object, contents.settings, contents.protectedHostnames);
    const advice = `Turn it off there, or keep the ${object.type.kind} with "exclude" or the label ${KEEP_TAG}.`;
    return where ? `the load balancer of ${nameOf(object)} has deletion protection, from ${where}. ${advice}` : [];
  });
  const ofCluster = "the cluster has deletion protection, so it would be drained and then not deleted. Turn that off.";
  return [...(contents.deletionProtection ? [ofCluster] : []), ...ofBalancers].map((message) => ({
    message,
    tripped: true,
  }));
}

/**
 * An exclusion without a namespace means "default". If it matches nothing there but would in another namespace, the
 * user probably meant that object, so the drain refuses.
 */
function unmatchedExclusions(
  objects: readonly Drainable[] | undefined,
  { exclude }: Args,
): { readonly refusals: Refusal[]; readonly warnings: string[] } {
  const refusals: Refusal[] = [];
  const warnings: string[] = [];
  if (!objects) return { refusals, warnings };
  const { remove } = verdicts(objects, exclude);
  for (const [at, target] of exclude.entries()) {
    if (objects.some((object) => isTarget(object, target))) continue;
    const problem = `exclude[${at}] names ${targetInWords(target)}, which does not exist`;
    const meant = remove.find(({ type, metadata }) => type.kind === target.kind && metadata.name === target.name);
    if (!meant || target.namespace) warnings.push(`${problem}.`);
    else refusals.push({ message: `${problem} in "default". To keep ${nameOf(meant)}, give its namespace.` });
  }
  return { refusals, warnings };
}
