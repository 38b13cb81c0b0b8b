import { setMaxListeners } from "node:events";
import { abortable, type Clock } from "../core/clock";
import { formatDuration, SECOND } from "../core/duration";
import { Obstacle } from "../core/errors";
import type { Poll } from "../core/wait";
import { AccessObstacle } from "./errors";
import { ProbeBudget } from "./probe-budget";
import { ProbeWindow } from "./probe-window";

/** 25 connections a second for each address. */
const FILLING_INTERVAL = 40;
/** While an address is failing there is no window to fill, only its recovery to notice. */
const FAILING_INTERVAL = 200;
/** Each refused login costs EKS a call to STS. */
const REFUSED_INTERVAL = SECOND;
const RESOLVE_INTERVAL = SECOND;
/** How often a wait reports the probes' verdict. */
const REPORT_INTERVAL = SECOND / 2;
/** An endpoint that flaps often has a streak a few probes longer than its last, and that is no progress. */
const PROGRESS_STEP = 400;
/** An address that has just been proved stable needs only this long a streak, to show that nothing has broken since. */
const CONFIRMATION = 100;

export interface Prober {
  /** What the endpoint's name resolves to now. */
  addresses(): Promise<string[]>;
  /** One check on fresh connections, under a deadline of its own. Throws an `Obstacle` unless it succeeds. */
  probe(address: string, signal: AbortSignal): Promise<void>;
  /** Whether the failure says only that this machine has no route to such an address. */
  isUnroutable(address: string, obstacle: Obstacle): boolean;
  /** The likely cause when the look-up or the probes get no answer, and what to do. */
  advise(layer: "DNS" | "TCP"): string;
  /** What is probed, as a status names it. By default "the endpoint". */
  readonly subject?: string;
  /** The shortest streak that each of this many addresses needs, if not the window's default. */
  minProbes?(addresses: number): number;
  /** For probes under a rate limit. Resolves when one may begin, to a function to call when it has ended. */
  turn?: ((signal: AbortSignal) => Promise<() => void>) | undefined;
}

export interface Stability {
  /** What is in the way, or else how far the window has come. */
  readonly status: string | Obstacle;
  /** The longest that all addresses have been seen stable together. The window makes progress when this grows. */
  readonly longestMs: number;
  /** The window was already filling at the last report, and nothing has failed since. */
  readonly recovering?: boolean;
}

interface Target {
  readonly address: string;
  readonly window: ProbeWindow;
  /** Set unless the latest probe to end succeeded. */
  obstacle?: Obstacle | undefined;
}

/** Probes every address of an endpoint in the background, until it is stopped. */
export class StabilityWatch {
  private readonly targets = new Map<string, Target>();
  private readonly stopped = new AbortController();
  private unresolved: Obstacle | undefined;
  private lastFailure: { readonly obstacle: Obstacle; reported: boolean } | undefined;
  private longestMs = 0;
  private fatal: unknown;
  /** The length of the streak at the last report. */
  private reportedMs = 0;
  private wake: (() => void) | undefined;

  constructor(
    private readonly prober: Prober,
    private readonly stableForMs: number,
    private readonly clock: Clock,
    private readonly budget = new ProbeBudget(clock),
    /** The addresses that another watch has just proved stable. A failure empties the set, for all who share it. */
    private readonly proved = new Set<string>(),
  ) {
    // Every probe that is under way listens to it.
    setMaxListeners(0, this.stopped.signal);
    this.inBackground(this.keepResolving());
  }

  stop(): void {
    this.stopped.abort();
  }

  isStable(): boolean {
    const now = this.clock.now();
    const routable = this.routable();
    const holds = ({ address, window }: Target): boolean => {
      const { stable, unbroken, streakMs = 0 } = window.state(now);
      return stable || (this.proved.has(address) && unbroken && streakMs >= CONFIRMATION);
    };
    return routable.length > 0 && routable.every(holds);
  }

  /** The addresses that have passed a whole window of this watch. */
  stableAddresses(): string[] {
    const now = this.clock.now();
    return this.routable().flatMap(({ address, window }) => (window.state(now).stable ? address : []));
  }

  /** One attempt of a wait for stability. After a change of `epoch`, a streak that was reached before is progress again. */
  async poll(signal: AbortSignal, epoch = ""): Promise<Poll<never>> {
    await this.settle(REPORT_INTERVAL, signal);
    const { status, longestMs, recovering } = this.report();
    const reached = longestMs > 0 ? `stable for ${longestMs} ms ${epoch}` : undefined;
    return { waiting: status, reached, recovering, paced: true };
  }

  /** Returns when the endpoint is stable, or after `ms`. */
  async settle(ms: number, signal: AbortSignal): Promise<void> {
    if (!this.fatal && !this.isStable()) {
      const { promise: woken, resolve } = Promise.withResolvers<void>();
      this.wake = resolve;
      await abortable(woken, signal).finally(this.clock.after(ms, resolve));
      this.wake = undefined;
    }
    if (this.fatal) throw this.fatal;
  }

