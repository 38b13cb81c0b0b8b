import { accountOf, principalKey } from "../../aws/arn";
import { orUserError, UserError } from "../../core/errors";
import { diffEntries, type EntriesDiff } from "./access-entries/diff";
import { type Entry, isDead } from "./access-entries/entry";
import { type AwsAuthDiff, diffAwsAuth } from "./config-map/diff";
import { editAwsAuth } from "./config-map/edit";
import { withRetired } from "./config-map/retired";
import type { Snapshot } from "./config-map/snapshot";
import type { Decision, Kept } from "./decision";
import type { LiveAccess } from "./live";
import type { Access } from "./model/access";
import { EffectiveAccess } from "./model/effective";
import { mappedBefore, type Request } from "./request";
import type { Backend } from "./schema";

export type KeptByBackend = Readonly<Record<Backend, Kept>>;

const NOTHING_KEPT: KeptByBackend = { configMap: new Map(), accessEntries: new Map() };

/**
 * Whether the run cannot finish without aws-auth. Other runs only try to read it, so they work even if the endpoint is
 * unreachable.
 */
export function needsAwsAuth({ mode, entries }: Pick<LiveAccess, "mode" | "entries">, request: Request): boolean {
  const { backend, namedBackend, formerBackend, only, done } = request;
  if (mode === "API") return false;
  if (only) return namedBackend !== "accessEntries";
  if (backend === "configMap" || namedBackend === "configMap" || formerBackend) {
    return [backend, namedBackend, formerBackend].includes("configMap");
  }
  // A failed create stores neither its backend nor its mappings. If it made access entries, that was its backend.
  const madeEntries = entries.read.size > 0 || (done?.found?.length ?? 0) > 0;
  return backend === undefined && (mode === "CONFIG_MAP" || (mappedBefore(request) === "configMap" && !madeEntries));
}

/** What both backends would do for a request, and the effective access before and after. Pure. */
export class Proposal {
  readonly entries: EntriesDiff;
  readonly awsAuth: AwsAuthDiff | undefined;
  /** The decisions in the order that they are carried out, so access is granted before any is removed. */
  readonly decisions: readonly Decision[];
  readonly before: EffectiveAccess;
  /** The access entries that are to be deleted in favour of aws-auth, which must record that first. */
  retired: readonly Entry[] = [];
  private edited: { readonly awsAuth: Snapshot | undefined; readonly access: EffectiveAccess } | undefined;

  /** Throws a `UserError` for a record or a key that it needs and cannot read. */
  constructor(
    readonly live: LiveAccess,
    readonly request: Request,
    kept: KeptByBackend = NOTHING_KEPT,
  ) {
    const { mode, entries, awsAuth } = live;
    this.entries = diffEntries(entries, request, kept.accessEntries);
    const readable = awsAuth && !request.only && !(orUserError(() => awsAuth.ledger) instanceof UserError);
    const diffs = awsAuth && (readable || needsAwsAuth(live, request));
    this.awsAuth = diffs ? diffAwsAuth(awsAuth, request, kept.configMap) : undefined;
    const [inEntries, inAwsAuth] = [this.entries.decisions, this.awsAuth?.decisions ?? []];
    this.decisions = request.backend === "accessEntries" ? [...inEntries, ...inAwsAuth] : [...inAwsAuth, ...inEntries];

    const overriding = (live.overriding ?? []).map(({ entry }) => entry);
    const read = [...overriding, ...entries.read.values()].sort((a, b) => a.createdAt - b.createdAt);
    const known = new Set(read.map(({ principalArn }) => principalArn));
    // An account has one role of a name, so an older entry under another spelling stays dead when the newest is removed.
    const newest = new Map(read.map((entry) => [principalKey(entry.principalArn), entry]));
    const working = [...newest.values()].filter((entry) => !isDead(entry, entries));
    const accessEntries = new Map<string, Access | undefined>([
      ...entries.listed.filter((arn) => !known.has(arn)).map((arn) => [arn, undefined] as const),
      ...working.map((entry) => [entry.principalArn, entry] as const),
    ]);
    this.before = new EffectiveAccess({ mode, accessEntries, awsAuth: awsAuth?.lists });
  }

  get after(): EffectiveAccess {
    return this.edit().access;
  }

  get nextAwsAuth(): Snapshot | undefined {
    const { awsAuth } = this.edit();
    return awsAuth && withRetired(awsAuth, this.retired);
  }

  get writesAwsAuth(): boolean {
    return !!this.awsAuth?.ledger || this.retired.length > 0;
  }

  retiring(entries: readonly Entry[]): this {
    this.retired = [...new Set(entries)];
    return this;
  }

  /** Whether any decision is about this principal's entries, or its account's. */
  touches(arn: string): boolean {
    const names = [principalKey(arn), accountOf(arn)];
    return this.decisions.some(({ principal, action }) => action && names.includes(principalKey(principal)));
  }

  /** Editing parses the whole key again, so it waits until the result is needed. */
  private edit(): NonNullable<Proposal["edited"]> {
    if (this.edited) return this.edited;
    const { mode, awsAuth: current } = this.live;
    const awsAuth = current && this.awsAuth ? editAwsAuth(current, this.awsAuth) : current;
    const accessEntries = new Map(this.before.state.accessEntries);
    for (const { principal, action, result } of this.entries.decisions) {
      if (action && result) accessEntries.set(principal, result);
      else if (action) accessEntries.delete(principal);
    }
    this.edited = { awsAuth, access: new EffectiveAccess({ mode, accessEntries, awsAuth: awsAuth?.lists }) };
    return this.edited;
  }
}
