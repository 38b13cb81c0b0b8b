import type { Clock } from "./clock";
import { SECOND } from "./duration";
import { Obstacle } from "./errors";
import { Progress } from "./progress";

const REMEMBER_FOR = 30 * SECOND;
const EVERY_REQUEST = "";

/** A request that a preview has only just given up on. A preview gives up on it at once; an apply tries again. */
export class DeadEnd extends Obstacle {}

/**
 * The requests to one server that previews have given up on. Hosts preview one resource after another, and each would
 * otherwise spend its whole time limit on the same request.
 */
export class DeadEnds {
  private readonly known = new Map<string, { readonly obstacle: DeadEnd; readonly until: number }>();
  /** For each wait, the requests whose latest attempt is under way or has failed. */
  private readonly unanswered = new WeakMap<Progress, Map<string, Obstacle>>();

  /** `blocksAll` says whether an obstacle would meet every request to the server. */
  constructor(
    private readonly clock: Clock,
    private readonly blocksAll: (obstacle: Obstacle) => boolean = () => false,
  ) {}

  /** Makes one attempt at `request`. */
  async attempt<T>(request: string, send: () => Promise<T>): Promise<T> {
    const wait = Progress.current();
    if (!wait?.waiter.observeOnly) return send();
    for (const known of [this.known.get(EVERY_REQUEST), this.known.get(request)]) {
      if (known && this.clock.now() < known.until) throw known.obstacle;
    }

    const unanswered = this.unansweredIn(wait);
    const answered = (): void => {
      for (const [other, obstacle] of unanswered) {
        if (other === request || this.blocksAll(obstacle)) unanswered.delete(other);
      }
    };
    if (!unanswered.has(request)) unanswered.set(request, new Obstacle(`${request}: no reply`));
    try {
      const reply = await send();
      answered();
      return reply;
    } catch (error) {
      if (error instanceof Obstacle) unanswered.set(request, error);
      else answered();
      throw error;
    }
  }

  private unansweredIn(wait: Progress): Map<string, Obstacle> {
    const existing = this.unanswered.get(wait);
    if (existing) return existing;
    const unanswered = new Map<string, Obstacle>();
    this.unanswered.set(wait, unanswered);
    wait.onGiveUp.add(() => {
      const until = this.clock.now() + REMEMBER_FOR;
      for (const [request, failure] of unanswered) {
        const obstacle = new DeadEnd(failure.message, failure.details);
        this.known.set(this.blocksAll(failure) ? EVERY_REQUEST : request, { obstacle, until });
      }
    });
    return unanswered;
  }
}
