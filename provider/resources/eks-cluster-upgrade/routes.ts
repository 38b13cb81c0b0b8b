import { parseDuration } from "../../core/duration";
import type { Refusal } from "../../core/plan";
import { addonPath, extendPathFor, mustRepeat, type Path } from "./addon-path";
import { checksAddons, insightRefusals, isKubeProxyTooOld } from "./insights";
import { isMidUpgrade, mustFollowControlPlane } from "./left-behind";
import type { Addon, Inventory, NodeGroup, UpgradeIntent } from "./live";
import { isSelected, laggingOtherNodes, missingNames, pinsOf, upgradeProblems, upgradeWarnings } from "./preflight";
import type { Args } from "./schema";
import type { Step } from "./step";
import { compareVersions, minorOf, versionOf } from "./versions";

export interface Steps {
  readonly steps: readonly Step[];
  /** Every reason why one of the steps could not be taken. */
  readonly refusals: readonly Refusal[];
  readonly warnings: readonly string[];
}

/**
 * The steps of the control plane, a node group or an add-on, as one list for each Kubernetes minor version on the way.
 */
type StepsByMinor = readonly (readonly Step[])[];

/** The steps that remain, from the live state. */
export function planSteps(live: Inventory, intent: UpgradeIntent): Steps {
  const { args, done } = intent;
  const wrongTarget = problemWithTarget(live, args);
  if (wrongTarget) return { steps: [], refusals: [{ argument: "version", message: wrongTarget }], warnings: [] };
  const first = firstMinor(live, args);
  const minors = Array.from({ length: minorOf(args.version) - first + 1 }, (_, at) => first + at);
  const addons = live.addons
    .filter(({ name }) => isSelected(args.addons, name))
    .map((addon) => addonSteps(addon, live, intent, minors));
  const lists = [
    controlPlaneSteps(live, minors),
    ...groupsInOrder(live, args).map((group) => nodeGroupSteps(group, minors)),
    otherNodesSteps(live, args, minors),
    ...addons.map(({ byMinor }) => byMinor),
    soakSteps(live, intent, minors),
  ];
  const all = minors.flatMap((_, at) => lists.flatMap((byMinor) => byMinor[at] ?? []));
  const steps = onlyWaitsForUnrelatedUpdates(all, intent) ? [] : all;
  // A name that was there when the run began has been deleted since, which must not stop the upgrade half-way.
  const missing = missingNames(live, args);
  const hasStarted = done !== undefined && done.began.version !== undefined;
  const problems = [
    ...(hasStarted ? [] : missing),
    ...upgradeProblems(live, args, first, steps),
    ...addons.flatMap(({ problem }) => problem ?? []),
  ];
  const fresh = done !== undefined && done.refreshedAfter === done.taken.length;
  return {
    steps,
    refusals: [...problems.map((message) => ({ message })), ...insightRefusals(live, args, first, steps, fresh)],
    warnings: [...upgradeWarnings(live, args, steps), ...(hasStarted ? missing.map((each) => `Now ${each}`) : [])],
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

function groupsInOrder({ nodeGroups }: Inventory, args: Args): readonly NodeGroup[] {
  if (args.nodeGroups === "all") return nodeGroups;
  const byName = new Map(nodeGroups.map((group) => [group.name, group]));
  return [...new Set(args.nodeGroups)].flatMap((name) => byName.get(name) ?? []);
}

/** The version that a running update is taking the control plane to. */
export function runningUpgradeVersion({ history }: Inventory): string | undefined {
  return history.find(({ status, type }) => status === "InProgress" && type === "VersionUpdate")?.version;
}

/** Node groups and add-ons first catch up with the control plane's version, unless it is being upgraded already. */
function firstMinor(live: Inventory, args: Args): number {
  const current = minorOf(live.cluster.version);
  return current < minorOf(args.version) && runningUpgradeVersion(live) === versionOf(current + 1)
    ? current + 1
    : current;
}

/**
 * Once an upgrade is over, node groups and add-ons are updated for other reasons too, so such an update is not a diff.
 */
function onlyWaitsForUnrelatedUpdates(steps: readonly Step[], { args, prior, edited, done }: UpgradeIntent): boolean {
  const over = !done && !edited && prior?.outputs.version === args.version;
  return over && steps.every(({ part, onlyWait }) => onlyWait && (part === "node group" || part === "add-on"));
}

function controlPlaneSteps(live: Inventory, minors: readonly number[]): StepsByMinor {
  return minors.map((minor): Step[] => {
    const step = { part: "control plane", name: "", to: versionOf(minor) } as const;
    if (minor > minorOf(live.cluster.version)) return [{ ...step, from: versionOf(minor - 1) }];
    // EKS may show the new version before the update has ended.
    return runningUpgradeVersion(live) ? [{ ...step, from: step.to, onlyWait: true }] : [];
  });
}

function nodeGroupSteps({ name, version, status }: NodeGroup, minors: readonly number[]): StepsByMinor {
  return minors.map((minor, at): Step[] => {
    const step = { part: "node group", name, to: versionOf(minor) } as const;
    if (minorOf(version) < minor) return [{ ...step, from: at === 0 ? version : versionOf(minor - 1) }];
    return at === 0 && status === "UPDATING" ? [{ ...step, from: version, onlyWait: true }] : [];
  });
}

function otherNodesSteps(live: Inventory, args: Args, minors: readonly number[]): StepsByMinor {
  return minors.map((minor): Step[] =>
    args.otherNodes === "wait" && laggingOtherNodes(live, args, minor).length > 0
      ? [{ part: "other nodes", name: "", from: "", to: versionOf(minor), onlyWait: true }]
      : [],
  );
}

/**
 * A soak that was cut short proves nothing, so a run that resumes before a step of the control plane starts it again.
 */
function soakSteps(live: Inventory, intent: UpgradeIntent, minors: readonly number[]): StepsByMinor {
  const { args, done } = intent;
  if (args.soak === undefined || parseDuration(args.soak) === 0) return [];
  const name = args.soak;
  return minors.slice(0, -1).map((minor): Step[] => {
    const version = versionOf(minor);
    const due = version !== live.cluster.version || (isMidUpgrade(live, intent) && done?.soakedAt !== version);
    return due ? [{ part: "soak", name, from: version, to: version, onlyWait: true }] : [];
  });
}

function addonSteps(
  addon: Addon,
  live: Inventory,
  intent: UpgradeIntent,
  minors: readonly number[],
): { readonly byMinor: StepsByMinor; readonly problem?: string } {
  const part = { part: "add-on", name: addon.name } as const;
  const byMinor: Step[][] = [];
  let from = addon.version;
  for (const minor of minors) {
    const path = pathAt(minor, addon, from, live, intent);
    if ("problem" in path) return { byMinor: [], problem: path.problem };
    // An add-on may show its new version while its update runs, and even after that has failed.
    const isFirst = byMinor.length === 0;
    const repeats = isFirst && mustRepeat(addon, versionOf(minor), path.versions[0]);
    const versions = [from, ...(repeats ? [from] : []), ...path.versions];
    const steps: Step[] = versions.slice(1).map((to, hop) => ({ ...part, from: versions[hop] ?? from, to }));
    const waits = isFirst && addon.status === "UPDATING" && steps.length === 0;
    byMinor.push(waits ? [{ ...part, from, to: from, onlyWait: true }] : steps);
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
