import type { Clock } from "../core/clock";
import { SECOND } from "../core/duration";
import { Limiter } from "../core/limiter";
import type { Runtime } from "../core/runtime";

/**
 * The least rate serves six addresses in full, and the burst lets a process whose timers fire late catch up. No probe
 * waits more than a second, so that even a crowd fills its windows well within `stallTimeout`.
 */
const LIMITS = { perSecond: 250, range: [150, 1000], burst: 50, longestWaitMs: SECOND } as const;
/** A probe holds about 60 KB until it ends, so a crowd whose probes hang must not speed up for being idle. */
const MANY_UNDER_WAY = 400;
const ADJUST_INTERVAL = 250;
/** How late timers fire, on average, in a process that has time to spare and in one that is overloaded. */
const DELAY = { idle: 25, overloaded: 60 };

/**
 * The limiter of a process's probes. Each probe is a TLS handshake, so the rate follows the delay of the event loop. A
 * slower window needs as many probes, and so spans more time.
 */
export class ProbeBudget {
  readonly limiter: Limiter;
  private underWay = 0;
  private delays = { since: -Infinity, totalMs: 0, count: 0, usedUp: false };

  constructor(private readonly clock: Clock) {
    this.limiter = new Limiter(clock, LIMITS);
  }

  /** The one budget of this process. */
  static of(runtime: Runtime): ProbeBudget {
    return runtime.shared(["probe-budget"], () => new ProbeBudget(runtime.clock));
  }

  /** Counts a probe as under way until it ends. */
  async track(probe: Promise<void>): Promise<void> {
    this.underWay++;
    await probe.finally(() => this.underWay--);
  }

  /** Sleeps between two probes of one address, and returns how late it woke. */
  async pause(ms: number, signal: AbortSignal): Promise<number> {
    const due = this.clock.now() + ms;
    await this.clock.sleep(ms, signal);
    const now = this.clock.now();
    const lateMs = Math.max(0, now - due);
    const { delays } = this;
    delays.totalMs += lateMs;
    delays.count++;
    delays.usedUp ||= this.limiter.isBusy;
    if (now - delays.since < ADJUST_INTERVAL) return lateMs;

    this.delays = { since: now, totalMs: 0, count: 0, usedUp: false };
    const meanMs = delays.totalMs / delays.count;
    // A rate that was not used up says nothing about a higher one.
    if (meanMs < DELAY.idle && delays.usedUp && this.underWay < MANY_UNDER_WAY) this.limiter.scaleRate(1.1);
    if (meanMs > DELAY.overloaded) this.limiter.scaleRate(0.8);
    return lateMs;
  }
}
