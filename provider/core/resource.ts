import type { z } from "zod";
import type { CommonArgs } from "./arguments";
import type { ArgumentProblem } from "./errors";
import type { Runtime } from "./runtime";
import type { Secrets } from "./secrets";
import type { Values } from "./values";
import type { Waiter } from "./wait";

/** Who is asking, as it is recorded on shared objects. */
export interface Claim {
  readonly owner: string;
  /** Tells a resource from its replacement. A host without state has none, and speaks for any of the owner's. */
  readonly instance: string | undefined;
}

/** Where a resource was made. State keeps it, so that "not found" somewhere else is never taken for "gone". */
export interface Pin {
  readonly account: string;
  readonly region: string;
}

export interface Outcome<Outputs, Memory> {
  readonly outputs: Outputs;
  /** What a later run needs and cannot observe. It is stored, so its shape must stay readable. */
  readonly memory?: Memory;
}

/** Everything that a pure plan may depend on, apart from the live state. */
export interface Intent<Args, Outputs = unknown, Memory = unknown> {
  readonly args: Args;
  readonly claim: Claim;
  /** The outcome of the last apply that finished. */
  readonly prior: Outcome<Outputs, Memory> | undefined;
}

/** One operation on one resource. */
export interface Run<Args, Outputs = unknown, Memory = unknown> extends Intent<Args, Outputs, Memory> {
  readonly operation: "preview" | "apply" | "refresh" | "destroy";
  readonly runtime: Runtime;
  readonly wait: Waiter;
  /** Aborts on `timeout`, when the host is interrupted, and when the operation ends. */
  readonly signal: AbortSignal;
  readonly secrets: Secrets;
  /** The host is not told what is secret. A live value may then be an earlier secret, so a plan must not show it. */
  readonly secretsUnmarked: boolean;
  /** Where the stored resource was made. */
  readonly pinned: Pin | undefined;
  /** Says where this run is acting, and throws if the stored resource belongs somewhere else. */
  pin(pin: Pin): void;
  /** Each distinct warning is shown once. */
  warn(message: string): void;
  /** Something worth keeping in the log, such as what a destroy did, which has no outputs. */
  note(message: string): void;
  /** Call before every write. It throws if writing must stop, and makes a later error record partial state. */
  beforeWrite(): Promise<void>;
}

export interface Plan {
  /** What apply would do, in words. Empty when there is nothing to do. */
  readonly changes: readonly string[];
  readonly warnings?: readonly string[];
  /** The changes only confirm a readiness that already shows. To a host without state, that is nothing to do. */
  readonly looksReady?: boolean;
  /** Those of `stableOutputs` that the live state has moved away from. */
  readonly changedOutputs?: readonly string[];
  /** The live object is not the one that the stored resource stood for. */
  readonly replace?: boolean;
}

/** A check across arguments. It runs only once all that it reads are known and valid. */
export interface Rule<Args> {
  readonly reads: readonly string[];
  check(args: Args, isSecret: (argument: string) => boolean): readonly ArgumentProblem[];
}

/** The contract between a resource and the hosts. A resource sees plain, valid values and knows nothing of its host. */
export interface Resource<
  Args extends CommonArgs = CommonArgs,
  Outputs extends Values = Values,
  Memory = unknown,
  Live = unknown,
  Planned extends Plan = Plan,
> {
  readonly kind: string;
  readonly description: string;
  readonly args: z.ZodObject & z.ZodType<Args>;
  readonly rules?: readonly Rule<Args>[];
  readonly outputs: z.ZodObject & z.ZodType<Outputs>;
  /** Arguments that name the object. Without any, the resource is never replaced. */
  readonly replaceOn: readonly string[];
  /** An output that changes only on replacement, so that hosts can keep it known in a preview. */
  readonly identifiedBy?: string;
  /** Outputs that an update leaves as they are, each with the arguments whose change is the exception. */
  readonly stableOutputs?: Readonly<Record<string, readonly string[]>>;
  /** Arguments that can be large and that destroy does not need. Partial state has little room. */
  readonly bulky?: readonly string[];
  /** Ends every error: what state things are in, and what running again does. */
  readonly afterFailure: string;

  /** The object, as messages name it. */
  subject(args: Args): string;
  /** Arguments that are secret whether or not the user has marked them. */
  secretArguments?(inputs: Values): string[];
  /** Whether AWS credentials are used, which they are by default. */
  usesAws?(inputs: Values): boolean;
  /** Whether a diff that cannot observe must report a change, because skipping the apply could hide a problem. */
  runsUnobserved?(args: Args): boolean;
  /** What a create would do, in words, from inputs with unknowns in them. */
  outline?(inputs: Values): string[];
  /** Reads the live state. It retries errors, but neither waits for a state nor writes. */
  observe(run: Run<Args, Outputs, Memory>): Promise<Live>;
  /** True only on the cloud's own not-found. */
  isGone?(live: Live): boolean;
  /** Pure. Throws a `UserError` for what must not be attempted. */
  plan(live: Live, intent: Intent<Args, Outputs, Memory>): Planned;
  /** Safe to repeat, and to kill at any point. */
  apply(run: Run<Args, Outputs, Memory>, plan: Planned, live: Live): Promise<Outcome<Outputs, Memory>>;
  /** Succeeds when there is nothing to remove. */
  destroy(run: Run<Args, Outputs, Memory>): Promise<void>;
}
