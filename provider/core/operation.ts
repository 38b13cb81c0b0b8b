import type { CommonArgs } from "./arguments";
import { parseDuration } from "./duration";
import { ArgumentError, UserError } from "./errors";
import type { Claim, Outcome, Pin, Resource, Run } from "./resource";
import type { Runtime } from "./runtime";
import { Secrets } from "./secrets";
import type { State } from "./state";
import { parseArguments } from "./validate";
import { digest, type Path, type Values } from "./values";
import { Waiter } from "./wait";

/** What a host supplies for one call. */
export interface Host {
  readonly runtime: Runtime;
  /** Aborts when the work must stop. */
  readonly signal: AbortSignal;
  progress(status: string): void;
  warn(message: string): void;
  note?(message: string): void;
  /** Throws if nobody is left to record the result of a write. */
  confirmAlive?(): Promise<void>;
  /**
   * For a host that is not told what is secret: the values among the inputs that might be. They are kept out of all
   * that is said, but unlike `secretPaths` they change nothing that is checked or written.
   */
  mayBeSecret?(inputs: Values): readonly string[];
}

/** What a host asks for. */
export interface Request {
  readonly inputs: Values;
  readonly secretPaths: readonly Path[];
  /** The owner, when neither the inputs nor the state name one. */
  readonly owner: string;
  readonly instance?: string | undefined;
}

/** Node's timers overflow beyond this. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Gives a resource its `Run`, and keeps secrets out of all that it says. */
export class Operation implements Run<CommonArgs, Values> {
  readonly args: CommonArgs;
  readonly claim: Claim;
  readonly prior: Outcome<Values, unknown> | undefined;
  readonly runtime: Runtime;
  readonly wait: Waiter;
  readonly signal: AbortSignal;
  readonly secrets: Secrets;
  readonly secretsUnmarked: boolean;
  readonly pinned: Pin | undefined;
  actingIn: Pin | undefined;
  beganWriting = false;
  private readonly stop = new AbortController();
  private readonly timeoutMs: number | undefined;
  private readonly warned = new Set<string>();

  constructor(
    readonly operation: Run<CommonArgs>["operation"],
    private readonly resource: Resource,
    private readonly host: Host,
    request: Request,
    state: State | undefined,
    timeoutMs?: number,
  ) {
    this.args = parseArguments(resource, request.inputs, request.secretPaths);
    this.secrets = new Secrets(request.inputs, request.secretPaths);
    // Messages also speak of what is being changed or removed.
    if (state) this.secrets.addInputs(state.inputs, state.secretPaths);
    for (const inputs of [request.inputs, state?.inputs ?? {}]) this.secrets.addWords(host.mayBeSecret?.(inputs) ?? []);
    this.secretsUnmarked = host.mayBeSecret !== undefined;
    const { owner, timeout, stallTimeout } = this.args;
    const named = owner !== undefined && this.secrets.covers("owner") ? `secret:${digest(owner)}` : owner;
    this.claim = { owner: named ?? state?.owner ?? request.owner, instance: state?.instance ?? request.instance };
    this.prior = state?.outputs && { outputs: state.outputs, memory: state.memory };
    this.pinned = state?.pin;
    this.runtime = host.runtime;
    this.signal = AbortSignal.any([host.signal, this.stop.signal]);
    this.timeoutMs = timeoutMs ?? (timeout === undefined ? undefined : parseDuration(timeout));
    this.wait = new Waiter(
      { timeoutMs: this.timeoutMs, stallTimeoutMs: parseDuration(stallTimeout) },
      {
        clock: host.runtime.clock,
        random: host.runtime.random,
        signal: this.signal,
        progress: (status) => this.signal.aborted || host.progress(this.secrets.redact(status)),
      },
    );
  }

  pin(pin: Pin): void {
    this.actingIn = pin;
    if (!this.pinned) return;
    if (pin.account !== this.pinned.account) {
      throw new UserError(
        `it was created in AWS account ${this.pinned.account}, but these credentials belong to ${pin.account}. ` +
          `Use credentials for ${this.pinned.account}. To move it on purpose, give the resource a new name.`,
      );
    }
    if (this.operation === "apply" && this.resource.replaceOn.length > 0 && pin.region !== this.pinned.region) {
      throw new UserError(
        `it was created in ${this.pinned.region}, but the region is now ${pin.region}. Set "region", or replace it.`,
      );
    }
  }

  warn(message: string): void {
    if (this.warned.has(message)) return;
    this.warned.add(message);
    this.host.warn(this.secrets.redact(message));
  }

  note(message: string): void {
    this.host.note?.(this.secrets.redact(message));
  }

  async beforeWrite(): Promise<void> {
    if (this.operation === "preview" || this.operation === "refresh") throw new Error(`A ${this.operation} wrote`);
    await this.host.confirmAlive?.();
    this.signal.throwIfAborted();
    this.beganWriting = true;
  }

  /** Does the work under `timeout`, which also cuts short a request that is in flight. */
  async perform<T>(work: () => Promise<T>): Promise<T> {
    const limit = Math.min(this.timeoutMs ?? Infinity, LONGEST_TIMER);
    const timer = setTimeout(() => this.stop.abort(this.wait.timedOut()), limit).unref();
    try {
      return await work();
    } finally {
      clearTimeout(timer);
      this.stop.abort(new UserError("the operation has ended"));
    }
  }

  /** The error as the user should see it: it names the object, says what happens next, and holds no secret. */
  explain(error: unknown): Error {
    const redact = (text: string): string => this.secrets.redact(text);
    if (error instanceof ArgumentError) {
      return new ArgumentError(error.problems.map(({ path, message }) => ({ path, message: redact(message) })));
    }
    const subject = this.resource.subject(this.args);
    if (!(error instanceof UserError)) {
      const detail = error instanceof Error ? error.stack : String(error);
      return new Error(redact(`${subject}: unexpected error, which is a bug in eks-converge: ${detail}`));
    }
    const next = this.operation === "apply" ? `\n${this.resource.afterFailure}` : "";
    const again = this.operation === "destroy" ? "\nThe resource is not destroyed; running again resumes." : "";
    // Resources may share one error, so it is copied, with its class.
    const copy: UserError = Object.assign(Object.create(Object.getPrototypeOf(error)), error);
    copy.message = redact(`${subject}: ${error.message}${next}${again}`);
    copy.stack = copy.message;
    return copy;
  }
}
