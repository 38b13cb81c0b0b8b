import type { Cluster } from "../../aws/eks";
import type { Findings, FinishedStep, Goal, Plan } from "../../core/plan";
import type { Intent, Outcome } from "../../core/run";
import { argument, quotedArgument } from "../../core/wording";
import { reportStep } from "../../guard/policy";
import { Facts } from "./facts";
import { type Item, itemsOf } from "./inventory";
import { namesOf, whySharedOrManaged } from "./keep-reasons";
import { closingNotes, clusterExistsWarning, whatStays, whyStopped } from "./messages";
import type { Live } from "./observe";
import { otherVpcDependencies } from "./other-dependencies";
import { departing, keptSummary, refusalsOf } from "./refusals";
import { type Args, type Outputs, policy, summaryOf } from "./schema";
import { hasSignature } from "./signatures";
import { departureSteps, historyOf, type Operation, type Result, sweepSteps } from "./steps";
import { type Triage, triage } from "./verdict";

type GuardIntent = Intent<Args, Outputs, unknown, FinishedStep<Operation, Result>>;

export function plan(live: Live, goal: Goal, intent: GuardIntent): Plan<Operation> {
  const { args, finished, prior } = intent;
  if (live.is === "no VPC") {
    const message = `the VPC was not found in ${live.region} of account ${live.account}`;
    if (goal === "absent") return { steps: [], warnings: [`Nothing is swept, since ${message}.`] };
    // A VPC that was created a moment ago may not be listed yet, so an apply waits briefly before it fails.
    const changes = [{ action: "wait", subject: `VPC ${args.vpcId}` } as const];
    const operation = { kind: "find VPC", account: live.account, region: live.region } as const;
    return { steps: [{ id: "find VPC", changes, operation }], refusals: [{ message, unconfirmed: true }] };
  }
  const wrongVpc = whyWrongVpc(live.cluster, args);
  if (wrongVpc && goal === "present") {
    const remedy = `Correct ${quotedArgument("vpcId")}. If you are replacing the cluster, change it once the new one exists.`;
    return { steps: [], refusals: [{ message: `${wrongVpc}. ${remedy}` }] };
  }
  if (!live.inventory) return { steps: [] };

  const facts = new Facts(live.inventory, args, live.cluster?.status, historyOf(finished));
  const found = triage(facts);
  const orphans = found.orphans.map((item) => summaryOf(item));
  const { refusals, named } = refusalsOf(found, facts, goal, intent);
  const changes = policy.reportChanges(orphans, goal, intent);
  // A destroy is often planned while the cluster exists, so only one that runs then is warned of that.
  const tooEarly = goal === "absent" && !wrongVpc ? clusterExistsWarning(facts, intent) : undefined;
  const later = goal === "absent" && live.cluster ? orphansOnceGone(facts, found) : [];
  const reason = `only if cluster ${args.clusterName} is gone by then and nothing else uses it`;
  const exclusions = exclusionProblems(facts, found.orphans, later, goal, intent);
  const total = later.length > 0 && args.action === "delete" ? orphans.length + later.length : 0;
  const outputs = outputsOf(facts, found);
  const namedIds = new Set(named.map(({ item }) => item.id));
  const kept = outputs.kept.filter(({ id }) => !namedIds.has(id));
  const sweep = args.action === "delete" ? sweepSteps(found, facts) : [];
  return {
    steps: [
      ...sweep,
      ...(args.action === "fail" ? departureSteps(departing(found, facts), facts) : []),
      ...(changes.length > 0 || tooEarly ? [reportStep(changes, tooEarly)] : []),
    ],
    forecast: later.map((item) => policy.change(args.action, summaryOf(item), reason)),
    refusals: [...exclusions.refusals, ...refusals],
    warnings: [
      ...exclusions.warnings,
      wrongVpc && `This guard has the wrong VPC: ${wrongVpc}.`,
      // Every apply of a stack finds that its cluster exists, so an apply warns of that only the first time.
      goal === "present" && (!prior || facts.clusterStatus === "DELETING") && clusterExistsWarning(facts, intent),
      total > args.maxDeletes &&
        `Once cluster ${args.clusterName} is gone there may be ${total} leftovers, which is over ${argument("maxDeletes")} (${args.maxDeletes}).`,
      refusals.length === 0 && !sweep.some(({ operation }) => operation.kind === "wait for EKS") && whyStopped(facts),
    ].filter((warning) => typeof warning === "string"),
    notes: [...whatStays(kept, outputs.others, args), ...closingNotes(outputs, facts, goal, args)],
  };
}

