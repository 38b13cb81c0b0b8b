import type { CommonArgs } from "./arguments";
import type { Claimant } from "./claims";
import { parseDuration, SECOND } from "./duration";
import { identityOf, isEdited } from "./edits";
import { ArgumentError, UserError } from "./errors";
import type { Host, Request } from "./host";
import type { Change, FinishedStep, Goal, Step } from "./plan";
import { mask } from "./render";
import type { Resource, Task } from "./resource";
import type { Outcome, Pin, Run } from "./run";
import type { Runtime } from "./runtime";
import { Secrets } from "./secrets";
import type { State } from "./state";
import { GIVE_UP_AFTER, userAllowsGivingUp, waysOut } from "./unreachable";
import { forStored, parseArguments } from "./validate";
import { digest, type Values } from "./values";
import { Waiter } from "./wait";

/** How long a preview waits for an answer. */
const ANSWER_LIMIT = 10 * SECOND;

const VERBS = {
  preview: { goal: "present", readOnly: true, asStored: false, answerMs: ANSWER_LIMIT },
  apply: { goal: "present", readOnly: false, asStored: false, answerMs: undefined },
  refresh: { goal: "present", readOnly: true, asStored: true, answerMs: ANSWER_LIMIT },
  previewDestroy: { goal: "absent", readOnly: true, asStored: true, answerMs: ANSWER_LIMIT },
  destroy: { goal: "absent", readOnly: false, asStored: true, answerMs: undefined },
  task: { goal: "present", readOnly: true, asStored: false, answerMs: undefined },
} as const;

/** Gives a resource or a task its `Run`, and keeps secrets out of all its messages. */
export class ActiveRun implements Run<CommonArgs, Values> {
  readonly args: CommonArgs;
  readonly claim: Claimant;
  readonly secrets: Secrets;
  readonly prior: Outcome<Values, unknown> | undefined;
  readonly edited: boolean;
  readonly storedInputs: Values | undefined;
  readonly goal: Goal;
  readonly readOnly: boolean;
  readonly asStored: boolean;
  readonly runtime: Runtime;
  readonly providerConfig: Values;
  readonly wait: Waiter;
  readonly signal: AbortSignal;
  readonly pinned: Pin | undefined;
  /** The arguments that now name another place than the stored resource's. */
  readonly movedArguments = new Set<string>();
  readonly finished: FinishedStep<unknown>[] = [];
  /** The steps of the latest plan that have not finished. */
  pending = new Set<Step<unknown>>();
  /** Set while core runs a plan's steps, which is the only time when anything may write. */
  runningSteps = false;
  /** The live state that the latest plan was made from. */
  observed: unknown;
  actingIn: Pin | undefined;
  beganWriting = false;
  discardedMemory: { readonly instead: unknown } | undefined;
  private readonly stop = new AbortController();
  private readonly timeoutMs: number | undefined;
  private readonly warned = new Set<string>();

  constructor(
    private readonly verb: keyof typeof VERBS,
    private readonly task: Task & Partial<Pick<Resource, "replaceOn" | "leftIfDestroyFails" | "halfDone">>,
    readonly host: Host,
    request: Request,
    state: State | undefined,
  ) {
    const { answerMs, ...traits } = VERBS[verb];
    ({ goal: this.goal, readOnly: this.readOnly, asStored: this.asStored } = traits);
    this.args = parseArguments(this.asStored ? forStored(task) : task, request.inputs, request.secretPaths);
    this.secrets = new Secrets(request.inputs, request.secretPaths, task.args, host.secretsUnmarked);
    // Messages also name what is being changed or removed, so the stored inputs' secrets are masked too.
    if (state) this.secrets.addInputs(state.inputs, state.secretPaths);
    const { owner, timeout, stallTimeout } = this.args;
    const named = owner !== undefined && this.secrets.covers("owner") ? `secret:${digest(owner)}` : owner;
    this.prior = state?.outputs && { outputs: state.outputs, memory: state.memory };
    this.edited = isEdited(request, state, verb === "preview" ? identityOf(task) : []);
    this.storedInputs = state?.inputs;
    this.claim = {
      owner: named ?? state?.owner ?? request.owner,
      instance: state?.instance ?? request.instance,
      creating: this.prior === undefined,
    };
    this.pinned = state?.pin;
    this.runtime = host.runtime;
    this.providerConfig = host.providerConfig ?? {};
    this.signal = AbortSignal.any([host.signal, this.stop.signal]);
    this.timeoutMs = timeout === undefined || answerMs !== undefined ? undefined : parseDuration(timeout);
    const mayGiveUp = this.goal === "absent" && (userAllowsGivingUp() || task.leftIfDestroyFails !== undefined);
    const stallTimeoutMs = Math.min(parseDuration(stallTimeout), mayGiveUp ? GIVE_UP_AFTER : Infinity);
    const redact = (text: string): string => this.secrets.redact(text);
    this.wait = new Waiter(
      { timeoutMs: this.timeoutMs, stallTimeoutMs, answerMs, skipGrace: verb === "task" || host.skipGrace },
      {
        clock: host.runtime.clock,
        random: host.runtime.random,
        signal: this.signal,
        progress: (status, advice, unchanged) =>
          this.signal.aborted || host.progress(redact(status), advice && redact(advice), unchanged),
      },
    );
  }

