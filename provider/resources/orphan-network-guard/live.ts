import type { Cluster } from "../../aws/eks";
import type { Intent, Run } from "../../core/legacy";
import type { History } from "./facts";
import type { Inventory } from "./inventory";
import type { Args, Outputs, Summary } from "./schema";

export type Live =
  /** `sweepOn` does not list this operation. */
  | { readonly is: "not swept"; readonly cluster?: Cluster | undefined }
  | { readonly is: "no VPC"; readonly account: string; readonly region: string }
  | {
      readonly is: "listed";
      /** Unset if EKS says that there is no such cluster. */
      readonly cluster: Cluster | undefined;
      readonly inventory: Inventory;
      /** The plan is only shown, and the same destroy may delete the cluster before it reaches the guard. */
      readonly forecast: boolean;
    };

/** What a run has done. */
export interface Done extends History {
  /** By id, every item that a delete was sent for, whatever the reply. */
  readonly sent: ReadonlyMap<string, Summary>;
  /** The ids of the items whose delete AWS accepted. A listing may still show them for a while. */
  readonly accepted: ReadonlySet<string>;
  /** The listing that a guard that deletes nothing has reported. The next round reuses it and does not list again. */
  readonly reported?: Live | undefined;
}

export type GuardRun = Run<Args, Outputs, unknown, Done>;
export type GuardIntent = Intent<Args, Outputs, unknown, Done>;
