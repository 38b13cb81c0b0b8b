import type { Clock } from "./clock";
import { SECOND } from "./duration";

/** Spaces requests out evenly, so that work that overlaps stays under a service's rate limit. */
export class Pace {
  private nextAt = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly perSecond: number,
  ) {}

  async turn(signal: AbortSignal): Promise<void> {
    const now = this.clock.now();
    const at = Math.max(now, this.nextAt);
    this.nextAt = at + SECOND / this.perSecond;
    if (at > now) await this.clock.sleep(at - now, signal);
  }
}
