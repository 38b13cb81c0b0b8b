import { HOUR, parseDuration } from "../../core/duration";
import type { Findings } from "../../core/plan";
import { addonPath, extendPathFor, isAtIntermediateVersion, mustRepeat, type Path } from "./addon-path";
import { checksAddons, isKubeProxyTooOld, overridesInsights } from "./insights";
import { type Addon, type Inventory, type NodeGroup, runningUpgradeVersion, type VersionChange } from "./inventory";
import { isEmptied } from "./other-nodes";
import {
  isSelected,
  laggingNodes,
  missingNames,
  pinsOf,
  upgradedGroups,
  upgradeProblems,
  upgradeWarnings,
} from "./preflight";
import { releasePinOf, releasePinRefusals, releasePinWarnings } from "./release-pins";
import type { Args } from "./schema";
import { type Move, startOf, type UpgradeIntent } from "./step";
import { compareVersions, minorOf, versionOf } from "./versions";

/** Without other evidence, an upgrade of the control plane that is this recent is assumed to have been interrupted. */
const INTERRUPTED_WITHIN = 24 * HOUR;

/** Its refusals are every reason why one of the moves could not be made, apart from insights. */
export interface Route extends Findings {
  readonly moves: readonly Move[];
}

/** The moves of the control plane, a node group or an add-on: one list for each Kubernetes minor version on the way. */
type MovesByMinor = readonly (readonly Move[])[];

/** The moves that remain, from the live state. */
export function planRoute(live: Inventory, intent: UpgradeIntent): Route {
  const { args } = intent;
  const wrongTarget = problemWithTarget(live, args);
  if (wrongTarget) return { moves: [], refusals: [{ argument: "version", message: wrongTarget }], warnings: [] };
  // Node groups and add-ons first catch up with the control plane's version, unless it is being upgraded already.
  const first = Math.min(minorOf(runningUpgradeVersion(live) ?? live.cluster.version), minorOf(args.version));
  const minors = Array.from({ length: minorOf(args.version) - first + 1 }, (_, at) => first + at);
  const addons = live.addons
    .filter(({ name }) => isSelected(args.addons, name))
    .map((addon) => addonMoves(addon, live, intent, minors));
  const groups = upgradedGroups(live, args).flatMap((name) => live.nodeGroups.filter((group) => group.name === name));
  const lists = [
    controlPlaneMoves(live, args, minors),
    ...groups.map((group) => nodeGroupMoves(group, args, minors)),
    otherNodesMoves(live, args, minors),
    ...addons.map(({ byMinor }) => byMinor),
    soakMoves(live, intent, minors),
  ];
  const all = minors.flatMap((_, at) => lists.flatMap((byMinor) => byMinor[at] ?? []));
  const moves = onlyWaitsForUnrelatedUpdates(all, intent) ? [] : all;
  // A name that was there when the run began has been deleted since, which must not stop the upgrade half-way.
  const missing = missingNames(live, args);
  const hasStarted = startOf(intent)?.version !== undefined;
  const problems = [
    ...(hasStarted ? [] : missing),
    ...upgradeProblems(live, args, first, moves),
    ...addons.flatMap(({ problem }) => problem ?? []),
  ];
  return {
    moves,
    refusals: [...releasePinRefusals(live, args, moves), ...problems.map((message) => ({ message }))],
    warnings: [
      ...upgradeWarnings(live, args, moves),
      ...releasePinWarnings(live, args, moves),
      ...(hasStarted ? missing.map((each) => `Now ${each}`) : []),
    ],
  };
}

function problemWithTarget({ cluster, targetIsOffered }: Inventory, { version }: Args): string | undefined {
  if (compareVersions(version, cluster.version) < 0) {
    return `${version} is below cluster ${cluster.name}'s version, and EKS would roll it back. Set it to "${cluster.version}" or later.`;
  }
  return targetIsOffered
    ? undefined
    : `EKS does not offer Kubernetes ${version}. See \`aws eks describe-cluster-versions\`.`;
}

/**
 * Once an upgrade is over, node groups and add-ons are updated for other reasons too, so such an update is not a diff.
 */
function onlyWaitsForUnrelatedUpdates(
  moves: readonly Move[],
  { args, prior, edited, finished }: UpgradeIntent,
): boolean {
  const over = finished.length === 0 && !edited && prior?.outputs.version === args.version;
  return over && moves.every((move) => (move.kind === "node group" || move.kind === "add-on") && move.onlyWait);
}

function controlPlaneMoves(live: Inventory, args: Args, minors: readonly number[]): MovesByMinor {
  const force = overridesInsights(live, args);
  return minors.map((minor): Move[] => {
    const move = { kind: "control plane", name: "", to: versionOf(minor), force } as const;
    if (minor > minorOf(live.cluster.version)) return [{ ...move, from: versionOf(minor - 1) }];
    // EKS may show the new version before the update has ended.
    return runningUpgradeVersion(live) ? [{ ...move, from: move.to, onlyWait: true }] : [];
  });
}

function nodeGroupMoves(group: NodeGroup, args: Args, minors: readonly number[]): MovesByMinor {
  const { name, version, status } = group;
  return minors.map((minor, at): Move[] => {
    const move = { kind: "node group", name, to: versionOf(minor), force: args.forceEviction } as const;
    const pin = move.to === args.version ? releasePinOf(group, args) : undefined;
    const release = pin ? { from: group.release, to: pin } : undefined;
    if (minorOf(version) < minor) return [{ ...move, from: at === 0 ? version : versionOf(minor - 1), release }];
    const lagsPin = pin && version === move.to && compareVersions(group.release ?? pin, pin) < 0;
    if (lagsPin) return [{ ...move, from: version, release }];
    return at === 0 && status === "UPDATING" ? [{ ...move, from: version, onlyWait: true }] : [];
  });
}

