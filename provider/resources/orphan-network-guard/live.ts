import type { Intent, Run } from "../../core/run";
import type { History } from "./facts";
import type { Inventory } from "./inventory";
import type { Args, Outputs, Summary } from "./schema";

export type Live =
  /** `sweepOn` does not list this operation. */
  | { readonly is: "not swept" }
  | { readonly is: "no VPC"; readonly account: string; readonly region: string }
  | {
      readonly is: "listed";
      /** Unset if EKS says that there is no such cluster. */
      readonly clusterStatus: string | undefined;
      readonly inventory: Inventory;
      /** The plan is only shown, and the same destroy may delete the cluster before it reaches the guard. */
      readonly forecast: boolean;
    };

/** What a run has done. */
export interface Done extends History {
  /** By id: all that a delete was sent for, whatever came of it. */
  readonly sent: ReadonlyMap<string, Summary>;
  /** The ids of those that AWS agreed to delete. A listing may show them for a while yet. */
  readonly accepted: ReadonlySet<string>;
  /** What a guard that deletes nothing has reported. It does not list again. */
  readonly reported?: Live | undefined;
}

export type GuardRun = Run<Args, Outputs, unknown, Done>;
export type GuardIntent = Intent<Args, Outputs, unknown, Done>;
