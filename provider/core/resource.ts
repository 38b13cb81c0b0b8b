import type { z } from "zod";
import type { CommonArgs } from "./arguments";
import type { ArgumentProblem } from "./errors";
import type { Change, FinishedStep, Goal, Plan } from "./plan";
import type { Intent, Outcome, Run } from "./run";
import type { Path, Values } from "./values";

/** A check across arguments. It runs only once all that it reads are known and valid. */
export interface Rule<Args> {
  readonly reads: readonly string[];
  /** It guards only what an apply would store, so it never blocks a refresh or a destroy, which may act as someone else. */
  readonly onlyForApply?: boolean;
  check(args: Args, isSecret: (argument: string) => boolean): readonly ArgumentProblem[];
}

/** What any piece of work needs to get a `Run`: valid arguments, and words for its errors. */
export interface Task<Args extends CommonArgs = CommonArgs> {
  readonly args: z.ZodObject & z.ZodType<Args>;
  readonly rules?: readonly Rule<Args>[];
  /** Ends every error: what state things are in, and what running again does. */
  readonly afterFailure: string;
  /** The object, as messages name it. */
  subject(args: Args): string;
}

/** What the hosts know of a resource, whether it writes or only waits. */
export interface ResourceDefinition<Args extends CommonArgs, Outputs extends Values> extends Task<Args> {
  readonly kind: string;
  readonly description: string;
  readonly outputs: z.ZodObject & z.ZodType<Outputs>;
  /** Arguments that name the object. With any, another region replaces the resource too. */
  readonly replaceOn: readonly string[];
  /**
   * Optional arguments that replace the resource only when one value gives way to another. Adding or removing one says
   * nothing about the object, and a replacement runs the old resource's destroy.
   */
  readonly replaceOnNewValue?: readonly string[];
  /** An output that changes only on replacement. */
  readonly identifiedBy?: string;
  /** The engine must delete nothing in a run in which this resource has not finished. */
  readonly precedesDeletes?: true;
  /** Outputs that an update leaves as they are, each with the arguments whose change is the exception. */
  readonly stableOutputs?: Readonly<Record<string, readonly string[]>>;

  /** Arguments that are maps of questions, whose output of the same name holds the answers under the same keys. */
  readonly resolvedArguments?: readonly string[];
  /** Outputs that are maps whose entries are secret for some inputs, each with the test of that. */
  readonly secretOutputs?: Readonly<Record<string, (inputs: Values) => boolean>>;

  /** The parts of the inputs that are secret whether or not the user has marked them. */
  secretArguments?(inputs: Values): Path[];
  /** Reads what the `stableOutputs` would be after an apply, for a host whose preview cannot keep the stored ones. */
  readStableOutputs?(run: Run<Args>): Promise<Partial<Outputs> | undefined>;
  /** Whether AWS credentials are used, which they are by default. */
  usesAws?(inputs: Values): boolean;
  /** Pure. Another identity causes no apply, so this recomputes the outputs that depend on the identity. */
  identityOutputs?(outputs: Outputs, args: Args): Partial<Outputs>;
  /** Pure. Checks the inputs, which may hold unknowns, against the host's provider settings, which rules cannot see. */
  providerProblems?(inputs: Values, providerConfig: Values): ArgumentProblem[];
  /** What a create would do, from inputs with unknowns in them. */
  outline?(inputs: Values): Change[];
}

/** A command that writes, but has no state. Core plans it and runs its steps as it does for a resource. */
export type WritingTask<
  Args extends CommonArgs = CommonArgs,
  Outputs extends Values = Values,
  Memory = unknown,
  Live = unknown,
  Op = unknown,
  Result = unknown,
> = Task<Args> & Pick<Resource<Args, Outputs, Memory, Live, Op, Result>, "observe" | "plan" | "execute">;

/**
 * The contract between a resource and the hosts. A resource sees plain, valid values and knows nothing of its host.
 * To apply or destroy it, core observes, plans and runs the plan's steps, until a plan has none.
 */
export interface Resource<
  Args extends CommonArgs = CommonArgs,
  Outputs extends Values = Values,
  Memory = unknown,
  Live = unknown,
  Op = unknown,
  Result = unknown,
> extends ResourceDefinition<Args, Outputs> {
  /** Arguments that can be large and that destroy does not need, so partial state leaves them out. */
  readonly unusedByDestroy?: readonly string[];
  /** For a resource whose destroy only tidies up, and so warns where others fail. Says what then stays behind. */
  readonly leftIfDestroyFails?: string;

  /** Pure. For the error of a run that has failed: what it leaves half done, given its last observation, if it made one. */
  halfDone?(
    live: Live | undefined,
    goal: Goal,
    intent: Intent<Args, Outputs, Memory, FinishedStep<Op, Result>>,
  ): string | undefined;
  /** Whether the memory holds values that were read from the live object. Nothing marks the secrets among those. */
  memoryIsSecret?(memory: Memory): boolean;
  /** Whether a diff that cannot observe must report a change, because skipping the apply could hide a problem. */
  runsUnobserved?(args: Args): boolean;
  /**
   * For a resource that `precedesDeletes`, when a diff cannot observe. Reads what it still can, and says what a killed
   * apply may have left for the engine to delete. The diff then reports a change, as it does if this cannot be read either.
   */
  unfinishedWork?(run: Run<Args>): Promise<string | undefined>;
  /**
   * Whether an apply is one write that starts nothing and can be taken back. A host that runs resources in order may then
   * begin the next such apply while this one is in `run.settle`.
   */
  settlesTogether?(inputs: Values): boolean;
  /** For a resource whose destroy changes nothing. Destroy makes only this check, and never plans towards "absent". */
  destroyOnlyChecks?(run: Run<Args>): Promise<void>;

  /**
   * Reads what a plan towards `run.goal` needs, the same way whether that plan will be shown or run. It retries
   * errors, but neither waits for a state nor writes.
   */
  observe(run: Run<Args, Outputs, Memory, FinishedStep<Op, Result>>): Promise<Live>;
  /** True only on the cloud's own not-found. */
  isGone?(live: Live): boolean;
  /** Pure. Every guard is here, as a refusal or a warning, so that a preview shows what an apply does. */
  plan(live: Live, goal: Goal, intent: Intent<Args, Outputs, Memory, FinishedStep<Op, Result>>): Plan<Op>;
  /**
   * Carries out one step's operation. It is safe to repeat, and to kill at any point. If the live state has moved since
   * the plan was made, it throws an `Obstacle`: the step has then not finished, and the resource gets a new plan.
   */
  execute(operation: Op, run: Run<Args, Outputs, Memory, FinishedStep<Op, Result>>): Promise<Result>;
  /** Pure. What to store, once a run towards "present" has no step left. */
  outcome(live: Live, intent: Intent<Args, Outputs, Memory, FinishedStep<Op, Result>>): Outcome<Outputs, Memory>;
}
