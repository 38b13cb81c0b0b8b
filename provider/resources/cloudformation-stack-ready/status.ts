import type { Stack, StackStatus } from "@aws-sdk/client-cloudformation";
import { type AwsIdentity, quotedAws } from "../../causes/commands";
import { argument, flag, term } from "../../core/wording";

export interface StatusVerdict {
  readonly is: "ready" | "working" | "rolled back" | "failed" | "stalled";
  readonly advice?: string;
}

const READY: StatusVerdict = { is: "ready" };
const WORKING: StatusVerdict = { is: "working" };
const failed = (advice: string): StatusVerdict => ({ is: "failed", advice });
const ROLLED_BACK: StatusVerdict = {
  is: "rolled back",
  advice: `The stack is usable as it was before. Fix the cause and update it again, or ${term("set")} ${argument("acceptRolledBackUpdate")}.`,
};

/** Typed by the SDK's list, so a status that AWS adds does not compile until it is listed here. */
const STATUS_VERDICTS: Readonly<Record<StackStatus, StatusVerdict>> = {
  CREATE_COMPLETE: READY,
  UPDATE_COMPLETE: READY,
  IMPORT_COMPLETE: READY,
  CREATE_IN_PROGRESS: WORKING,
  ROLLBACK_IN_PROGRESS: WORKING,
  DELETE_IN_PROGRESS: WORKING,
  UPDATE_IN_PROGRESS: WORKING,
  UPDATE_COMPLETE_CLEANUP_IN_PROGRESS: WORKING,
  UPDATE_ROLLBACK_IN_PROGRESS: WORKING,
  UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS: WORKING,
  IMPORT_IN_PROGRESS: WORKING,
  IMPORT_ROLLBACK_IN_PROGRESS: WORKING,
  REVIEW_IN_PROGRESS: { is: "stalled", advice: "The stack waits for a person to execute its change set." },
  UPDATE_ROLLBACK_COMPLETE: ROLLED_BACK,
  IMPORT_ROLLBACK_COMPLETE: ROLLED_BACK,
  CREATE_FAILED: failed("Fix the cause, then update the stack, or delete it and create it again."),
  ROLLBACK_COMPLETE: failed("Fix the cause, then delete the stack and create it again."),
  ROLLBACK_FAILED: failed("Fix the cause, then delete the stack and create it again."),
  UPDATE_FAILED: failed("Fix the cause, then update the stack again or roll it back."),
  UPDATE_ROLLBACK_FAILED: { is: "failed" },
  IMPORT_ROLLBACK_FAILED: failed("Fix what stopped the rollback, then roll the import back again."),
  DELETE_FAILED: failed("Finish deleting the stack, then create it again."),
  DELETE_COMPLETE: failed("The stack was deleted. Create it again."),
};

export function adviceOn(stack: Stack, identity: AwsIdentity): string | undefined {
  if (stack.StackStatus !== "UPDATE_ROLLBACK_FAILED") return verdictOn(stack).advice;
  // An id cannot mean a stack of another account. A nested stack's rollback can be continued only from its root.
  const name = flag("stackName", stack.RootId ?? stack.StackId);
  return `Fix the cause, then run ${quotedAws(identity, "cloudformation continue-update-rollback", name)}.`;
}

export function verdictOn(stack: Stack): StatusVerdict {
  const status = `${stack.StackStatus}`;
  if (Object.hasOwn(STATUS_VERDICTS, status)) return STATUS_VERDICTS[status as StackStatus];
  return status.endsWith("_IN_PROGRESS")
    ? WORKING
    : { is: "stalled", advice: "This version does not know that status." };
}
