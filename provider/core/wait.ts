import { AsyncLocalStorage } from "node:async_hooks";
import { abortable, type Clock } from "./clock";
import { formatDuration, SECOND } from "./duration";
import { GaveUpError, Obstacle } from "./errors";

/** One look at the thing waited for. A look that finds something in the way throws an `Obstacle` instead. */
export type Poll<T> =
  | { readonly done: T }
  /** Work is going on, so time spent here is no stall. */
  | { readonly working: string }
  /** No progress yet unless `progressed`, from a step that paces itself and so is called again at once, even after an obstacle. */
  | { readonly settling: string | Obstacle; readonly progressed?: boolean };

export interface WaitLimits {
  readonly timeoutMs: number | undefined;
  readonly stallTimeoutMs: number;
}

export interface WaitContext {
  readonly clock: Clock;
  readonly random: () => number;
  readonly signal: AbortSignal;
  readonly progress: (status: string) => void;
}

interface Stall {
  since: number;
  readonly graceSince: Map<string, number>;
}

const FIRST_RETRY = 200;
const LONGEST_RETRY = 4 * SECOND;
const SHORTEST_POLL = 500;
/** Leaves a second for the request, so that polls stay within 10 s of each other. */
const LONGEST_POLL = 9 * SECOND;
/** Without a terminal every status is a line in a log, so one that has not changed is repeated only this often. */
const REPEAT_STATUS = 5 * SECOND;

class PollAgain extends Error {
  constructor(readonly pauseMs: number) {
    super();
  }
}

/** A retry inside a wait spends that wait's `stallTimeout`, not a fresh one. */
const enclosingStall = new AsyncLocalStorage<Stall>();

/** The package is ESM only, and even a repeated `import()` is slow. */
let retrying: Promise<typeof import("p-retry", { with: { "resolution-mode": "import" }})> | undefined;

/** The one wait loop. It serves a single operation on a single resource, and holds that operation's limits. */
export class Waiter {
  private readonly startedAt: number;
  private lastSeen = "";
  private shown = { at: -Infinity, status: "" };

  constructor(
    private readonly limits: WaitLimits,
    private readonly context: WaitContext,
  ) {
    this.startedAt = context.clock.now();
  }

  /** Repeats `request` while it throws an `Obstacle`. */
  retry<T>(phase: string, request: () => Promise<T>): Promise<T> {
    return this.until(phase, async () => ({ done: await request() }));
  }

  /** Repeats `step` until it is done. Running out of time is always an error. */
  async until<T>(phase: string, step: () => Promise<Poll<T>>): Promise<T> {
    retrying ??= import("p-retry");
    const { default: pRetry } = await retrying;
    const { clock, random, signal } = this.context;
    const began = clock.now();
    const stall: Stall = { since: enclosingStall.getStore()?.since ?? began, graceSince: new Map() };
    let failures = 0;

    const attempt = async (): Promise<T> => {
      signal.throwIfAborted();
      const poll = await abortable(enclosingStall.run(stall, step), signal);
      if ("done" in poll) return poll.done;
      const seen = "working" in poll ? poll.working : poll.settling;
      failures = 0;
      this.report(phase, seen instanceof Obstacle ? seen.message : seen);
      if (seen instanceof Obstacle) this.patienceLeft(phase, seen, stall);
      else stall.graceSince.clear();
      if ("settling" in poll && poll.progressed) stall.since = clock.now();
      if ("settling" in poll) throw new PollAgain(0);
      const interval = Math.min(LONGEST_POLL, Math.max(SHORTEST_POLL, (clock.now() - began) / 8));
      throw new PollAgain(interval * (0.85 + 0.15 * random()));
    };

    const pauseAfter = async (error: Error): Promise<void> => {
      if (error instanceof PollAgain) {
        await this.pause(error.pauseMs);
        if (error.pauseMs > 0) stall.since = clock.now();
      } else if (error instanceof Obstacle) {
        this.report(phase, error.message);
        const backoff = Math.min(LONGEST_RETRY, FIRST_RETRY * 2 ** failures++) * (0.5 + 0.5 * random());
        await this.pause(Math.min(backoff, this.patienceLeft(phase, error, stall)));
      } else {
        throw error;
      }
    };

    // The pauses are ours, so that they follow the injected clock.
    return pRetry(attempt, { retries: Infinity, minTimeout: 0, onFailedAttempt: ({ error }) => pauseAfter(error) });
  }

  /** Shows the phase, the time so far and what was last seen. */
  report(phase: string, seen: string): void {
    const now = this.context.clock.now();
    const status = `${phase}: ${seen}`;
    this.lastSeen = ` while ${phase}. Last seen: ${seen}`;
    if (now - this.shown.at < (status === this.shown.status ? REPEAT_STATUS : SECOND)) return;
    this.shown = { at: now, status };
    const elapsed = Math.floor((now - this.startedAt) / SECOND) * SECOND;
    this.context.progress(`${phase} (${formatDuration(elapsed)}): ${seen}`);
  }

  timedOut(): GaveUpError {
    return new GaveUpError(`timed out after ${formatDuration(this.limits.timeoutMs ?? 0)}${this.lastSeen}.`);
  }

  private async pause(ms: number): Promise<void> {
    const { clock, signal } = this.context;
    const left = this.startedAt + (this.limits.timeoutMs ?? Infinity) - clock.now();
    if (left <= 0) throw this.timedOut();
    if (ms > 0) await clock.sleep(Math.min(ms, left), signal);
  }

  private patienceLeft(phase: string, obstacle: Obstacle, stall: Stall): number {
    const now = this.context.clock.now();
    const { advice, grace } = obstacle.details;
    if (advice) this.lastSeen += `. ${advice.replace(/\.$/, "")}`;
    let left = stall.since + this.limits.stallTimeoutMs - now;
    if (grace) {
      const since = stall.graceSince.get(grace.kind) ?? now;
      stall.graceSince.set(grace.kind, since);
      left = Math.min(left, since + grace.ms - now);
    }
    if (left > 0) return left;
    const stalled = formatDuration(now - stall.since);
    throw new GaveUpError(
      `no progress for ${stalled} while ${phase}. Last seen: ${obstacle.message}.${advice ? `\n${advice}` : ""}`,
    );
  }
}
