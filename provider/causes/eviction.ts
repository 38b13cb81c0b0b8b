/** Why pods do not leave a Node or do not start on another, whether EKS, Karpenter or this package evicts them. */
import { setting, term } from "../core/wording";

export const LOOSEN_BUDGET = "Loosen the PodDisruptionBudget or give it more ready pods";

/** For budgets that can never allow an eviction, which more ready pods do not always help. */
export const CHANGE_BUDGETS =
  "Change the PodDisruptionBudgets so that each pod has at most one, and it allows an eviction";

export const UNREADY_PODS =
  "A pod needs a Node that it fits and that has room. `kubectl get events -A --field-selector type=Warning` shows what else holds one back.";

/** `fix`, and as another way what `forceEviction` does. */
export function orForceEviction(fix: string, effect: string): string {
  return `${fix}, or ${term("set")} ${setting("forceEviction", true)} to ${effect}.`;
}
