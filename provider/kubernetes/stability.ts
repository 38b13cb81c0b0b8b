import type { Clock } from "../core/clock";
import { formatDuration, SECOND } from "../core/duration";
import { Obstacle } from "../core/errors";
import { AccessObstacle } from "./errors";
import { ProbeBudget } from "./probe-budget";
import { ProbeWindow } from "./probe-window";

/** 25 connections a second for each address. */
const TICK = 40;
/** While an address answers nothing there is no window to fill, only its recovery to notice. */
const DARK_INTERVAL = 200;
const DARK_AFTER = 5 * SECOND;
/** Each refused login costs EKS a call to STS. */
const REFUSED_INTERVAL = SECOND;
const RESOLVE_INTERVAL = SECOND;
const REPLY_MARGIN = 250;

export interface Prober {
  /** What the endpoint's name resolves to now. */
  addresses(): Promise<string[]>;
  /** One request on a fresh connection. Throws an `Obstacle` unless it succeeds. */
  probe(address: string, signal: AbortSignal): Promise<void>;
  /** Whether the failure says only that this machine has no route to such an address. */
  isUnroutable(address: string, obstacle: Obstacle): boolean;
}

interface Target {
  readonly window: ProbeWindow;
  probedAt: number;
  answeredAt: number;
  replyMs: number;
  obstacle: Obstacle | undefined;
}

function intervalOf({ obstacle, answeredAt }: Target, now: number): number {
  if (obstacle instanceof AccessObstacle) return REFUSED_INTERVAL;
  return now - answeredAt > DARK_AFTER ? DARK_INTERVAL : 0;
}

/** Probes every address of an endpoint in the background, until it is stopped. */
export class StabilityWatch {
  private readonly targets = new Map<string, Target>();
  private readonly stopped = new AbortController();
  private unresolved: Obstacle | undefined;
  private recentObstacle: Obstacle | undefined;
  private lastObstacle: Obstacle | undefined;
  private fatal: unknown;

  constructor(
    private readonly prober: Prober,
    private readonly stableForMs: number,
    private readonly clock: Clock,
    private readonly budget = new ProbeBudget(),
  ) {
    budget.join(this);
    void this.repeat(
      () => RESOLVE_INTERVAL,
      () => this.resolve(),
    );
    void this.repeat(
      () => this.tick(),
      async () => this.probeAll(),
    );
  }

  stop(): void {
    this.budget.leave(this);
    this.stopped.abort();
  }

  demand(): number {
    const now = this.clock.now();
    let demand = 0;
    for (const target of this.targets.values()) demand += TICK / Math.max(TICK, intervalOf(target, now));
    return demand;
  }

  isStable(): boolean {
    const now = this.clock.now();
    const routable = this.routable();
    return (
      !this.unresolved &&
      routable.length > 0 &&
      routable.every(({ window, replyMs }) => window.isStable(now, 2 * replyMs + REPLY_MARGIN))
    );
  }

  /** Returns when the endpoint is stable, or after `ms`. */
  async settle(ms: number, signal: AbortSignal): Promise<void> {
    const until = this.clock.now() + ms;
    while (!this.fatal && !this.isStable() && this.clock.now() < until) await this.clock.sleep(this.tick() / 2, signal);
    if (this.fatal) throw this.fatal;
  }

  /** What got in the way since the last call, or else how far the window has come. */
  status(): string | Obstacle {
    const streaks = this.routable().map(({ window }) => window.streak());
    const unanswered = streaks.length === 0 || streaks.some(({ probes }) => probes === 0);
    const anyObstacle = [...this.targets.values()].find(({ obstacle }) => obstacle)?.obstacle;
    const obstacle = this.recentObstacle ?? (unanswered ? (this.lastObstacle ?? anyObstacle) : undefined);
    this.recentObstacle = undefined;
    if (obstacle) return obstacle;
    if (unanswered) return "the endpoint has not answered yet";
    const ms = Math.min(...streaks.map((streak) => streak.ms));
    return `the endpoint has been stable for ${formatDuration(ms)}`;
  }

  private tick(): number {
    return TICK * this.budget.slowdown();
  }

  private routable(): Target[] {
    return [...this.targets]
      .filter(([address, { obstacle }]) => !(obstacle && this.prober.isUnroutable(address, obstacle)))
      .map(([, target]) => target);
  }

  private async repeat(intervalMs: () => number, work: () => Promise<void>): Promise<void> {
    try {
      for (;;) {
        await work();
        await this.clock.sleep(intervalMs(), this.stopped.signal);
      }
    } catch (error) {
      this.fatal ??= error;
    }
  }

  private async resolve(): Promise<void> {
    try {
      const addresses = await this.prober.addresses();
      this.unresolved = undefined;
      for (const address of this.targets.keys()) if (!addresses.includes(address)) this.targets.delete(address);
      for (const address of addresses) if (!this.targets.has(address)) this.targets.set(address, this.newTarget());
    } catch (error) {
      if (!(error instanceof Obstacle)) throw error;
      // A name that does not resolve is a failed probe of every address.
      this.targets.clear();
      this.unresolved = this.recentObstacle = this.lastObstacle = error;
    }
  }

  private newTarget(): Target {
    const window = new ProbeWindow(this.stableForMs);
    return { window, probedAt: -Infinity, answeredAt: this.clock.now(), replyMs: 0, obstacle: undefined };
  }

  private probeAll(): void {
    const now = this.clock.now();
    for (const [address, target] of this.targets) {
      if (now - target.probedAt >= intervalOf(target, now)) void this.probe(address, target);
    }
  }

  private async probe(address: string, target: Target): Promise<void> {
    target.probedAt = this.clock.now();
    const probe = target.window.begin(target.probedAt);
    try {
      await this.prober.probe(address, this.stopped.signal);
      probe.succeeded = true;
      target.answeredAt = this.clock.now();
      target.replyMs = target.answeredAt - probe.startedAt;
      target.obstacle = undefined;
    } catch (error) {
      target.window.fail(probe);
      if (!(error instanceof Obstacle)) {
        this.fatal ??= error;
        return;
      }
      target.obstacle = error;
      if (!this.prober.isUnroutable(address, error)) this.recentObstacle = this.lastObstacle = error;
    }
  }
}