function otherNodesMoves(live: Inventory, args: Args, minors: readonly number[]): MovesByMinor {
  if (args.otherNodes === "warn") return [];
  const evict = args.otherNodes === "evict";
  return minors.map((minor): Move[] =>
    laggingNodes(live, args, minor).some((node) => !(evict && isEmptied(node)))
      ? [{ kind: "other nodes", to: versionOf(minor), upgradedGroups: upgradedGroups(live, args), evict }]
      : [],
  );
}

/**
 * A soak that was cut short proves nothing, so a run that resumes before a step of the control plane starts it again.
 */
function soakMoves(live: Inventory, intent: UpgradeIntent, minors: readonly number[]): MovesByMinor {
  const { soak: duration = "0s" } = intent.args;
  if (parseDuration(duration) === 0) return [];
  return minors.slice(0, -1).map((minor): Move[] => {
    const version = versionOf(minor);
    const hasSoaked = intent.finished.some(({ operation }) => operation.kind === "soak" && operation.to === version);
    const due = version !== live.cluster.version || (isMidUpgrade(live, intent) && !hasSoaked);
    return due ? [{ kind: "soak", duration, to: version }] : [];
  });
}

function addonMoves(
  addon: Addon,
  live: Inventory,
  intent: UpgradeIntent,
  minors: readonly number[],
): { readonly byMinor: MovesByMinor; readonly problem?: string } {
  const part = { kind: "add-on", name: addon.name } as const;
  const byMinor: Move[][] = [];
  let from = addon.version;
  for (const minor of minors) {
    const path = pathAt(minor, addon, from, live, intent);
    if ("problem" in path) return { byMinor: [], problem: path.problem };
    // An add-on may show its new version while its update runs, and even after that has failed.
    const isFirst = byMinor.length === 0;
    const repeats = isFirst && mustRepeat(addon, versionOf(minor), path.versions[0]);
    const versions = [from, ...(repeats ? [from] : []), ...path.versions];
    const moves: Move[] = versions.slice(1).map((to, hop) => ({ ...part, from: versions[hop] ?? from, to }));
    const waits = isFirst && addon.status === "UPDATING" && moves.length === 0;
    byMinor.push(waits ? [{ ...part, from, to: from, onlyWait: true }] : moves);
    from = versions.at(-1) ?? from;
  }
  return { byMinor };
}

/** The versions that an add-on moves through while the control plane is at `minor`. */
function pathAt(minor: number, addon: Addon, from: string, live: Inventory, intent: UpgradeIntent): Path {
  const { args } = intent;
  const isLast = minor === minorOf(args.version);
  const mustCatchUp =
    mustFollowControlPlane(addon, live, intent) || (addon.name === "kube-proxy" && isKubeProxyTooOld(live, args));
  const goal = {
    kubernetes: versionOf(minor),
    followDefault: minor > minorOf(live.cluster.version) || mustCatchUp,
    pin: pinsOf(args).get(addon.name),
    isLast,
  };
  const path = addonPath(addon, from, goal);
  if ("problem" in path || isLast || !checksAddons(live, args)) return path;
  return extendPathFor(versionOf(minor + 1), addon, from, path, goal);
}

/** Whether the stored state or the start of this run shows that the control plane has moved, and the rest not yet. */
function isKnownToHaveMoved({ cluster }: Inventory, intent: UpgradeIntent): boolean {
  if (intent.prior?.memory?.unfinishedAt === cluster.version) return true;
  return [intent.prior?.outputs.version, startOf(intent)?.version].some(
    (known) => known && compareVersions(known, cluster.version) < 0,
  );
}

/** The recent update that brought the control plane to its version. */
function recentUpgradeOf(live: Inventory, intent: UpgradeIntent): VersionChange | undefined {
  // The age is counted from the start of the run, so that slow node groups cannot change the answer halfway.
  const since = (startOf(intent)?.at ?? live.now) - INTERRUPTED_WITHIN;
  return live.history.findLast(
    ({ type, version, status, createdAt }) =>
      type === "VersionUpdate" &&
      version === live.cluster.version &&
      ["InProgress", "Successful"].includes(status) &&
      createdAt > since,
  );
}

/** Whether the control plane came to its version in an upgrade that has not finished. */
export function isMidUpgrade(live: Inventory, intent: UpgradeIntent): boolean {
  return isKnownToHaveMoved(live, intent) || recentUpgradeOf(live, intent) !== undefined;
}

/**
 * Whether the add-on has yet to follow the control plane to its present version, and so moves to EKS's default.
 * Otherwise that upgrade is over, and a default that AWS has named since is no reason to move.
 */
function mustFollowControlPlane(addon: Addon, live: Inventory, intent: UpgradeIntent): boolean {
  if (isKnownToHaveMoved(live, intent)) return true;
  const upgrade = recentUpgradeOf(live, intent);
  if (!upgrade) return false;
  const followed = addon.modifiedAt > upgrade.createdAt && !["UPDATING", "UPDATE_FAILED"].includes(addon.status);
  return !followed || isAtIntermediateVersion(addon, live.cluster.version);
}
