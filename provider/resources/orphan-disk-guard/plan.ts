import { KEEP_TAG } from "../../core/keep";
import type { Plan } from "../../core/legacy";
import type { Change, Goal, Refusal } from "../../core/plan";
import type { Outcome } from "../../core/run";
import { policiesToRecord, recordChanges } from "./cluster-volumes";
import { byName, type Disk, formatDisk, formatDisks, formatFailures, summaryOf } from "./disk";
import type { GuardIntent, Live, Memory, SweepResult } from "./live";
import type { ReclaimRecord } from "./reclaim";
import { type Args, type DiskSummary, type Outputs, sweepsOn } from "./schema";
import { type Triage, triage } from "./triage";
import { judge, judgeExclusions } from "./verdict";

export interface GuardPlan extends Plan {
  readonly live: Live;
  /** The cluster is being deleted. Nothing else is planned until it is gone. */
  readonly waitsForCluster?: boolean;
  /** The reclaim policies to write, by volume id. */
  readonly policies?: ReadonlyMap<string, ReclaimRecord["policy"]>;
  readonly sweep?: Triage;
}

export function plan(live: Live, goal: Goal, intent: GuardIntent): GuardPlan {
  const { args, done } = intent;
  const marks = (live.outdated ?? []).map(
    ({ id, diskId }): Change => ({
      action: "record",
      subject: `that snapshot ${id} is outdated`,
      reason: `since disk ${diskId} was wanted after it began`,
    }),
  );
  if (done?.swept) return { live, changes: marks, refusals: marks.length > 0 ? [] : whyFailed(done.swept, live, args) };

  // A cluster's volumes are kept while it exists. A destroy that did not wait would leave them behind for good.
  if (goal === "absent" && live.cluster?.status === "DELETING" && args.action !== "report" && sweepsOn(goal, args)) {
    const subject = `cluster ${live.cluster.name}`;
    return { live, waitsForCluster: true, changes: [{ action: "wait", subject, after: "gone", before: "DELETING" }] };
  }

  const sweep = triage(live.disks ?? [], args, live);
  const policies = live.volumes && policiesToRecord(live.volumes);
  const records = live.volumes && policies ? recordChanges(live.volumes, policies) : [];
  const toDelete = args.action === "delete" ? sweep.candidates : [];
  // Changing the arguments of a destroy takes an apply, which would create the cluster again.
  const remedy =
    goal === "absent" ? `Tag that ${KEEP_TAG} to keep it, or delete it yourself, and destroy again.` : undefined;
  const exclusions = live.disks && judgeExclusions(args, live.unselected ?? live.disks, toDelete, remedy);
  return {
    live,
    policies,
    sweep,
    changes: [...records, ...marks, ...sweepChanges(sweep, goal, intent)],
    refusals: [
      ...(goal === "present" ? regionRefusals(live, args) : []),
      ...(exclusions?.refusals ?? []),
      ...maxDeletesRefusals(sweep, args),
    ],
    warnings: [...(exclusions?.warnings ?? []), ...(goal === "absent" ? destroyWarnings(live, args, policies) : [])],
    notes: sweep.kept.length > 0 ? [`Kept:\n${formatDisks(sweep.kept)}`] : goal === "absent" ? noTraceNotes(live) : [],
  };
}

/** In the wrong region a guard would miss its own disks, and could delete others that have the same names. */
function regionRefusals({ region }: Live, args: Args): Refusal[] {
  if (!region) return [];
  const { present, pinned = present } = region;
  if (pinned !== present && args.region === undefined) {
    return [{ message: `it was created in ${pinned}, but the region is now ${present}. Set "region" to either.` }];
  }
  if (!args.zones || args.zones.some((zone) => zone !== present && zone.startsWith(present))) return [];
  return [{ argument: "zones", message: `has no zone of ${present}, which is the region that is searched` }];
}

/** A guard is created before its cluster, so it cannot tell a wrong region from a cluster that left nothing. */
function noTraceNotes({ cluster, disks, region }: Live): string[] {
  if (!cluster || cluster.latest || disks?.length !== 0) return [];
  return [`Neither cluster ${cluster.name} nor a volume of it was found in ${region?.present}.`];
}

/** If no sweep ran, there was nothing to do, so the outputs come from the listing alone. */
export function outcome(live: Live, { args, done }: GuardIntent): Outcome<Outputs, Memory> {
  const { candidates, kept } = triage(live.disks ?? [], args, live);
  const unswept = { orphans: candidates.map(summaryOf).sort(byName), deleted: [], kept: kept.toSorted(byName) };
  return { outputs: done?.swept?.outputs ?? unswept, memory: { seen: live.cluster?.latest, sweptAt: live.now } };
}

