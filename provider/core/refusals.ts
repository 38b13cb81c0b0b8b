import { ArgumentError, TrippedError, UserError } from "./errors";
import type { Refusal } from "./plan";

/** One error for all the refusals of a plan. */
export function errorFor(refusals: readonly Refusal[]): UserError {
  if (refusals.every(({ argument }) => argument !== undefined)) {
    return new ArgumentError(refusals.map(({ argument = "", message }) => ({ path: argument, message })));
  }
  const text = refusals.map(({ argument, message }) => (argument ? `${argument} ${message}` : message)).join("\n");
  return refusals.every(({ tripped }) => tripped) ? new TrippedError(text) : new UserError(text);
}

/** The refusals that an error stands for, such as a server's answer to a dry run. Any other error is thrown on. */
export function refusalsFrom(error: unknown): Refusal[] {
  if (error instanceof ArgumentError) return error.problems.map(({ path, message }) => ({ argument: path, message }));
  if (error instanceof UserError) return [{ message: error.message }];
  throw error;
}
