/** A stand-in's time. It is the machine's, real or simulated, until it is skewed. */
export class SkewedClock {
  /** How far the machine's clock is ahead of the cloud's. Negative if it is behind. Assign another at any time. */
  skewMs: number;
  readonly now: () => number;

  constructor({ now = Date.now, skewMs = 0 }: ClockOptions) {
    this.skewMs = skewMs;
    this.now = () => now() - this.skewMs;
  }
}

export interface ClockOptions {
  /** The machine's time in milliseconds. */
  now?: () => number;
  skewMs?: number;
}
