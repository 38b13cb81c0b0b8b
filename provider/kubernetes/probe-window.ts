/**
 * An endpoint that drops a quarter of its connections passes this many in a row once in 30 million tries,
 * however short `stableFor` is.
 */
const MIN_PROBES = 60;

export interface Probe {
  readonly startedAt: number;
  succeeded: boolean;
}

/**
 * The probes of one address since its last failure, in the order they began. Probes overlap, so a failure counts from
 * when the probe began, not from when it gave up: one that hangs holds back only the windows that contain it.
 */
export class ProbeWindow {
  private probes: Probe[] = [];

  constructor(private readonly stableForMs: number) {}

  begin(now: number): Probe {
    const probe = { startedAt: now, succeeded: false };
    this.probes.push(probe);
    return probe;
  }

  fail(probe: Probe): void {
    this.probes = this.probes.slice(this.probes.indexOf(probe) + 1);
  }

  /** The latest unbroken run of successes. */
  streak(): { readonly probes: number; readonly ms: number } {
    const last = this.probes.findLastIndex((probe) => probe.succeeded);
    const first = this.probes.findLastIndex((probe, index) => index < last && !probe.succeeded) + 1;
    const ms = (this.probes[last]?.startedAt ?? 0) - (this.probes[first]?.startedAt ?? 0);
    return last < 0 ? { probes: 0, ms: 0 } : { probes: last - first + 1, ms };
  }

  /** An old streak does not count once later probes have gone unanswered for longer than a reply should take. */
  isStable(now: number, replyMs: number): boolean {
    const { probes, ms } = this.streak();
    const next = this.probes[this.probes.findLastIndex((probe) => probe.succeeded) + 1];
    return probes >= MIN_PROBES && ms >= this.stableForMs && (!next || now - next.startedAt <= replyMs);
  }
}
