import { ArgumentError, TrippedError, UserError } from "./errors";
import type { Path } from "./values";
import { argument } from "./wording";

/** What a plan works towards: the resource as it is declared, or the resource destroyed. */
export type Goal = "present" | "absent";

/** `plan --json` prints these, so none may be renamed. */
export type Action =
  | "add"
  | "update"
  | "remove"
  /** Puts back what was there before this resource changed it. */
  | "restore"
  | "move"
  /** These four change who owns something, and not the thing itself. */
  | "adopt"
  | "share"
  | "leave"
  | "record"
  /** Applies a patch whose effect is not known yet. */
  | "patch"
  | "upgrade"
  /** Starts a failed update again. */
  | "repeat"
  | "run"
  | "delete"
  /** These two stop and restart a controller's work on the subject. */
  | "suspend"
  | "resume"
  /** Waits until the subject is as `after` says. `before` is how it is now. */
  | "wait"
  /** Verifies again what an earlier run verified. */
  | "check"
  | "report"
  /** Only in a forecast: the run would fail on the subject. */
  | "fail";

/** One thing that a step does, as a user sees it. It is plain JSON, and `render.ts` alone puts it in words. */
export interface Change {
  readonly action: Action;
  /** What it is done to, such as `role arn:…`, `spec.replicas` or `Job migrate`. */
  readonly subject: string;
  /** Where the subject is, if the resource acts in several places: `aws-auth`, `Deployment web`. */
  readonly within?: string | undefined;
  readonly before?: unknown;
  readonly after?: unknown;
  /** Why, or on what terms, as a phrase that can follow the change. */
  readonly reason?: string | undefined;
  /** The argument that the values come from. They are masked if any of it is secret. */
  readonly from?: Path | undefined;
  /** The values are parts of a document, such as a patch. They are shown as JSON, and may hold unmarked secrets. */
  readonly document?: boolean | undefined;
  /** The values are masked, whatever the arguments say. */
  readonly secret?: boolean | undefined;
  /** Set on a wait if the live state already shows what it waits for. The wait then only confirms that. */
  readonly satisfied?: boolean | undefined;
}

/** A reason why the plan must not be executed. */
export interface Refusal {
  readonly message: string;
  /** Set if an argument is wrong for this object, which nothing else in the run can clear. Such as `accounts[0]`. */
  readonly argument?: string | undefined;
  /** A check that the user asked for has found a problem, as a guard does when it finds orphans. */
  readonly tripped?: boolean | undefined;
  /** It rests on old data, which executing this plan refreshes. So an apply leaves the decision to the next plan. */
  readonly unconfirmed?: boolean | undefined;
  /** An apply waits a while for it to clear, so on its own it never fails a preview. */
  readonly retried?: boolean | undefined;
}

/** What one check adds to a plan. */
export interface Findings {
  readonly refusals: readonly Refusal[];
  readonly warnings: readonly string[];
}

/** What a step does, as data. Each resource has its own union of these. */
export interface Operation {
  readonly kind: string;
}

/** One unit of a plan. What a preview shows and what an apply runs are the same steps. */
export interface Step<Op = Operation> {
  /** The same in each plan of a run that has this step. If a finished step keeps coming back, the run fails. */
  readonly id: string;
  /** One write can make several changes. A check, or a write of the resource's own progress record, has none. */
  readonly changes: readonly Change[];
  readonly operation: Op;
  /** The live state cannot show that it has finished, as with a wait, so core leaves it out of later plans. */
  readonly once?: boolean | undefined;
  /**
   * With "replan" the later steps depend on what this one leaves, so they are planned again before any runs. With
   * "finish" the run ends here, and the live state is not read again.
   */
  readonly afterwards?: "replan" | "finish" | undefined;
  /** Adjacent steps that set this, and have the same kind of operation, run this many at a time. */
  readonly concurrency?: number | undefined;
}

export interface FinishedStep<Op = Operation, Result = unknown> extends Step<Op> {
  readonly result: Result;
}

export interface Plan<Op = Operation> {
  /** In the order in which they run. Empty when nothing is left to do. */
  readonly steps: readonly Step<Op>[];
  /** What would be done too if other resources go first. A preview shows these, and they never run. */
  readonly forecast?: readonly Change[] | undefined;
  readonly refusals?: readonly Refusal[];
  /** Why the run will fail once the steps have run. A preview shows these after the changes. */
  readonly laterRefusals?: readonly string[];
  readonly warnings?: readonly string[];
  /** Worth keeping in the log of an apply or a destroy that ends with this plan. */
  readonly notes?: readonly string[];
  /** Those of the resource's `stableOutputs` that the live state has moved away from. */
  readonly changedOutputs?: readonly string[];
  /** The outputs that are maps of which only some entries will change, each with the keys of those. */
  readonly changedEntries?: Readonly<Record<string, readonly string[]>> | undefined;
  /** The steps clear up after an apply that stored nothing. That is no drift, so `onDrift` does not hold them back. */
  readonly resumes?: boolean;
  /** What the last apply remembered is no longer true, so an apply that fails must not store it again. */
  readonly discardsMemory?: boolean;
  /** The live object was re-created since the last apply, so the resource must be replaced. */
  readonly replace?: boolean;
}

export function changesOf(steps: readonly Step<unknown>[]): Change[] {
  return steps.flatMap(({ changes }) => changes);
}

/** One error for all the refusals of a plan. */
export function errorFor(refusals: readonly Refusal[]): UserError {
  if (refusals.every(({ argument }) => argument !== undefined)) {
    return new ArgumentError(refusals.map(({ argument = "", message }) => ({ path: argument, message })));
  }
  const text = refusals
    .map(({ argument: path, message }) => (path ? `${argument(path)} ${message}` : message))
    .join("\n");
  return refusals.every(({ tripped }) => tripped) ? new TrippedError(text) : new UserError(text);
}

/** The refusals that an error stands for, such as a server's answer to a dry run. Any other error is thrown on. */
export function refusalsFrom(error: unknown): Refusal[] {
  if (error instanceof ArgumentError) return error.problems.map(({ path, message }) => ({ argument: path, message }));
  if (error instanceof UserError) return [{ message: error.message }];
  throw error;
}
