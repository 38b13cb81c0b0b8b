import { isIP } from "node:net";
import type { Aws } from "../../aws/connection";
import {
  describeBalancers,
  isClassic,
  type ListedBalancer,
  listAllBalancers,
  listTargets,
  type Target,
  targetHoldersOf,
} from "../../aws/elb";
import { isNotFound } from "../../aws/errors";
import { SECOND } from "../../core/duration";
import { ignore } from "../../core/errors";

/** The waits of one process share a listing of the region's balancers, and each repeats it no more often than this. */
const LISTING_MAX_AGE = 30 * SECOND;
/** ELB's hostnames start with the balancer's name and an id, after `internal-` for some private ones. */
const NAME_IN_HOSTNAME = /^(?:internal-)?([a-z\d](?:[a-z\d-]{0,30}[a-z\d])?)-[a-f\d]+\./i;

/** What AWS says of the balancer behind an address. */
export interface BalancerLookup {
  /** Where it was looked for, such as "us-east-1 of account 111122223333". */
  readonly place: string;
  readonly balancer: ListedBalancer | undefined;
  /** They are read only if some must be healthy. One that is in several groups, or on several ports, comes once for each. */
  readonly targets: readonly Target[];
}

/** Finds balancers by hostname, which neither of ELB's APIs can do. One reader serves one observation or one wait. */
export class BalancerReader {
  private readonly found = new Map<string, ListedBalancer>();
  private readonly listed = new Set<string>();

  constructor(
    private readonly aws: Aws,
    private readonly needsTargets: boolean,
  ) {}

  async read(address: string | undefined): Promise<BalancerLookup> {
    const { aws } = this;
    const balancer = address === undefined || isIP(address) ? undefined : await this.find(address);
    const holders =
      balancer?.state.startsWith("active") && this.needsTargets
        ? await targetHoldersOf(aws, balancer.id).catch(orNone)
        : [];
    const targets = await Promise.all(holders.map((id) => listTargets(aws, id).catch(orNone)));
    return { place: `${aws.region} of account ${aws.account}`, balancer, targets: targets.flat() };
  }

  /** It takes one call, or two for a classic balancer. Only a hostname that leads to no name costs a whole listing. */
  private async find(address: string): Promise<ListedBalancer | undefined> {
    const given = address.replace(/^dualstack\.|\.$/gi, "");
    const hostname = given.toLowerCase();
    const known = this.found.get(hostname);
    // Once found, a balancer is only asked for by name, because a shared listing may still show it after its deletion.
    if (known) return this.named(isClassic(known.id) ? "classic" : "v2", known.name, hostname);
    const name = NAME_IN_HOSTNAME.exec(given)?.[1];
    const byName = name && ((await this.named("v2", name, hostname)) ?? (await this.named("classic", name, hostname)));
    const balancer = byName || (await this.inListing(hostname));
    if (balancer) this.found.set(hostname, balancer);
    return balancer;
  }

  /** A re-created balancer often has the same name, but never the same hostname. */
  private async named(api: "classic" | "v2", name: string, hostname: string): Promise<ListedBalancer | undefined> {
    const found = await describeBalancers(this.aws, api, name, this.aws.maxAgeMs).catch(orNone);
    return found.find((each) => each.hostname === hostname);
  }

  private async inListing(hostname: string): Promise<ListedBalancer | undefined> {
    const all = await listAllBalancers(this.aws, this.listed.has(hostname) ? LISTING_MAX_AGE : this.aws.maxAgeMs);
    this.listed.add(hostname);
    return all.find((each) => each.hostname === hostname);
  }
}

/** A controller may delete a balancer or a target group at any moment, and ELB answers that with an error. */
const orNone = ignore(isNotFound, []);