function sweepChanges({ candidates, delays, deleting, kept }: Triage, goal: Goal, intent: GuardIntent): Change[] {
  const { action, snapshot, requireFree } = intent.args;
  const deletion = (disk: Disk): Change => {
    const delay = delays.get(disk.id);
    const terms = [snapshot && "with a snapshot first", delay && `after a wait: ${delay}`].filter(Boolean);
    return {
      action: "delete",
      subject: formatDisk(disk),
      before: summaryOf(disk),
      reason: terms.join(", ") || undefined,
    };
  };
  const ofCandidates: Record<Args["action"], () => Change[]> = {
    delete: () => candidates.map(deletion),
    fail: () => candidates.map((disk) => ({ action: "fail", subject: `orphan ${formatDisk(disk)}` })),
    report: () => reportChanges(candidates, goal, intent),
  };
  const waitedFor = action === "delete" || requireFree ? deleting : [];
  const notFree = requireFree ? [...kept, ...(action === "report" ? candidates : [])] : [];
  return [
    ...ofCandidates[action](),
    ...waitedFor.map((disk): Change => ({ action: "wait", subject: formatDisk(disk), after: "gone" })),
    ...notFree.map((disk): Change => ({ action: "fail", subject: `${formatDisk(disk)} is not free` })),
  ];
}

/** Under unchanged inputs only what has changed is reported, so that a known orphan is no diff. */
function reportChanges(orphans: readonly Disk[], goal: Goal, { prior, edited }: GuardIntent): Change[] {
  const reported = goal === "absent" ? [] : (prior?.outputs.orphans ?? []);
  const without = (some: readonly DiskSummary[], others: readonly DiskSummary[]): DiskSummary[] => {
    const ids = new Set(others.map(({ id }) => id));
    return some.filter(({ id }) => !ids.has(id));
  };
  return [
    ...without(orphans, edited ? [] : reported).map((disk) => `orphan ${formatDisk(disk)}`),
    ...without(reported, orphans).map((disk) => `that ${formatDisk(disk)} is no longer an orphan`),
  ].map((subject) => ({ action: "report", subject }));
}

function maxDeletesRefusals({ candidates }: Triage, { action, maxDeletes }: Args): Refusal[] {
  if (action !== "delete" || candidates.length <= maxDeletes) return [];
  const problem = `${candidates.length} orphans are more than maxDeletes (${maxDeletes}), so none is deleted.`;
  return [{ message: `${problem} Narrow the selector, or raise the limit.\n${formatDisks(candidates)}` }];
}

function destroyWarnings({ cluster, disks = [] }: Live, args: Args, policies: GuardPlan["policies"]): string[] {
  if (cluster?.status === undefined) return [];
  if (args.action === "report") {
    return ['A "report" guard never writes, so no reclaim policy is recorded for the guard that sweeps.'];
  }
  // A host may plan the whole destroy while the cluster still exists. The planned records name only the disks that have
  // a policy, so this warning names those that have none.
  const unmarked = disks.filter(({ id }) => (policies?.get(id) ?? "Unknown") === "Unknown");
  const later = { now: Infinity, cluster: { ...cluster, status: undefined } };
  const deleted = unmarked.filter((disk) => judge({ ...disk, state: "unattached" }, args, later).is === "orphan");
  if (args.action !== "delete" || deleted.length === 0) return [];
  return [
    `If cluster ${cluster.name} is gone by the time of this destroy, includeUnmarked deletes:\n${formatDisks(deleted)}`,
  ];
}

/** Why a sweep that has ended is a failure: disks that it could not delete, or what `fail` or `requireFree` forbids. */
function whyFailed({ outputs, failures, attempted }: SweepResult, live: Live, args: Args): Refusal[] {
  const { orphans } = outputs;
  if (failures.length > 0) return [{ message: formatFailures(failures, attempted) }];
  if (args.action === "fail" && orphans.length > 0) {
    const message = `there are orphans. Delete them, exclude them, or set action: "delete".\n${formatDisks(orphans)}`;
    return [{ message, tripped: true }];
  }
  const undeleted = args.action === "delete" ? [] : orphans.map((disk) => ({ ...disk, reason: "an orphan" }));
  const left = args.requireFree ? [...undeleted, ...remainingMatches(outputs, live, args)] : [];
  return left.length > 0
    ? [{ message: `requireFree, but matches are left.\n${formatDisks(left)}`, tripped: true }]
    : [];
}

function remainingMatches({ orphans, kept }: Outputs, live: Live, args: Args): DiskSummary[] {
  if (!live.disks) return kept;
  // The orphans are handled by the caller, and a listing may still show one that has been deleted.
  const settled = new Set(orphans.map(({ id }) => id));
  const reasons = new Map(kept.map(({ id, reason }) => [id, reason]));
  return live.disks
    .filter(({ id }) => !settled.has(id))
    .map((disk) => {
      const verdict = judge(disk, args, live);
      const reason = verdict.is === "kept" ? verdict.reason : reasons.get(disk.id);
      return { ...summaryOf(disk), reason: reason ?? "it appeared during the sweep" };
    });
}
