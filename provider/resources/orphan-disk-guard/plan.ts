import { formatDuration, parseDuration } from "../../core/duration";
import { TrippedError, UserError } from "../../core/errors";
import type { Intent, Plan } from "../../core/legacy";
import { type Disk, inWords, summaryOf } from "./disk";
import type { ReclaimRecord } from "./reclaim";
import type { Args, DiskSummary, Outputs } from "./schema";
import { type Facts, judge } from "./verdict";

export interface Live extends Facts {
  /** The matches, as first listed. No other disk becomes a candidate later. */
  readonly disks: readonly Disk[];
}

export interface Memory {
  /** The cluster's incarnation when it was last seen. */
  readonly seen?: Pick<ReclaimRecord, "incarnation" | "at"> | undefined;
  /** When the last sweep ended. No snapshot from before then is a killed run's. */
  readonly sweptAt?: number | undefined;
}

export interface Sweep extends Plan {
  /** Orphans, and for `delete` those that soon will be. */
  readonly candidates: readonly Disk[];
  /** On their way out already. Their names are not free yet. */
  readonly going: readonly Disk[];
  readonly kept: readonly DiskSummary[];
}

export function plan(live: Live, { args, prior }: Intent<Args, Outputs, Memory>): Sweep {
  const candidates: Disk[] = [];
  const going: Disk[] = [];
  const kept: DiskSummary[] = [];
  const delays = new Map<Disk, string>();
  const patience = parseDuration(args.stallTimeout);
  for (const disk of live.disks) {
    const verdict = judge(disk, args, live);
    if (verdict.is === "orphan") candidates.push(disk);
    else if (verdict.is === "being deleted") going.push(disk);
    else if (verdict.is === "kept" || args.action !== "delete")
      kept.push({ ...summaryOf(disk), reason: verdict.reason });
    else if ((verdict.at ?? live.now) - live.now > patience) {
      kept.push({ ...summaryOf(disk), reason: tooLong(verdict.reason, patience) });
    } else {
      candidates.push(disk);
      delays.set(disk, `, after a wait: ${verdict.reason}`);
    }
  }
  if (args.action === "delete" && candidates.length > args.maxDeletes) {
    throw new UserError(
      `${candidates.length} orphans are more than maxDeletes (${args.maxDeletes}), so none is deleted. ` +
        `Narrow the selector, or raise the limit.\n${listed(candidates)}`,
    );
  }

  const snapshot = args.snapshot ? ", with a snapshot first" : "";
  const actions = {
    delete: () => candidates.map((disk) => `delete ${inWords(disk)}${snapshot}${delays.get(disk) ?? ""}`),
    fail: () => candidates.map((disk) => `fail: orphan ${inWords(disk)}`),
    report: () => reportChanges(prior?.outputs.orphans ?? [], candidates),
  };
  const notFree = [...kept, ...(args.action === "report" ? candidates : [])];
  const changes = [
    ...actions[args.action](),
    ...(args.action === "delete" || args.requireFree ? going.map((disk) => `wait until ${inWords(disk)} is gone`) : []),
    ...(args.requireFree ? notFree.map((disk) => `fail: ${inWords(disk)} is not free`) : []),
  ];
  return { changes, candidates, going, kept };
}

export function tooLong(reason: string, patienceMs: number): string {
  return `${reason}, and waiting would take longer than stallTimeout (${formatDuration(patienceMs)})`;
}

/** Throws if what a sweep left behind is what `action: "fail"` or `requireFree` forbids. */
export function checkOutcome({ orphans, kept }: Outputs, args: Args): void {
  if (args.action === "fail" && orphans.length > 0) {
    throw new TrippedError(
      `there are orphans. Delete them, exclude them, or set action: "delete".\n${listed(orphans)}`,
    );
  }
  const left = [
    ...(args.action === "delete" ? [] : orphans.map((disk) => ({ ...disk, reason: "an orphan" }))),
    ...kept,
  ];
  if (args.requireFree && left.length > 0)
    throw new TrippedError(`requireFree, but matches are left.\n${listed(left)}`);
}

const MOST_LISTED = 50;

export function listed(disks: readonly DiskSummary[], most = MOST_LISTED): string {
  const lines = disks.slice(0, most).map((disk) => {
    const detail = disk.reason ?? (disk.snapshotId && `snapshot ${disk.snapshotId}`);
    return `  ${inWords(disk)}${detail ? `: ${detail}` : ""}`;
  });
  return [...lines, ...(disks.length > most ? [`  and ${disks.length - most} more`] : [])].join("\n");
}

function reportChanges(before: readonly DiskSummary[], now: readonly DiskSummary[]): string[] {
  const only = (some: readonly DiskSummary[], others: readonly DiskSummary[]): DiskSummary[] => {
    const ids = new Set(others.map(({ id }) => id));
    return some.filter(({ id }) => !ids.has(id));
  };
  return [
    ...only(now, before).map((disk) => `report orphan ${inWords(disk)}`),
    ...only(before, now).map((disk) => `no longer an orphan: ${inWords(disk)}`),
  ];
}
