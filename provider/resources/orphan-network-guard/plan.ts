import type { Cluster } from "../../aws/eks";
import { checkExclusions, type Excludable, KEEP_TAG } from "../../core/keep";
import type { Plan } from "../../core/legacy";
import type { Change, Goal, Refusal } from "../../core/plan";
import type { Outcome } from "../../core/run";
import { shellWord } from "../../core/text";
import { Facts } from "./facts";
import { orphansOnceGone } from "./forecast";
import { type Item, itemsOf, type Keepable } from "./inventory";
import { namesOf } from "./keep-reasons";
import type { GuardIntent, Live } from "./live";
import { otherVpcDependencies } from "./other-dependencies";
import type { Args, Outputs, Summary } from "./schema";
import { formatItem, formatItems, summaryOf } from "./summary";
import { type Triage, triage, type Wave, wavesOf } from "./waves";

export interface GuardPlan extends Plan {
  readonly live: Live;
  /** The first wave, which is all that one round does. Unset for a guard that deletes nothing. */
  readonly wave?: Wave | undefined;
  readonly facts?: Facts;
  /** What will be gone once all the waves are done. */
  readonly toBeRemoved?: readonly Item[];
}

export function plan(live: Live, goal: Goal, intent: GuardIntent): GuardPlan {
  const { args, done } = intent;
  if (live.is === "no VPC") {
    const message = `the VPC was not found in ${live.region} of account ${live.account}`;
    if (goal === "absent") return { live, changes: [], warnings: [`Nothing is swept, since ${message}.`] };
    // A VPC that was created a moment ago may not be listed yet, so an apply waits briefly before it fails.
    const changes: Change[] = [{ action: "wait", subject: `VPC ${args.vpcId}` }];
    return { live, changes, refusals: [{ message, unconfirmed: true }] };
  }

  const wrongVpc = whyWrongVpc(live.cluster, args);
  if (wrongVpc && goal === "present") {
    const remedy = 'Correct "vpcId". If you are replacing the cluster, change it once the new one exists.';
    return { live, changes: [], refusals: [{ message: `${wrongVpc}. ${remedy}` }] };
  }
  if (live.is === "not swept") return { live, changes: [] };

  const facts = new Facts(live.inventory, args, live.cluster?.status, done);
  const found = triage(facts);
  const waves = args.action === "delete" ? wavesOf(found, facts) : [];
  const now = args.action === "delete" ? waves.flatMap(changesOf) : reportChanges(found.orphans, goal, intent);
  const planned = new Set(found.orphans.map(({ id }) => id));
  const later = live.forecast && live.cluster ? orphansOnceGone(facts).filter(({ id }) => !planned.has(id)) : [];
  const reason = `only if cluster ${args.clusterName} is gone by then and nothing else uses it`;
  const exclusions = judgeExclusions(facts, found.orphans, later, goal, intent);
  return {
    live,
    facts,
    wave: waves[0],
    toBeRemoved: [...found.orphans, ...found.leaving],
    changes: [...now, ...later.map((item) => ({ ...changeFor(item, args.action), reason }))],
    stage: waves[0]?.items.map(({ id }) => id).join(),
    refusals: [
      ...exclusions.refusals,
      ...(now.length > 0 ? maxDeletesRefusals(found.orphans, goal, intent) : whyFailed(found, intent)),
    ],
    warnings: [
      ...exclusions.warnings,
      ...(wrongVpc
        ? [`This guard has the wrong VPC: ${wrongVpc}.`]
        : warningsFor(facts, goal, intent, later.length > 0 ? planned.size + later.length : undefined)),
    ],
    notes: now.length > 0 ? [] : notesFor(outputsOf(facts, found, intent), args),
  };
}

/** A cluster that is being deleted may be making way for one of the same name in this VPC. */
function whyWrongVpc(cluster: Cluster | undefined, { vpcId }: Args): string | undefined {
  if (!cluster?.vpcId || cluster.vpcId === vpcId || cluster.status === "DELETING") return undefined;
  return `cluster ${cluster.name} is in ${cluster.vpcId}, so its leftovers would never be found`;
}

/** Only a run's first listing is judged, since what an entry matches may be gone by the next. */
function judgeExclusions(
  { inventory, clusterStatus }: Facts,
  orphans: readonly Item[],
  later: readonly Item[],
  goal: Goal,
  { args, done }: GuardIntent,
): ReturnType<typeof checkExclusions> {
  const named = (item: Keepable): Excludable => ({ label: formatItem(item), names: namesOf(item) });
  const existing = [...itemsOf(inventory), ...inventory.volumes].map(named);
  // Changing the arguments of a destroy takes an apply, which would create the cluster again.
  const remedy =
    goal === "absent" ? `Tag that ${KEEP_TAG} to keep it, or delete it yourself, and destroy again.` : undefined;
  const check = (items: readonly Item[]): ReturnType<typeof checkExclusions> =>
    checkExclusions(done ? [] : args.exclude, existing, args.action === "delete" ? items.map(named) : [], remedy);
  const now = check(orphans);
  if (!clusterStatus) return now;
  // While the cluster exists, an entry may name something that was not listed or that a controller has yet to make.
  const warnings = check(later).refusals.map(({ message }) => `Once the cluster is gone this fails: ${message}`);
  return { refusals: now.refusals, warnings };
}

export function outcome(live: Live, intent: GuardIntent): Outcome<Outputs, unknown> {
  if (live.is !== "listed") return { outputs: { orphans: [], deleted: [], kept: [], others: [] } };
  const facts = new Facts(live.inventory, intent.args, live.cluster?.status, intent.done);
  return { outputs: outputsOf(facts, triage(facts), intent) };
}

