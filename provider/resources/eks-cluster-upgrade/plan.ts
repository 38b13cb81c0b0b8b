import { HOUR } from "../../core/duration";
import { ArgumentError, UserError } from "../../core/errors";
import type { Intent, Plan } from "../../core/resource";
import { addonPath, isBetweenHops } from "./addon-path";
import type { Addon, Inventory, Live } from "./live";
import { adviceOnUpgrade, isSelected, laggingOthers, obstaclesToUpgrade, pinsOf } from "./preflight";
import type { Args, Outputs } from "./schema";
import { compareVersions, minorOf, versionOf } from "./versions";

/** Without a stored state, a control plane that moved this recently is taken for an upgrade that was interrupted. */
const INTERRUPTED_WITHIN = 24 * HOUR;

export interface Step {
  readonly part: "control plane" | "node group" | "add-on" | "other nodes";
  readonly name: string;
  readonly from: string;
  readonly to: string;
  /** The part is at the version already, and something that EKS is doing to it must end. */
  readonly onlyWait?: true;
}

export interface Upgrade extends Plan {
  readonly steps: readonly Step[];
}

export interface UpgradeIntent extends Pick<Intent<Args, Outputs>, "args" | "prior"> {
  /** The version that the control plane had when this run began. */
  readonly startedAt?: string | undefined;
}

export function inWords({ part, name, from, to, onlyWait }: Step): string {
  const subject = name ? `${part} ${name}` : part;
  if (onlyWait) return `wait for the update of ${subject}`;
  return part === "other nodes"
    ? `wait until the other nodes are at ${to}`
    : `upgrade ${subject} from ${from} to ${to}`;
}

/** The steps that remain, from the live state. Throws if any of them could not be taken. */
export function plan(live: Live, intent: UpgradeIntent): Upgrade {
  const { args } = intent;
  if (!("updates" in live)) {
    return { steps: [], changes: [`wait for ${args.clusterName} (now: ${live.cluster?.status ?? "not found"})`] };
  }
  checkTarget(live, args);
  const [current, target] = [minorOf(live.cluster.version), minorOf(args.version)];
  const running = live.updates.find(({ status, version }) => status === "InProgress" && version !== undefined);
  const underWay = running && minorOf(running.version ?? "") === current + 1 && current < target;
  const problems = obstaclesToUpgrade(live, args, underWay ? current + 1 : current);
  const steps: Step[] = [];
  // EKS may show the new version before the update has ended.
  if (running && !underWay) steps.push({ ...controlPlane(current, current), onlyWait: true });

  const groups = new Map(
    live.nodeGroups.filter(({ name }) => isSelected(args.nodeGroups, name)).map((g) => [g, g.version]),
  );
  const addons = new Map(live.addons.filter(({ name }) => isSelected(args.addons, name)).map((a) => [a, a.version]));
  const pins = pinsOf(args);
  for (let minor = underWay ? current + 1 : current; minor <= target; minor++) {
    const to = versionOf(minor);
    const arriving = minor > current;
    if (arriving) steps.push(controlPlane(minor - 1, minor));
    for (const [{ name, status }, from] of groups) {
      if (minorOf(from) < minor) steps.push({ part: "node group", name, from, to });
      else if (status === "UPDATING" && !arriving && isUnfinished(live, intent)) {
        steps.push({ part: "node group", name, from, to, onlyWait: true });
      }
    }
    for (const group of groups.keys()) groups.set(group, to);
    if (args.otherNodes === "wait" && laggingOthers(live, args, minor).length > 0) {
      steps.push({ part: "other nodes", name: "", from: "", to });
    }
    for (const [addon, start] of addons) {
      const { name, status } = addon;
      const followDefault = arriving || wasLeftBehind(addon, live, intent);
      try {
        const path = addonPath(addon, start, {
          kubernetes: to,
          followDefault,
          pin: pins.get(name),
          isLast: minor === target,
        });
        steps.push(
          ...path.map((version, at): Step => ({ part: "add-on", name, from: path[at - 1] ?? start, to: version })),
        );
        addons.set(addon, path.at(-1) ?? start);
        // An add-on shows its new version even while its update runs, and after that has failed.
        if (path.length > 0 || arriving || !isUnfinished(live, intent)) continue;
        if (status === "UPDATING") steps.push({ part: "add-on", name, from: start, to: start, onlyWait: true });
        if (status === "UPDATE_FAILED") steps.push({ part: "add-on", name, from: start, to: start });
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        problems.push(error.message);
        addons.delete(addon);
      }
    }
  }
  if (problems.length > 0) {
    throw new UserError(
      `the upgrade to ${args.version} is refused:\n${problems.map((each) => `  - ${each}`).join("\n")}`,
    );
  }
  const belowLive = live.addons.filter(({ name, version }) => compareVersions(pins.get(name) ?? version, version) < 0);
  const warnings = [
    ...adviceOnUpgrade(live, args),
    ...belowLive.map(
      ({ name, version }) => `Add-on ${name} stays at ${version}, above its pin: add-ons never move down.`,
    ),
  ];
  return { steps, changes: steps.map(inWords), warnings };
}

function controlPlane(from: number, to: number): Step {
  return { part: "control plane", name: "", from: versionOf(from), to: versionOf(to) };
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

/** When the control plane began to move to its present version, if that was recent. */
function recentArrival({ updates, cluster, now }: Inventory): number | undefined {
  const moves = updates.filter(({ version, status }) => version === cluster.version && status !== "Failed");
  return moves.find(({ createdAt }) => now - createdAt < INTERRUPTED_WITHIN)?.createdAt;
}

/** Whether the control plane's present version is new to this resource, so that the steps after it may be missing. */
function isUnfinished(live: Inventory, { prior, startedAt }: UpgradeIntent): boolean {
  const before = prior?.outputs.version ?? startedAt;
  if (before !== undefined && before !== live.cluster.version) return true;
  return !prior && recentArrival(live) !== undefined;
}

/** A finished upgrade leaves add-ons alone when AWS names a new default. An interrupted one must still move them. */
function wasLeftBehind(addon: Addon, live: Inventory, intent: UpgradeIntent): boolean {
  if (!isUnfinished(live, intent)) return false;
  const movedSince = addon.status === "ACTIVE" && addon.modifiedAt > (recentArrival(live) ?? Infinity);
  const known = intent.prior !== undefined || (intent.startedAt ?? live.cluster.version) !== live.cluster.version;
  return known || !movedSince || isBetweenHops(addon, live.cluster.version);
}
