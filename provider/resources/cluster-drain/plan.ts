import { clusterRefusals } from "../../cluster/status";
import { type Change, changesOf, type Goal, type Plan, type Refusal } from "../../core/plan";
import type { Outcome } from "../../core/run";
import { quotedArgument } from "../../core/wording";
import * as account from "./account";
import { protectionRefusals } from "./balancer-settings";
import { checkExclusions } from "./exclusions";
import { finalizerWarnings } from "./finalizer-warning";
import { NO_GITOPS } from "./gitops/read";
import { MISSING_CLASS_ADVICE, missingClassInWords } from "./ingress-class";
import { markSteps, unkeepableRefusals } from "./marks";
import { checkNamed } from "./named";
import { neededControllerRefusals } from "./needed-controllers";
import { kindsOf } from "./objects";
import { recreationRefusals } from "./recreated";
import type { Outputs } from "./schema";
import type { ClusterContents, DrainIntent, DrainStep, Live, Memory, Operation } from "./state";
import { planResumption, planSuspension } from "./suspension";
import { type Verdicts, verdicts } from "./verdict";
import { waveSteps } from "./waves";

export const PERMISSION_CHECK: Change = { action: "wait", subject: "the rights that a drain needs" };
const KUBECONFIG_WARNING =
  "With a kubeconfig, deletion protection or a keep tag that is set in AWS is not seen and does not stop the drain. " +
  `For an EKS cluster, give ${quotedArgument("clusterName")} instead.`;
const RECREATED_WARNING =
  "Nothing is drained, because the cluster has been created again since the last apply, and may be someone else's. " +
  "To drain the new one, use the CLI's drain command.";
const PROTECTED_CLUSTER =
  "the cluster has deletion protection, so it would be drained and then not deleted. Turn that off.";

export function plan(live: Live, goal: Goal, intent: DrainIntent): Plan<Operation> {
  if (goal === "present") return planApply(live, intent);
  return live.contents ? planDestroy(live.contents, live.confirmed, intent) : { steps: [] };
}

/** Only resumes, for the command line, which has no apply of its own for a drain. */
export function planResume(live: Live, goal: Goal, intent: DrainIntent): Plan<Operation> {
  return live.contents ? planResumption(live.contents.gitOps) : plan(live, goal, intent);
}

export function outcome(_live: Live, { args, finished, prior }: DrainIntent): Outcome<Outputs, Memory> {
  const checked = finished.find(({ operation }) => operation.kind === "check");
  return { outputs: { clusterName: args.clusterName }, memory: checked?.result ?? prior?.memory };
}

/** An apply resumes what an abandoned drain has suspended, and checks that a drain could act. */
function planApply({ contents, cluster }: Live, { args, edited, prior }: DrainIntent): Plan<Operation> {
  const changes = [{ ...PERMISSION_CHECK, satisfied: contents !== undefined }];
  const check: DrainStep = { id: "check", changes, operation: { kind: "check" }, afterwards: "finish" };
  if (!contents) return { steps: [check], refusals: clusterRefusals(cluster) };

  const found = verdicts(contents, args);
  const resumption = planResumption(contents.gitOps);
  const slips = [checkExclusions(args, contents.objects, found), checkNamed(contents.namedKinds, args)];
  const refusals = slips.flatMap((each) => each.refusals);
  if (!edited && contents.incarnation === prior?.memory?.incarnation) {
    // These arguments have been accepted, and what has changed in the cluster since must not fail an unrelated apply.
    return { ...resumption, warnings: refusals.map(({ message }) => message) };
  }
  // The remedy may take an apply, which is awkward half-way through a destroy, so this is said now.
  const unkeepable = unkeepableRefusals([...found.kept.keys()], contents, !!args.clusterName);
  return {
    steps: [...resumption.steps, check],
    refusals: [...refusals, ...resumption.refusals],
    warnings: [
      ...slips.flatMap((each) => each.warnings),
      ...unkeepable.map(({ message }) => `A destroy may be refused. ${message}`),
    ],
  };
}

