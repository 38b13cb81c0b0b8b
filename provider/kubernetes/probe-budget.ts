/** Each probe is a TLS handshake. Many more than 250 a second would swamp a small runner. */
const ADDRESSES_AT_FULL_RATE = 10;
/** A probe a second, so that even a crowd fills its windows well within `stallTimeout`. */
const MOST_SLOWDOWN = 25;

interface Member {
  /** The probes that it asks for, counted in addresses at full rate. */
  demand(): number;
}

/**
 * Shares the probes of one process between its watches. All slow down alike, and none queues, so an endpoint that
 * never answers cannot keep another from its turn. A slower window needs as many probes, and so spans more time.
 */
export class ProbeBudget {
  private readonly members = new Set<Member>();

  join(member: Member): void {
    this.members.add(member);
  }

  leave(member: Member): void {
    this.members.delete(member);
  }

  /** What to multiply intervals by. */
  slowdown(): number {
    let demand = 0;
    for (const member of this.members) demand += member.demand();
    return Math.min(MOST_SLOWDOWN, Math.max(1, demand / ADDRESSES_AT_FULL_RATE));
  }
}
