import { SECOND } from "./duration";
import { TrippedError, UserError, WrongAccountError } from "./errors";
import { isTurnedOn } from "./switches";
import { term } from "./wording";

const VARIABLE = "EKS_CONVERGE_DELETE_UNREACHABLE";

/** How long a destroy may stall, if it may give up and succeed. */
export const GIVE_UP_AFTER = 30 * SECOND;

export function userAllowsGivingUp(): boolean {
  return isTurnedOn(VARIABLE) === true;
}

/** A destroy may give up on what is unreachable. The wrong account, or a check that found a problem, is not that. */
export function mayGiveUpOn(error: unknown): error is UserError {
  return error instanceof UserError && !(error instanceof WrongAccountError || error instanceof TrippedError);
}

/** Ends the error of a destroy. `forget` is how to drop a resource from the state, for a host that has one. */
export function waysOut(error: UserError, forget: string | undefined): string {
  const storedArguments = forget
    ? ` Destroy uses the arguments of the last ${term("apply")}, so apply new ones first.`
    : "";
  const ways = [
    `Once the cause is fixed, running again resumes.${storedArguments}`,
    ...(mayGiveUpOn(error)
      ? [`To leave what cannot be reached or undone as it is, run it with ${VARIABLE}=true.`]
      : []),
    ...(forget ? [`To forget the resource and undo nothing, run ${forget}.`] : []),
  ];
  return ["The resource is not destroyed.", ...ways.map((way) => `  - ${way}`)].join("\n");
}

/** `undone` is what the destroy would still have done, in words. */
export function gaveUp(subject: string, error: UserError, undone: readonly string[]): string {
  const left = undone.length > 0 ? ["This is left undone:", ...undone].join("\n  ") : "It had nothing to undo.";
  return `${subject} counts as destroyed, because ${VARIABLE} is set: ${error.message}\n${left}`;
}
