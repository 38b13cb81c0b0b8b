import { HOUR } from "../../core/duration";
import type { Intent } from "../../core/legacy";
import { isBetweenHops } from "./addon-path";
import type { Addon, Inventory } from "./live";
import type { Args, Outputs } from "./schema";

/** With nothing else to go by, a control plane that moved this recently is taken for an interrupted upgrade. */
const INTERRUPTED_WITHIN = 24 * HOUR;

export interface UpgradeIntent extends Pick<Intent<Args, Outputs>, "args" | "prior"> {
  /** When this apply began, and the control plane's version then. A preview has none. */
  readonly began?: { readonly at: number; readonly version: string | undefined };
}

/**
 * Whether the add-on has yet to follow the control plane to its present version, and so moves to EKS's default.
 * Otherwise that upgrade is over, and a default that AWS has named since is no reason to move.
 */
export function isLeftBehind(addon: Addon, live: Inventory, { prior, began }: UpgradeIntent): boolean {
  const { version } = live.cluster;
  if ([prior?.outputs.version, began?.version].some((known) => known && known !== version)) return true;

  // Counted from the start of the run, so that slow node groups cannot change the answer halfway.
  const since = (began?.at ?? live.now) - INTERRUPTED_WITHIN;
  const arrival = live.updates.findLast(
    (update) =>
      update.version === version && ["InProgress", "Successful"].includes(update.status) && update.createdAt > since,
  );
  if (!arrival) return false;
  const followed = addon.modifiedAt > arrival.createdAt && !["UPDATING", "UPDATE_FAILED"].includes(addon.status);
  return !followed || isBetweenHops(addon, version);
}
