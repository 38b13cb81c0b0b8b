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

  constructor(private readonly clock: Clock) {}

  /** Makes one attempt at `request`. `blocksAll` says whether an obstacle would meet every request to the server. */
  async attempt<T>(request: string, send: () => Promise<T>, blocksAll?: (obstacle: Obstacle) => boolean): Promise<T> {
    const wait = Progress.current();
    if (!wait?.waiter.observeOnly) return send();
    for (const known of [this.known.get(EVERY_REQUEST), this.known.get(request)]) {
      if (known && this.clock.now() < known.until) throw known.obstacle;
    }

    let failure = new Obstacle(`${request}: no reply`);
    const remember = (): void => {
      const obstacle = new DeadEnd(failure.message, failure.details);
      this.known.set(blocksAll?.(failure) ? EVERY_REQUEST : request, {
        obstacle,
        until: this.clock.now() + REMEMBER_FOR,
      });
    };
    wait.onGiveUp.add(remember);
    try {
      const reply = await send();
      wait.onGiveUp.delete(remember);
      return reply;
    } catch (error) {
      if (error instanceof Obstacle) failure = error;
      else wait.onGiveUp.delete(remember);
      throw error;
    }
  }
}
