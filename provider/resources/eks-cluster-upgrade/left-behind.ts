import { HOUR } from "../../core/duration";
import { isAtIntermediateVersion } from "./addon-path";
import type { Addon, Inventory, UpgradeIntent, VersionChange } from "./live";
import { compareVersions } from "./versions";

/** Without other evidence, an upgrade of the control plane that is this recent is assumed to have been interrupted. */
const INTERRUPTED_WITHIN = 24 * HOUR;

/** Whether the stored state or the start of this run had the control plane at a lower version. */
function isKnownToHaveMoved({ cluster }: Inventory, { prior, done }: UpgradeIntent): boolean {
  return [prior?.outputs.version, done?.began.version].some(
    (known) => known && compareVersions(known, cluster.version) < 0,
  );
}

/** The recent update that brought the control plane to its version. */
function recentUpgradeOf(live: Inventory, { done }: UpgradeIntent): VersionChange | undefined {
  // The age is counted from the start of the run, so that slow node groups cannot change the answer halfway.
  const since = (done?.began.at ?? live.now) - INTERRUPTED_WITHIN;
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
export function mustFollowControlPlane(addon: Addon, live: Inventory, intent: UpgradeIntent): boolean {
  if (isKnownToHaveMoved(live, intent)) return true;
  const upgrade = recentUpgradeOf(live, intent);
  if (!upgrade) return false;
  const followed = addon.modifiedAt > upgrade.createdAt && !["UPDATING", "UPDATE_FAILED"].includes(addon.status);
  return !followed || isAtIntermediateVersion(addon, live.cluster.version);
}
