import type { Clock } from "../core/clock";
import { SECOND } from "../core/duration";

/** Probes a second. The least serves four addresses at full rate. */
const RATE = { least: 100, first: 250, most: 1000 };
/** A probe holds about 60 KB until it ends, so a crowd whose probes hang must not speed up for being idle. */
const MANY_UNDER_WAY = 400;
/** A probe a second, so that even a crowd fills its windows well within `stallTimeout`. */
const LONGEST_INTERVAL = SECOND;
const ADJUST_INTERVAL = 250;
/** How late timers fire, on average, in a process that has time to spare and in one that is overloaded. */
const DELAY = { idle: 25, overloaded: 100 };

/**
 * Shares the probes of one process between its addresses. Each probe is a TLS handshake, so the total rate follows
 * the delay of the event loop. All addresses slow down alike and none queues, so one that never answers cannot keep
 * another from its turn. A slower window needs as many probes, and so spans more time.
 */
export class ProbeBudget {
  private rate = RATE.first;
  /** The probes a second that the addresses ask for. */
  private demand = 0;
  private underWay = 0;
  private delays = { since: -Infinity, totalMs: 0, count: 0 };

  constructor(private readonly clock: Clock) {}

  /** Counts a probe as under way until it ends. */
  async track(probe: Promise<void>): Promise<void> {
    this.underWay++;
    await probe.finally(() => this.underWay--);
  }

  /** Sleeps between two probes of one address: for `intervalMs`, or longer if the process cannot afford that. */
  async pause(intervalMs: number, signal: AbortSignal): Promise<void> {
    const wanted = SECOND / intervalMs;
    this.demand += wanted;
    try {
      const ms = Math.max(intervalMs, Math.min(LONGEST_INTERVAL, (intervalMs * this.demand) / this.rate));
      const due = this.clock.now() + ms;
      await this.clock.sleep(ms, signal);
      this.adjust(this.clock.now() - due);
    } finally {
      this.demand -= wanted;
    }
  }

  private adjust(delayMs: number): void {
    const now = this.clock.now();
    this.delays.totalMs += delayMs;
    this.delays.count++;
    if (now - this.delays.since < ADJUST_INTERVAL) return;
    const meanMs = this.delays.totalMs / this.delays.count;
    this.delays = { since: now, totalMs: 0, count: 0 };
    // A rate that was not used up says nothing about a higher one.
    const mayGrow = meanMs < DELAY.idle && this.demand > this.rate && this.underWay < MANY_UNDER_WAY;
    if (mayGrow) this.rate = Math.min(RATE.most, this.rate * 1.1);
    if (meanMs > DELAY.overloaded) this.rate = Math.max(RATE.least, this.rate * 0.8);
  }
}
