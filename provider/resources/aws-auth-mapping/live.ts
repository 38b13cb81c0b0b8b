import type { Lookup } from "../../aws/iam";
import type { Entries, Entry } from "./access-entries/entry";
import type { Snapshot } from "./config-map/snapshot";
import type { Caller, RbacReview } from "./model/lockout";
import type { NodeUse } from "./model/nodes";

/** The access that was read from a running cluster. */
export interface LiveAccess {
  readonly mode: string;
  readonly caller: Caller;
  readonly entries: Entries;
  /** Unset if the mode is `API`, or if aws-auth was not needed or could not be read. */
  readonly awsAuth: Snapshot | undefined;
  /** Why aws-auth could not be read. */
  readonly awsAuthProblem?: string | undefined;
  /** The rest is read only if the guards need it to judge a change. First, the entries that would hide that change. */
  readonly overriding?: readonly { readonly entry: Entry; readonly inIam: Lookup }[] | undefined;
  readonly reviews?: readonly RbacReview[] | undefined;
  readonly nodes?: NodeUse | undefined;
}
