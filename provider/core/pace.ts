import type { Clock } from "./clock";
import { SECOND } from "./duration";

/** Spaces requests out evenly after the first `burst`, so that work that overlaps stays under a service's rate limit. */
export class Pace {
  private nextAt = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly perSecond: number,
    private readonly burst = 1,
  ) {}

  async turn(signal: AbortSignal): Promise<void> {
    const now = this.clock.now();
    const interval = SECOND / this.perSecond;
    const at = Math.max(now - (this.burst - 1) * interval, this.nextAt);
    this.nextAt = at + interval;
    if (at > now) await this.clock.sleep(at - now, signal);
  }
}
