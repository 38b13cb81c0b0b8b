import { ArgumentError, UserError } from "../../core/errors";
import type { Plan } from "../../core/legacy";
import { addonPath, mustRepeat } from "./addon-path";
import { isLeftBehind, type UpgradeIntent } from "./left-behind";
import type { Addon, Inventory, Live, NodeGroup } from "./live";
import { adviceOnUpgrade, isSelected, laggingOthers, obstaclesToUpgrade, pinsOf } from "./preflight";
import type { Args } from "./schema";
import { inWords, type Step } from "./step";
import { compareVersions, minorOf, versionOf } from "./versions";

export interface Upgrade extends Plan {
  readonly steps: readonly Step[];
}

/** One part's steps at each of the Kubernetes versions on the way. */
type Route = readonly (readonly Step[])[];

/** The steps that remain, from the live state. Throws if any of them could not be taken. */
export function plan(live: Live, intent: UpgradeIntent): Upgrade {
  const { args } = intent;
  if (!("updates" in live)) {
    return { steps: [], changes: [`wait for ${args.clusterName} (now: ${live.cluster?.status ?? "not found"})`] };
  }
  checkTarget(live, args);
  const first = firstMinor(live, args);
  const minors = Array.from({ length: minorOf(args.version) - first + 1 }, (_, at) => first + at);
  const problems = obstaclesToUpgrade(live, args, first);
  const groups = live.nodeGroups.filter(({ name }) => isSelected(args.nodeGroups, name));
  const addons = live.addons.filter(({ name }) => isSelected(args.addons, name));
  const routes = [
    controlPlaneRoute(live, minors),
    ...groups.map((group) => nodeGroupRoute(group, minors)),
    otherNodesRoute(live, args, minors),
    ...addons.map((addon) => orProblem(problems, () => addonRoute(addon, live, intent, minors))),
  ];
  if (problems.length > 0) {
    throw new UserError(
      `the upgrade to ${args.version} is refused:\n${problems.map((each) => `  - ${each}`).join("\n")}`,
    );
  }
  const all = minors.flatMap((_, at) => routes.flatMap((route) => route[at] ?? []));
  const steps = isOthersBusiness(all, intent) ? [] : all;
  return { steps, changes: steps.map(inWords), warnings: adviceOnUpgrade(live, args) };
}

function checkTarget({ cluster, targetIsOffered }: Inventory, { version }: Args): void {
  const refuse = (message: string): never => {
    throw new ArgumentError([{ path: "version", message }]);
  };
  if (compareVersions(version, cluster.version) < 0) {
    refuse(
      `${version} is below cluster ${cluster.name}'s version, and EKS would roll it back. Set it to "${cluster.version}" or later.`,
    );
  }
  if (!targetIsOffered) refuse(`EKS does not offer Kubernetes ${version}. See \`aws eks describe-cluster-versions\`.`);
}

/** The version that a running update is taking the control plane to. */
export function movingTo({ updates }: Inventory): string | undefined {
  return updates.find(({ status, version }) => status === "InProgress" && version)?.version;
}

/** Parts catch up with the control plane before it moves on, unless it is on its way already. */
function firstMinor(live: Inventory, args: Args): number {
  const current = minorOf(live.cluster.version);
  return current < minorOf(args.version) && movingTo(live) === versionOf(current + 1) ? current + 1 : current;
}

/** Once an upgrade is over, node groups and add-ons are updated for other reasons too, and that is no diff. */
function isOthersBusiness(steps: readonly Step[], { args, prior, began }: UpgradeIntent): boolean {
  const over = !began && prior?.outputs.version === args.version;
  return over && steps.every(({ part, onlyWait }) => onlyWait && (part === "node group" || part === "add-on"));
}

function controlPlaneRoute(live: Inventory, minors: readonly number[]): Route {
  return minors.map((minor): Step[] => {
    const step = { part: "control plane", name: "", to: versionOf(minor) } as const;
    if (minor > minorOf(live.cluster.version)) return [{ ...step, from: versionOf(minor - 1) }];
    // EKS may show the new version before the update has ended.
    return movingTo(live) ? [{ ...step, from: step.to, onlyWait: true }] : [];
  });
}

function nodeGroupRoute({ name, version, status }: NodeGroup, minors: readonly number[]): Route {
  return minors.map((minor, at): Step[] => {
    const step = { part: "node group", name, to: versionOf(minor) } as const;
    if (minorOf(version) < minor) return [{ ...step, from: at === 0 ? version : versionOf(minor - 1) }];
    return at === 0 && status === "UPDATING" ? [{ ...step, from: version, onlyWait: true }] : [];
  });
}

function otherNodesRoute(live: Inventory, args: Args, minors: readonly number[]): Route {
  return minors.map((minor): Step[] =>
    args.otherNodes === "wait" && laggingOthers(live, args, minor).length > 0
      ? [{ part: "other nodes", name: "", from: "", to: versionOf(minor), onlyWait: true }]
      : [],
  );
}

function addonRoute(addon: Addon, live: Inventory, intent: UpgradeIntent, minors: readonly number[]): Route {
  const part = { part: "add-on", name: addon.name } as const;
  let reached = addon.version;
  return minors.map((minor, at): Step[] => {
    const from = reached;
    const path = addonPath(addon, from, {
      kubernetes: versionOf(minor),
      followDefault: minor > minorOf(live.cluster.version) || isLeftBehind(addon, live, intent),
      pin: pinsOf(intent.args).get(addon.name),
      isLast: at === minors.length - 1,
    });
    reached = path.at(-1) ?? from;
    // An add-on may show its new version while its update runs, and even after that has failed.
    if (at === 0 && addon.status === "UPDATING" && path.length === 0)
      return [{ ...part, from, to: from, onlyWait: true }];
    if (at === 0 && mustRepeat(addon, versionOf(minor), path[0])) path.unshift(from);
    return path.map((to, hop) => ({ ...part, from: path[hop - 1] ?? from, to }));
  });
}

/** Collects a refusal, so that all of them are reported together. */
function orProblem(problems: string[], route: () => Route): Route {
  try {
    return route();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    problems.push(error.message);
    return [];
  }
}