  get subject(): string {
    return this.secrets.redact(this.task.subject(this.args));
  }

  pin(pin: Pin): void {
    this.actingIn = pin;
  }

  moved(argument: string, message: string): void {
    if (!this.task.replaceOn?.length) return;
    if (!this.readOnly) throw new UserError(message);
    this.movedArguments.add(argument);
  }

  discardMemory(instead?: unknown): void {
    this.discardedMemory = { instead };
  }

  settle(ms: number): Promise<void> {
    this.host.settling?.();
    return this.runtime.clock.sleep(ms, this.signal);
  }

  warn(message: string): void {
    if (this.warned.has(message)) return;
    this.warned.add(message);
    this.host.warn(this.secrets.redact(message), this.subject);
  }

  note(message: string): void {
    this.host.note?.(this.secrets.redact(message), this.subject);
  }

  noteDone(message: string): void {
    if (this.host.logDone) this.host.logDone(this.secrets.redact(message));
    else this.note(message);
  }

  mask(change: Change): Change {
    return mask(change, this.secrets);
  }

  async beforeWrite(): Promise<void> {
    await this.host.confirmAlive?.();
    this.signal.throwIfAborted();
    this.wait.throwIfAbandoned();
    if (!this.runningSteps) throw new Error(`A write was attempted outside a step, during ${this.verb}`);
    this.beganWriting = true;
  }

  /** Does the work under `timeout`, which also cuts short a request that is in flight. */
  async perform<T>(work: () => Promise<T>): Promise<T> {
    const timeOut = (): void => this.stop.abort(this.wait.timedOut());
    const cancel = this.timeoutMs === undefined ? undefined : this.runtime.clock.after(this.timeoutMs, timeOut);
    try {
      return await work();
    } finally {
      cancel?.();
      this.stop.abort(new UserError("the operation has ended"));
    }
  }

  /** The error as the user should see it: it names the object, says what happens next, and holds no secret. */
  explain(error: unknown): Error {
    const redact = (text: string): string => this.secrets.redact(text);
    if (error instanceof ArgumentError) {
      return new ArgumentError(error.problems.map(({ path, message }) => ({ path, message: redact(message) })));
    }
    const { subject } = this;
    if (!(error instanceof UserError)) {
      const detail = error instanceof Error ? error.stack : String(error);
      return new Error(redact(`${subject}: unexpected error, which is a bug in eks-converge: ${detail}`));
    }
    const interrupted = error === this.host.signal.reason;
    const message = interrupted ? error.message.replace(/\.$/, "") + this.wait.status.whileWaiting() : error.message;
    // Resources may share one error, so it is copied, with its class.
    const copy: UserError = Object.assign(Object.create(Object.getPrototypeOf(error)), error);
    copy.parts = { subject, detail: redact([message, ...this.whatNext(error)].join("\n")) };
    copy.message = `${subject}: ${copy.parts.detail}`;
    copy.stack = copy.message;
    return copy;
  }

  private whatNext(error: UserError): string[] {
    if (this.wait.observeOnly) return [];
    const halfDone = this.task.halfDone?.(this.observed, this.goal, this) ?? [];
    if (this.verb === "destroy") return [waysOut(error, this.host.forgetCommand), halfDone].flat();
    return [halfDone, this.task.afterFailure].flat();
  }
}