/**
 * A guard in a stack passes beside its own cluster. The `sweep` command is asked whether the VPC is free of the cluster,
 * so there a cluster that exists fails the check.
 */
export function planCommand(live: Live, goal: Goal, intent: GuardIntent): Plan<Operation> {
  const planned = plan(live, goal, intent);
  const { args } = intent;
  if (args.action !== "fail" || live.is !== "read" || !live.cluster || !live.inventory) return planned;
  if (whyWrongVpc(live.cluster, args)) return planned;
  const message = `cluster ${args.clusterName} is ${live.cluster.status}, so what it will leave cannot be told yet. Run again once it is gone.`;
  return { ...planned, refusals: [...(planned.refusals ?? []), { message, tripped: true }], warnings: [] };
}

export function outcome(live: Live, { args, finished }: GuardIntent): Outcome<Outputs, unknown> {
  if (live.is === "no VPC" || !live.inventory) return { outputs: { orphans: [], deleted: [], kept: [], others: [] } };
  const facts = new Facts(live.inventory, args, live.cluster?.status, historyOf(finished));
  return { outputs: outputsOf(facts, triage(facts)) };
}

function outputsOf(facts: Facts, { orphans, kept }: Triage): Outputs {
  const { sent, accepted } = facts.history;
  // A delete whose reply was lost may have taken effect, and then the item is no longer listed. While the cluster
  // exists the listing may be partial, so this holds only for interfaces.
  const present = new Set(itemsOf(facts.inventory).map(({ id }) => id));
  const vanished = ({ type, id }: Item): boolean =>
    !present.has(id) && (!facts.clusterStatus || type === "network-interface");
  const deleted = [...sent.values()].filter((item) => accepted.has(item.id) || vanished(item));
  return {
    orphans: [...deleted, ...orphans].map((item) => summaryOf(item)),
    deleted: deleted.map((item) => summaryOf(item)),
    kept: kept.filter(({ item }) => !accepted.has(item.id)).map(keptSummary),
    others: facts.clusterStatus ? [] : otherVpcDependencies(facts),
  };
}

/**
 * The most that a sweep would also delete once the cluster is gone, in order. The destroy that removes the cluster also
 * removes its nodes and pods, and perhaps other users of its security groups. So this assumes that only leftovers will
 * still use anything.
 */
function orphansOnceGone({ inventory, args, groupById, deletedWith }: Facts, { orphans }: Triage): Item[] {
  const { clusterName } = args;
  const instances = inventory.instances.filter(
    (each) => hasSignature(each, clusterName) && !each.operator && !whySharedOrManaged(each.tags, clusterName),
  );
  const balancers = inventory.balancers.filter((each) => hasSignature(each, clusterName));
  const parts = new Set([...instances, ...balancers].flatMap(({ id }) => deletedWith.get(id) ?? []));
  const interfaces = inventory.interfaces.filter(
    (eni) => parts.has(eni) || (!eni.deleteOnTermination && hasSignature(eni, clusterName, groupById)),
  );
  const targets = new Map(
    [...inventory.targets].map(([id, all]) => [id, all.map((target) => ({ ...target, healthy: false }))]),
  );
  const later = new Facts({ ...inventory, instances, interfaces, balancers, targets }, args, undefined, historyOf([]));
  const already = new Set(orphans);
  return triage(later).orphans.filter((item) => !already.has(item));
}

/** A cluster that is being deleted may be making way for one of the same name in this VPC. */
function whyWrongVpc(cluster: Cluster | undefined, { vpcId }: Args): string | undefined {
  if (!cluster?.vpcId || cluster.vpcId === vpcId || cluster.status === "DELETING") return undefined;
  return `cluster ${cluster.name} is in ${cluster.vpcId}, so its leftovers would never be found`;
}

/** Only a run's first listing is judged, since what an entry matches may be gone by the next. */
function exclusionProblems(
  { inventory, clusterStatus }: Facts,
  orphans: readonly Item[],
  later: readonly Item[],
  goal: Goal,
  { args, finished }: GuardIntent,
): Findings {
  if (finished.length > 0) return { refusals: [], warnings: [] };
  const existing = [...itemsOf(inventory), ...inventory.volumes];
  const now = policy.checkExclusions(args, goal, namesOf, existing, orphans);
  if (!clusterStatus) return now;
  // While the cluster exists, an entry may name something that was not listed or that a controller has yet to make.
  const { refusals } = policy.checkExclusions(args, goal, namesOf, existing, later);
  return { ...now, warnings: refusals.map(({ message }) => `Once the cluster is gone this fails: ${message}`) };
}
