import { formatDuration, parseDuration } from "../../core/duration";
import { findKeepTag, isExcluded, matchesName } from "../../core/keep";
import type { Findings, Goal } from "../../core/plan";
import { argument, quotedArgument } from "../../core/wording";
import { type Disk, policy, type Selector } from "./disk";
import { type ClusterFacts, mentionsCluster, whyKubernetesKeeps } from "./reclaim";
import type { Args } from "./schema";

export type Verdict =
  | { readonly is: "orphan" }
  /** It will become an orphan unless something changes. `at` is when, if that is known. */
  | { readonly is: "not yet"; readonly reason: string; readonly at?: number }
  | { readonly is: "being deleted" }
  | { readonly is: "kept"; readonly reason: string };

export interface Facts {
  readonly now: number;
  readonly cluster: ClusterFacts | undefined;
}

/** Whether a disk is an orphan. It is pure, and it alone decides, for both clouds and at every check. */
export function judge(disk: Disk, args: Args, { now, cluster }: Facts): Verdict {
  const reason = whyProtected(disk, args) ?? whyKubernetesKeeps(disk, cluster, args.includeUnmarked, now);
  if (reason) return { is: "kept", reason };
  if (disk.state === "deleting") return { is: "being deleted" };
  if (disk.state !== "unattached") return { is: "not yet", reason: `it is still ${disk.state}` };

  const minAge = parseDuration(args.minAge);
  const changedAt = Math.max(disk.createdAt, disk.detachedAt ?? -Infinity);
  if (Number.isNaN(changedAt)) return { is: "kept", reason: "its age is unknown" };
  if (now >= changedAt + minAge) return { is: "orphan" };
  const event = changedAt === disk.createdAt ? "created" : "detached";
  return { is: "not yet", reason: `it was ${event} less than ${formatDuration(minAge)} ago`, at: changedAt + minAge };
}

const namesOf = ({ id, name }: Disk): string[] => [id, name];

/** The entries of `exclude`. Other tools give a disk as a path, a URL or an ARN, of which only the end counts. */
function exclusionsOf({ exclude }: Args): string[] {
  return exclude.map((entry) => entry.replace(/^.*(?:\/disks|:volume)\/(?=[^/]+$)/i, ""));
}

export function exclusionProblems(
  args: Args,
  goal: Goal,
  existing: readonly Disk[],
  orphans: readonly Disk[],
): Findings {
  return policy.checkExclusions({ ...args, exclude: exclusionsOf(args) }, goal, namesOf, existing, orphans);
}

export function matches(disk: Disk, { zones, names, tags = {}, clusterName }: Selector): boolean {
  return (
    (!zones || [disk.zone, ...(disk.replicaZones ?? [])].some((zone) => zones.includes(zone))) &&
    (!names || names.some((pattern) => matchesName(pattern, disk.name))) &&
    Object.entries(tags).every(([key, value]) => Object.hasOwn(disk.tags, key) && disk.tags[key] === value) &&
    (clusterName === undefined || mentionsCluster(disk, clusterName))
  );
}

function whyProtected(disk: Disk, args: Args): string | undefined {
  if (!matches(disk, args)) return "it no longer matches";
  if (disk.state === "attached") return `it is attached to ${disk.attachedTo.join(", ") || "a machine"}`;
  if (isExcluded(exclusionsOf(args), namesOf(disk))) return `it is in ${quotedArgument("exclude")}`;
  const keepTag = findKeepTag(disk.tags);
  if (keepTag) return `it is tagged ${keepTag}`;
  if (disk.manager) return `it is managed by ${disk.manager}`;
  return disk.state === "unusable" ? "the cloud reports it as unusable" : undefined;
}

export function exceedsStallTimeout(reason: string, stallTimeoutMs: number): string {
  return `${reason}, and waiting would take longer than ${argument("stallTimeout")} (${formatDuration(stallTimeoutMs)})`;
}