function planDestroy(contents: ClusterContents, confirmed: boolean, intent: DrainIntent): Plan<Operation> {
  const { args, finished, prior } = intent;
  const found = verdicts(contents, args);
  const suspension = planSuspension(args.gitOps === "suspend" ? contents.gitOps : NO_GITOPS, finished);
  const work = [...suspension.steps, ...waveSteps(contents, found, intent)];
  const isRecreated = prior?.memory !== undefined && prior.memory.incarnation !== contents.incarnation;
  const mayDrain = confirmed && !isRecreated;
  const draining = mayDrain && work.length > 0;
  if (!confirmed && !isRecreated && args.onUnconfirmed === "fail") {
    return { steps: [], refusals: [{ message: account.unconfirmedRefusal(changesOf(work), intent), tripped: true }] };
  }

  // Once the drain has begun, an excluded object may have been removed by someone else, and a kind with its operator.
  const isFirst = finished.length === 0;
  const exclusions = checkExclusions(isFirst ? args : { ...args, exclude: [] }, contents.objects, found);
  const named = checkNamed(contents.namedKinds, args);
  const doomed = account.doomedAmong(found, contents);
  const kept = [...found.kept.keys()].filter((object) => !doomed.has(object));
  const refusals = [
    ...(draining ? drainRefusals(contents, found, intent) : []),
    ...(mayDrain ? [...suspension.refusals, ...named.refusals] : []),
    ...exclusions.refusals,
    ...unkeepableRefusals(kept, contents, args.clusterName !== undefined),
  ];
  const warnings = [...exclusions.warnings];
  if (contents.denied) {
    const message = `keep tags and deletion protection in AWS cannot be read: ${contents.denied}`;
    if (draining || kept.length > 0) refusals.push({ message, tripped: true });
    else warnings.push(`The ${message}`);
  }
  if (mayDrain && isFirst) {
    const unproven = contents.missingClasses.filter(({ denied }) => !denied);
    warnings.push(...named.warnings, ...suspension.warnings);
    warnings.push(
      ...unproven.map((each) => `The drain may stall. ${missingClassInWords(each)}. ${MISSING_CLASS_ADVICE}`),
    );
  }
  if (found.remove.length > 0 && !args.clusterName) warnings.push(KUBECONFIG_WARNING);

  const marks = markSteps(contents, found, draining);
  const isMarked = marks.every((step) => finished.some(({ id }) => id === step.id));
  const hasEnded = isMarked && !draining;
  // What stays is said before the first write, and core repeats it at the end only if it has changed.
  if (refusals.length === 0 && (isFirst || hasEnded)) {
    if (isRecreated && work.length > 0) warnings.push(RECREATED_WARNING);
    else if (!confirmed) warnings.push(...account.unconfirmedWarnings(changesOf(work), contents, intent));
    const suspended = mayDrain ? undefined : account.stillSuspended(contents, intent);
    if (suspended) warnings.push(suspended);
    // Nothing is called kept until the guard can tell.
    warnings.push(...(isMarked ? account.keptWarnings(found, doomed) : []), ...account.doomedWarnings(doomed));
    if (mayDrain) warnings.push(...account.leftWarnings(found), ...finalizerWarnings(contents, found, args));
  }

  // A permission that is missing for a later wave would leave the cluster half drained, so all are checked first.
  const suspended = kindsOf(
    suspension.steps.flatMap(({ operation }) => ("object" in operation ? operation.object : [])),
  );
  const operation: Operation = { kind: "check", only: { deleted: kindsOf(found.remove), suspended } };
  const check: DrainStep = { id: "check", changes: [], operation, once: true };
  const notes = mayDrain && refusals.length === 0 ? account.closingNotes(found, finished) : [];
  return { steps: [...marks, ...(draining ? [check, ...work] : [])], refusals, warnings, notes };
}

/** A deletion cannot be cancelled, so the drain refuses to begin one that no controller would finish. */
function drainRefusals(contents: ClusterContents, { remove }: Verdicts, { finished }: DrainIntent): Refusal[] {
  const blocked = contents.missingClasses.filter(({ denied }) => denied);
  return [
    ...(contents.deletionProtection ? [{ message: PROTECTED_CLUSTER, tripped: true }] : []),
    ...protectionRefusals(remove, contents, contents.protectedIds),
    ...blocked.map((each) => ({ message: `${missingClassInWords(each)}. ${MISSING_CLASS_ADVICE}` })),
    ...neededControllerRefusals(remove, contents.objects),
    ...recreationRefusals(remove, finished),
  ];
}