  /** What has happened since the last call. Once a probe has failed, a window without progress is an `Obstacle`. */
  report(): Stability {
    const now = this.clock.now();
    const routable = this.routable();
    const streaks = routable.map(({ window }) => window.state(now).streakMs);
    const streakMs = routable.length > 0 ? Math.min(...streaks.map((ms) => ms ?? 0)) : 0;
    const progressed = streakMs >= this.longestMs + PROGRESS_STEP;
    if (progressed) this.longestMs = streakMs - (streakMs % PROGRESS_STEP);
    const { longestMs, lastFailure, reportedMs } = this;
    this.reportedMs = streakMs;

    if (lastFailure && !lastFailure.reported) {
      lastFailure.reported = true;
      return { longestMs, status: lastFailure.obstacle };
    }
    if (routable.length === 0) return { longestMs, status: this.withoutAddress() };
    const silent = routable[streaks.indexOf(undefined)];
    if (silent) return { longestMs, status: silent.obstacle ?? this.silenceOf(silent.address) };
    const stable = `${this.prober.subject ?? "the endpoint"} has been stable for ${formatDuration(streakMs)}`;
    if (progressed || !lastFailure) return { longestMs, status: stable };
    const recovering = reportedMs > 0 && streakMs >= reportedMs;
    // That failure is over, so its grace is not passed on.
    const { message, details } = lastFailure.obstacle;
    const advice = details.advice ?? this.prober.advise("TCP");
    return { longestMs, recovering, status: new Obstacle(`${stable}, after ${message}`, { advice }) };
  }

  private silenceOf(address: string): Obstacle {
    return new Obstacle(`no answer from ${address} yet`, { advice: this.prober.advise("TCP") });
  }

  private withoutAddress(): Obstacle {
    const [unroutable] = this.targets.values();
    if (!unroutable?.obstacle) {
      return this.unresolved ?? new Obstacle("DNS: no answer yet", { advice: this.prober.advise("DNS") });
    }
    const advice = `This machine has no route to any address of the endpoint. ${this.prober.advise("TCP")}`;
    return new Obstacle(unroutable.obstacle.message, { advice });
  }

  private routable(): Target[] {
    return [...this.targets.values()].filter(
      ({ address, obstacle }) => !(obstacle && this.prober.isUnroutable(address, obstacle)),
    );
  }

  private inBackground(work: Promise<void>): void {
    work.catch((error: unknown) => {
      this.fatal ??= error;
      this.wake?.();
    });
  }

  private async keepResolving(): Promise<void> {
    for (;;) {
      const addresses = await this.resolve();
      this.stopped.signal.throwIfAborted();
      for (const address of this.targets.keys()) if (!addresses.includes(address)) this.targets.delete(address);
      for (const address of addresses) if (!this.targets.has(address)) this.inBackground(this.keepProbing(address));
      await this.clock.sleep(RESOLVE_INTERVAL, this.stopped.signal);
    }
  }

  private async resolve(): Promise<string[]> {
    try {
      const addresses = await this.prober.addresses();
      this.unresolved = undefined;
      return addresses;
    } catch (error) {
      if (!(error instanceof Obstacle)) throw error;
      // A name that does not resolve is a failed probe of every address.
      this.unresolved = error;
      this.proved.clear();
      this.lastFailure = { obstacle: error, reported: false };
      return [];
    }
  }

  private async keepProbing(address: string): Promise<void> {
    const minProbes = (): number | undefined => this.prober.minProbes?.(Math.max(1, this.routable().length));
    const target: Target = { address, window: new ProbeWindow(this.stableForMs, minProbes) };
    this.targets.set(address, target);
    const { signal } = this.stopped;
    let lateMs = 0;
    while (this.targets.get(address) === target) {
      // When the process cannot afford every probe, those that fill a window go before those that await a recovery.
      await this.budget.limiter.turn(
        signal,
        intervalOf(target, this.clock.now()) === FILLING_INTERVAL ? "high" : "low",
      );
      const ended = this.prober.turn && (await this.prober.turn(signal));
      this.inBackground(this.budget.track(this.probe(target)).finally(ended));
      // The pause is shorter after one that ended late, so that delays do not add up.
      lateMs = await this.budget.pause(Math.max(0, intervalOf(target, this.clock.now()) - lateMs), signal);
    }
  }

  private async probe(target: Target): Promise<void> {
    const { address, window } = target;
    const probe = window.begin(this.clock.now());
    try {
      await this.prober.probe(address, this.stopped.signal);
      window.succeed(probe, this.clock.now());
      target.obstacle = undefined;
    } catch (error) {
      window.fail(probe);
      if (!(error instanceof Obstacle)) throw error;
      target.obstacle = error;
      if (!this.prober.isUnroutable(address, error)) {
        this.lastFailure = { obstacle: error, reported: false };
        this.proved.clear();
      }
    }
    if (this.wake && this.isStable()) this.wake();
  }
}

function intervalOf({ obstacle, window }: Target, now: number): number {
  if (obstacle instanceof AccessObstacle) return REFUSED_INTERVAL;
  if (obstacle?.details.retryAfterMs) return obstacle.details.retryAfterMs;
  return window.state(now).failing ? FAILING_INTERVAL : FILLING_INTERVAL;
}
