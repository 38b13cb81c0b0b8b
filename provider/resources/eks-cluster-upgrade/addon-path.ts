import { UserError } from "../../core/errors";
import type { Addon } from "./live";
import { compareVersions, minorOf } from "./versions";

const ONE_MINOR_AT_A_TIME = ["vpc-cni", "eks-pod-identity-agent"];

export interface AddonGoal {
  /** The Kubernetes version that the add-on must run on. */
  readonly kubernetes: string;
  /** Whether to move to EKS's default, or only if it must. */
  readonly followDefault: boolean;
  readonly pin: string | undefined;
  /** Until the last Kubernetes version, a pin is only a ceiling. */
  readonly isLast: boolean;
}

export function isCompatible(addon: Addon, version: string, kubernetes: string): boolean {
  return addon.releases.some((release) => release.version === version && release.compatibleWith.includes(kubernetes));
}

/** Whether an interrupted run may have left the add-on between its old version and the default. */
export function isBetweenHops(addon: Addon, kubernetes: string): boolean {
  if (!ONE_MINOR_AT_A_TIME.includes(addon.name)) return false;
  const minor = minorOf(addon.version);
  const isHop = hopAt(minor, offeredFor(addon, kubernetes)) === addon.version;
  return isHop && minorOf(defaultOf(addon, kubernetes) ?? "") > minor;
}

/** Whether a failed update to the version that the add-on shows must be made again before it moves to `next`. */
export function mustRepeat(addon: Addon, kubernetes: string, next: string | undefined): boolean {
  if (addon.status !== "UPDATE_FAILED" || !isCompatible(addon, addon.version, kubernetes)) return false;
  if (next === undefined) return true;
  // It may still be running the minor version before the one that it shows.
  return ONE_MINOR_AT_A_TIME.includes(addon.name) && minorOf(next) > minorOf(addon.version);
}

/** The versions to move through, from `current`. Never down. Throws if there is no way. */
export function addonPath(addon: Addon, current: string, goal: AddonGoal): string[] {
  const { kubernetes } = goal;
  const compatible = offeredFor(addon, kubernetes);
  const destination = destinationOf(addon, current, goal, compatible);
  if (destination === current) return [];

  const hops: string[] = [];
  for (
    let minor = minorOf(current) + 1;
    ONE_MINOR_AT_A_TIME.includes(addon.name) && minor < minorOf(destination);
    minor++
  ) {
    const hop = hopAt(minor, compatible);
    if (hop) hops.push(hop);
    else {
      throw new UserError(
        `add-on ${addon.name} moves one minor version at a time, and on Kubernetes ${kubernetes} EKS offers none ` +
          `between ${hops.at(-1) ?? current} and ${destination}. Update the add-on first.`,
      );
    }
  }
  return [...hops, destination];
}

function destinationOf(addon: Addon, current: string, goal: AddonGoal, compatible: readonly string[]): string {
  const { kubernetes, pin } = goal;
  if (pin && goal.isLast && compareVersions(pin, current) > 0) {
    if (compatible.includes(pin)) return pin;
    throw new UserError(
      `add-on ${addon.name} is pinned to ${pin}, which EKS does not offer for Kubernetes ${kubernetes}. ` +
        `Pin one of: ${compatible.slice(-5).join(", ") || "none"}.`,
    );
  }
  const upward = compatible.filter(
    (version) => compareVersions(version, current) > 0 && (!pin || compareVersions(version, pin) <= 0),
  );
  const standard = upward.find((version) => version === defaultOf(addon, kubernetes));
  if (compatible.includes(current)) return (goal.followDefault && standard) || current;
  const destination = standard ?? upward[0];
  if (destination) return destination;
  throw new UserError(
    `add-on ${addon.name} ${current} does not run on Kubernetes ${kubernetes}, and EKS offers no later version that ` +
      `does${pin ? ` up to its pin, ${pin}. Raise the pin` : ". Remove the add-on, or choose a lower target"}.`,
  );
}

/** Oldest first. */
function offeredFor({ releases }: Addon, kubernetes: string): string[] {
  return releases
    .filter(({ compatibleWith }) => compatibleWith.includes(kubernetes))
    .map(({ version }) => version)
    .sort(compareVersions);
}

function hopAt(minor: number, offered: readonly string[]): string | undefined {
  return offered.findLast((version) => minorOf(version) === minor);
}

function defaultOf({ releases }: Addon, kubernetes: string): string | undefined {
  return releases.find(({ defaultFor }) => defaultFor.includes(kubernetes))?.version;
}
