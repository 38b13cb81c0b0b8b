import { KEEP_TAG } from "../../core/keep";
import type { Plan } from "../../core/legacy";
import type { Change, Goal, Refusal } from "../../core/plan";
import { inWords } from "../../core/render";
import { digest } from "../../core/values";
import { targetInWords } from "../../kubernetes/discovery";
import { confirmationFor, DRAIN_VARIABLE } from "./confirmation";
import { nodesOf, type Pod } from "./evictions";
import { type Drainable, isTerminating, nameOf } from "./objects";
import { protectedBy } from "./protection";
import { podsToForce, recreationRefusals } from "./recreated";
import { isMadeByController } from "./relations";
import type { Args } from "./schema";
import type { ClusterContents, DrainIntent, Live } from "./state";
import { isTarget, verdicts } from "./verdict";

export interface DrainPlan extends Plan {
  /** All that is to be deleted. */
  readonly remove: readonly Drainable[];
  /** What this round deletes and waits for: the earliest wave that is not gone. */
  readonly wave: readonly Drainable[];
  /** The pods that this round deletes. */
  readonly pods: readonly Pod[];
}

export const PERMISSION_CHECK: Change = { action: "wait", subject: "the rights that a drain needs" };
const EMPTY_PLAN: DrainPlan = { changes: [], remove: [], wave: [], pods: [] };
const KUBECONFIG_WARNING =
  "With a kubeconfig, deletion protection that is set in AWS, on the cluster or a load balancer, is not seen and " +
  'does not stop the drain. For an EKS cluster, give "clusterName" instead.';

export function plan(live: Live, goal: Goal, intent: DrainIntent): DrainPlan {
  return goal === "present" ? planCheck(live, intent) : planDrain(live, intent);
}

function planCheck({ contents }: Live, { args, done, edited, prior }: DrainIntent): DrainPlan {
  if (done) return EMPTY_PLAN;
  const checked = !edited && contents !== undefined && contents.incarnation === prior?.memory?.incarnation;
  const { refusals, warnings } = unmatchedExclusions(contents?.objects, args);
  const changes = checked ? [] : [{ ...PERMISSION_CHECK, satisfied: contents !== undefined }];
  return { ...EMPTY_PLAN, changes, refusals, warnings: checked ? [] : warnings };
}

function planDrain({ confirmed, contents, unreadable }: Live, { args, done, prior }: DrainIntent): DrainPlan {
  const unconfirmed = `Nothing is drained, because ${DRAIN_VARIABLE} does not list this cluster.`;
  const howToConfirm = `To drain it, destroy with ${confirmationFor(args)}.`;
  if (unreadable) {
    return {
      ...EMPTY_PLAN,
      warnings: [`${unconfirmed} ${howToConfirm} What that deletes is not known: ${unreadable}`],
    };
  }
  if (!contents) return EMPTY_PLAN;

  const { remove, kept } = verdicts(contents.objects, args.exclude, contents.awsTags);
  const changes = changesFor(remove, contents);
  const unchecked = args.clusterName ? [] : [KUBECONFIG_WARNING];
  if (changes.length > 0 && !confirmed) {
    const lines = [`${unconfirmed} ${howToConfirm} That would:`, ...changes.map(inWords)];
    return { ...EMPTY_PLAN, warnings: [lines.join("\n  "), ...unchecked] };
  }
  if (changes.length > 0 && prior?.memory && prior.memory.incarnation !== contents.incarnation) {
    const warning =
      "Nothing is drained, because the cluster has been created again since the last apply, and may be someone " +
      "else's. To drain the new one, run eks-converge drain.";
    return { ...EMPTY_PLAN, warnings: [warning] };
  }

  const keeping = [...kept].map(([object, reason]) => `${nameOf(object)}: ${reason}`);
  const warnings = confirmed && keeping.length > 0 ? [["The drain keeps:", ...keeping].join("\n  ")] : [];
  if (changes.length === 0) return { ...EMPTY_PLAN, warnings };

  const wave = remove.filter(({ type }) => type.wave === remove[0]?.type.wave);
  const draining = nodesOf(wave.filter(isTerminating)).filter((node) => contents.taintedNodes.includes(node));
  const pods = podsToForce(contents.evictions, draining, done);
  // Once the drain has begun, an excluded object may have been removed by someone else.
  const unmatched = unmatchedExclusions(done ? undefined : contents.objects, args);
  return {
    changes,
    remove,
    wave,
    pods,
    stage: digest([...wave, ...pods].map(({ metadata }) => metadata.uid).join()),
    refusals: [...protectionRefusals(remove, contents), ...unmatched.refusals, ...recreationRefusals(remove, done)],
    warnings: [...unmatched.warnings, ...warnings, ...unchecked],
  };
}

/** An object that is already terminating stays in the plan, so that the plan reads the same until it is gone. */
function changesFor(remove: readonly Drainable[], { evictions }: ClusterContents): Change[] {
  return remove.flatMap((object): Change[] => {
    const [node] = nodesOf([object]);
    const forced = evictions.filter(({ pod, blockedBy }) => blockedBy && node && pod.spec?.nodeName === node);
    const isUserMade = object.type.kind === "TargetGroupBinding" && !isMadeByController(object);
    const reason = isUserMade ? "which deregisters its targets and leaves the target group" : undefined;
    return [
      { action: "delete", subject: nameOf(object), reason },
      ...forced.map(({ pod, blockedBy }): Change => {
        return { action: "delete", subject: nameOf(pod), reason: `in spite of ${blockedBy}` };
      }),
    ];
  });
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
