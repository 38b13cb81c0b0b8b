import { samePrincipal } from "../../../aws/arn";
import type { Intent, Plan } from "../../../core/legacy";
import { isOwnRecord } from "../../../core/ownership";
import { grantsOf, loginInWords } from "../grants";
import type { Args } from "../schema";
import { type CallerAtRisk, callerAtRisk } from "./hazards";
import { type MergeRequest, merge } from "./merge";
import { lockout } from "./safety";
import type { Snapshot } from "./snapshot";

/** To `vacate` is to let go of everything in an apply, which speaks for the owner's earlier instances too. */
export type Purpose = "grant" | "vacate" | "destroy";

export function mergeRequest({ args, claim }: Intent<Args>, purpose: Purpose): MergeRequest {
  return { ...args, claim, releasing: purpose === "destroy", grants: purpose === "grant" ? grantsOf(args) : [] };
}

export function holdsClaims(awsAuth: Snapshot | undefined, { claim }: Intent<Args>, purpose: Purpose): boolean {
  return awsAuth?.ledger.owners.some((record) => isOwnRecord(record, claim, purpose === "destroy")) ?? false;
}

/** `accessEntries` are the principals that will not depend on aws-auth. */
export function planAwsAuth(
  current: Snapshot,
  intent: Intent<Args>,
  purpose: Purpose,
  { callerArn, accessEntries }: { readonly callerArn: string; readonly accessEntries: readonly string[] },
): Required<Pick<Plan, "changes" | "warnings">> {
  const { next, changes, warnings } = merge(current, mergeRequest(intent, purpose));
  const safe =
    next === current || intent.args.allowLockout || accessEntries.some((arn) => samePrincipal(arn, callerArn));
  const risk = safe ? undefined : callerAtRisk(current, next, callerArn);
  return { changes, warnings: risk ? [...warnings, foresee(risk, callerArn)] : warnings };
}

/** Throws if the lock-out is certain. Otherwise only RBAC can tell, and apply asks it. */
function foresee({ after, throughAccount }: CallerAtRisk, callerArn: string): string {
  if (throughAccount) return "The caller's account will not be mapped. That is refused if its admin access needs that.";
  if (after) return `The caller will have ${loginInWords(after)}. That is refused unless RBAC keeps it an admin.`;
  throw lockout(callerArn, undefined);
}