function outputsOf(facts: Facts, { orphans, kept }: Triage, { done }: GuardIntent): Outputs {
  // A delete whose reply was lost may have taken effect, and then the item is no longer listed. While the cluster
  // exists the listing is partial, so this holds only for interfaces.
  const present = new Set(itemsOf(facts.inventory).map(({ id }) => id));
  const vanished = ({ type, id }: Summary): boolean =>
    !present.has(id) && (!facts.clusterStatus || type === "network-interface");
  const deleted = [...(done?.sent.values() ?? [])].filter((item) => done?.accepted.has(item.id) || vanished(item));
  return {
    orphans: [...deleted, ...orphans.map((item) => summaryOf(item))],
    deleted,
    kept: kept.filter(({ id }) => !done?.accepted.has(id)),
    others: facts.clusterStatus ? [] : otherVpcDependencies(facts),
  };
}

function changeFor(item: Summary, action: Args["action"]): Change {
  if (action === "delete") return { action, subject: formatItem(item), before: summaryOf(item) };
  return { action, subject: `leftover ${formatItem(item)}` };
}

function changesOf({ action, items }: Wave): Change[] {
  if (action === "delete") return items.map((item) => changeFor(item, "delete"));
  if (action === "wait for instances") return [{ action: "wait", subject: "the instances that are shutting down" }];
  return [{ action: "wait", subject: "AWS to release the interfaces of what has been deleted" }];
}

/** Under unchanged inputs a `report` guard reports only what has changed, so that a known leftover is no diff. */
function reportChanges(orphans: readonly Item[], goal: Goal, { args, prior, edited, done }: GuardIntent): Change[] {
  if (done?.reported) return [];
  const known = args.action === "report" && goal === "present" && !edited ? (prior?.outputs.orphans ?? []) : [];
  const [knownIds, ids] = [known, orphans].map((items) => new Set(items.map(({ id }) => id)));
  return [
    ...orphans.filter(({ id }) => !knownIds?.has(id)).map((item) => changeFor(item, args.action)),
    ...known
      .filter(({ id }) => !ids?.has(id))
      .map((item): Change => ({ action: "report", subject: `that ${formatItem(item)} is no longer a leftover` })),
  ];
}

/** The limit is for the whole run, so what earlier waves have deleted counts too. */
function maxDeletesRefusals(orphans: readonly Item[], goal: Goal, { args, done }: GuardIntent): Refusal[] {
  const count = new Set([...(done?.sent.keys() ?? []), ...orphans.map(({ id }) => id)]).size;
  if (args.action !== "delete" || count <= args.maxDeletes) return [];
  const problem = `${count} leftovers are more than maxDeletes (${args.maxDeletes}), so ${done?.sent.size ? "no more are" : "none is"} deleted.`;
  // Raising the limit of a destroy takes an apply, which would create the cluster again, so the advice is the CLI.
  const remedy =
    goal === "present"
      ? "raise the limit."
      : `destroy again after running: ${sweepCommand(args)} --action delete --max-deletes ${count}`;
  return [{ message: `${problem} Check the list, and ${remedy}\n${formatItems(orphans)}` }];
}

/** The CLI command that selects the same leftovers as this guard. */
function sweepCommand({ clusterName, vpcId, exclude }: Args): string {
  const excluded = exclude.length > 0 ? ` --exclude ${shellWord(JSON.stringify(exclude))}` : "";
  return `eks-converge sweep ${clusterName} --vpc-id ${vpcId}${excluded}`;
}

/** Why a sweep with nothing left to do is a failure. */
function whyFailed({ orphans, kept }: Triage, { args, done }: GuardIntent): Refusal[] {
  // A rule that cannot be revoked shows only at the end of the reason why its group is kept.
  const refusals = [...new Set(done?.failures.values())];
  const failed = kept.filter(({ reason }) => refusals.some((refusal) => reason?.endsWith(refusal)));
  if (failed.length > 0) return [{ message: `AWS refused to delete these.\n${formatItems(failed)}` }];
  if (args.action !== "fail" || orphans.length === 0) return [];
  const message = `there are leftovers. Delete them, exclude them, or set action: "delete".\n${formatItems(orphans)}`;
  return [{ message, tripped: true }];
}

function warningsFor(
  { clusterStatus, liveNode }: Facts,
  goal: Goal,
  { args, prior }: GuardIntent,
  forecast: number | undefined,
): string[] {
  const { clusterName, action, maxDeletes } = args;
  if (forecast !== undefined) {
    if (action !== "delete" || forecast <= maxDeletes) return [];
    return [
      `Once cluster ${clusterName} is gone there may be ${forecast} leftovers, which is over maxDeletes (${maxDeletes}).`,
    ];
  }
  // Every apply of a stack finds that its cluster exists, so an apply warns of that only the first time.
  if (clusterStatus && (clusterStatus === "DELETING" || goal === "absent" || !prior)) {
    return [
      `Cluster ${clusterName} is ${clusterStatus}, so only detached interfaces of its former nodes count as leftovers. ` +
        `To find the rest once it is gone, run: ${sweepCommand(args)}`,
    ];
  }
  if (clusterStatus || !liveNode) return [];
  return [
    `EKS has no cluster ${clusterName}, but ${formatItem(liveNode)} is running with its tag, so nothing counts as a leftover. ` +
      "If the cluster of that name is really gone, remove its nodes and sweep again.",
  ];
}

function notesFor({ orphans, kept, others }: Outputs, { action, vpcId }: Args): string[] {
  const lists: [string, Summary[]][] = [
    ['Leftovers, which action "delete" would remove', action === "report" ? orphans : []],
    ["Kept", kept],
    [`These also hold ${vpcId}`, others],
  ];
  return lists.filter(([, items]) => items.length > 0).map(([title, items]) => `${title}:\n${formatItems(items)}`);
}
