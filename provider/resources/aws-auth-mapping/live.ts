import type { Entries } from "./access-entries/entry";
import type { Snapshot } from "./config-map/snapshot";
import type { Caller, Review } from "./model/lockout";
import type { NodeUse } from "./model/nodes";

/** What was read in a cluster that is up. */
export interface LiveAccess {
  readonly mode: string;
  readonly caller: Caller;
  readonly entries: Entries;
  /** Unset if it does not count, was not needed or could not be read. */
  readonly awsAuth: Snapshot | undefined;
  /** Why it could not be read. */
  readonly awsAuthProblem?: string | undefined;
  /** These two are read only for a change that the guards cannot judge without them. */
  readonly review?: Review | undefined;
  readonly nodes?: NodeUse | undefined;
}
