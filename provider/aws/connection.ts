import { DeadEnds } from "../core/dead-ends";
import { SECOND } from "../core/duration";
import { Obstacle, WrongAccountError } from "../core/errors";
import { Limiter } from "../core/limiter";
import { allPages } from "../core/paging";
import type { Run } from "../core/run";
import { SharedRead } from "../core/shared-read";
import { valueAt } from "../core/values";
import { argument, quotedArgument, term } from "../core/wording";
import type { AwsArgs } from "./arguments";
import { samePrincipal } from "./arn";
import type { Identity } from "./credentials";
import { defaultRegion } from "./profiles";
import { type AwsProviderConfig, awsProviderConfig } from "./provider-config";
import type { Action, AwsService, Input, Output } from "./service";
import { awsClock } from "./service";
import { AwsSession, type Caller } from "./session";

/** Hosts diff one resource after another, so a preview accepts replies this old and does not repeat each read. */
const PREVIEW_MAX_AGE = 5 * SECOND;

/** Runs after a write's wait for the rate limit, and throws if the write is no longer wanted. */
export type LastCheck = () => Promise<void>;

/** AWS as one run sees it: the account is checked, and every call is retried within the run's limits. */
export class Aws {
  readonly region: string;
  readonly account: string;
  readonly callerArn: string;
  readonly ignoredProfile: string | undefined;

  private constructor(
    readonly run: Run<AwsArgs>,
    readonly session: AwsSession,
    login: Caller,
  ) {
    this.region = session.identity.region;
    this.account = login.account;
    this.callerArn = login.callerArn;
    this.ignoredProfile = session.ignoredProfile;
  }

  static async connect(run: Run<AwsArgs>): Promise<Aws> {
    const { profile, assumeRoles, allowedAccountIds, forbiddenAccountIds } = run.args;
    // A stored resource is looked for in the region where it was created, whatever the environment says now.
    const { pinned } = run;
    const region = (run.asStored ? pinned?.region : undefined) ?? run.args.region ?? (await defaultRegion(profile));
    if (pinned && region !== pinned.region) {
      run.moved(
        "region",
        `it was created in ${pinned.region}, but the region is now ${region}. ${term("Set")} ${quotedArgument("region")}, or replace it.`,
      );
    }
    const provider = awsProviderConfig(run);
    if (provider.warning) run.warn(provider.warning);
    const identity: Identity = { region, profile, assumeRoles, configured: provider.credentials };
    const session = run.runtime.shared(["aws-session", identity], () => new AwsSession(identity, run.runtime.clock));
    const login = await run.wait.retry("logging in to AWS", () =>
      deadEndsOf(run, identity).attempt("sts:GetCallerIdentity", () => session.login()),
    );
    for (const warning of login.warnings) run.warn(warning);
    compareWithProvider(run, login, provider);
    const cause = session.ignoredProfile ? ` ${session.ignoredProfile}` : "";
    const wrongAccount = (why: string): Error =>
      new WrongAccountError(`the credentials belong to account ${login.account}, which is ${why}.${cause}`);
    if (allowedAccountIds?.length && !allowedAccountIds.includes(login.account)) {
      throw wrongAccount(`not in ${argument("allowedAccountIds")}`);
    }
    if (forbiddenAccountIds?.includes(login.account)) throw wrongAccount(`in ${argument("forbiddenAccountIds")}`);
    if (pinned && login.account !== pinned.account) {
      throw new WrongAccountError(
        `it was created in AWS account ${pinned.account}, but these credentials belong to ${login.account}.${cause} ` +
          `Use credentials for ${pinned.account}. To move it on purpose, give the resource a new name.`,
      );
    }
    run.pin({ account: login.account, region });
    return new Aws(run, session, login);
  }

  /** The destroy of a resource that removes nothing. It must still fail with credentials of the wrong account. */
  static async checkAccount(run: Run<AwsArgs>): Promise<void> {
    await Aws.connect(run);
  }

  /** The time by AWS's clock, for comparing with times that AWS reports. This machine's clock may be wrong. */
  now(): number {
    return awsClock(this.run.runtime.clock).now();
  }

  /** How old a shared reply may be for this run. A run that writes needs a new one. */
  get maxAgeMs(): number {
    return this.run.readOnly ? PREVIEW_MAX_AGE : 0;
  }

  /**
   * A call that may be repeated. A reply in which `pick` finds nothing is incomplete, and is asked for again. With
   * `maxAgeMs` the resources of this process share the call, and a reply of that age will do.
   */
  read<Client, Name extends Action<Client>, Value>(
    service: AwsService<Client>,
    name: Name,
    input: Input<Client, Name>,
    pick: (reply: Output<Client, Name>) => Value | undefined,
    maxAgeMs?: number,
  ): Promise<Value> {
    const { runtime, wait, signal } = this.run;
    const request = `${service.prefix}:${name} ${JSON.stringify(input)}`;
    const reads =
      maxAgeMs === undefined
        ? undefined
        : this.shared([request], () => new SharedRead<Output<Client, Name>>(runtime.clock));
    const send = async (): Promise<Value> => {
      // A shared call is not tied to this run's signal, because it may have to outlive this run.
      const reply = reads?.get(maxAgeMs ?? 0, () => this.attempt(service, name, input));
      const value = pick(await (reply ?? this.attempt(service, name, input, signal)));
      if (value !== undefined) return value;
      reads?.forget();
      throw new Obstacle(`${service.prefix}:${name}: the reply is incomplete`);
    };
    const deadEnds = deadEndsOf(this.run, this.session.identity);
    return wait.retry("calling AWS", () => deadEnds.attempt(reads ? request : `${service.prefix}:${name}`, send));
  }

  /** What `itemsOf` finds on every page. AWS sends an empty list for nothing, so a page without one is incomplete. */
  list<Client, Name extends Action<Client>, Item>(
    service: AwsService<Client>,
    name: Name,
    input: Input<Client, Name>,
    itemsOf: (page: Output<Client, Name>) => readonly Item[] | undefined,
    maxAgeMs?: number,
  ): Promise<Item[]> {
    const [given, next] = service.paging ?? ["NextToken", "NextToken"];
    const open = (page: Output<Client, Name>): readonly [readonly Item[], string | undefined] | undefined => {
      const items = itemsOf(page);
      return items && [items, valueAt(page, [next]) as string | undefined];
    };
    return allPages(
      (token) => this.read(service, name, Object.assign({ [given]: token }, input), open, maxAgeMs),
      (page) => page,
    );
  }

  /** One attempt, because only the caller can tell whether a write whose reply was lost may be sent again. */
  write<Client, Name extends Action<Client>>(
    service: AwsService<Client>,
    name: Name,
    input: Input<Client, Name>,
    lastCheck?: LastCheck,
  ): Promise<Output<Client, Name>> {
    return this.attempt(service, name, input, this.run.signal, lastCheck);
  }

  /** One attempt at any call, in its turn at the process's limiters. Any call but a read passes the run's check. */
  attempt<Client, Name extends Action<Client>>(
    service: AwsService<Client>,
    name: Name,
    input: Input<Client, Name>,
    signal?: AbortSignal,
    lastCheck?: LastCheck,
  ): Promise<Output<Client, Name>> {
    const { runtime } = this.run;
    let send = async (): Promise<Output<Client, Name>> => {
      if (!/^(Describe|List|Get)/.test(name)) {
        // Renewing the credentials can take a while and the run may be stopped meanwhile, so it comes before the checks.
        await this.session.login();
        await lastCheck?.();
        await this.run.beforeWrite();
      }
      return this.session.send(service, name, input);
    };
    for (const [bucket, limits] of Object.entries(service.buckets?.(name) ?? { all: {} })) {
      const key = ["aws-limiter", this.account, this.region, service.prefix, bucket];
      const limiter = runtime.shared(key, () => new Limiter(runtime.clock, limits));
      const inner = send;
      send = () => limiter.run(inner, signal);
    }
    return send();
  }

  /** One instance for all the resources of this process that use the same identity. */
  shared<T>(key: readonly unknown[], create: () => T): T {
    return this.run.runtime.shared(["aws", this.session.identity, ...key], create);
  }
}

function compareWithProvider(run: Run<AwsArgs>, login: Caller, { caller, unfollowed = [] }: AwsProviderConfig): void {
  if (!caller || samePrincipal(caller.arn, login.callerArn)) return;
  const cause = unfollowed.length > 0 ? unfollowed.join(", ") : "envVarMappings or another setting";
  const difference =
    `its aws.Provider acts as ${caller.arn} through ${cause}, which cannot be followed, and the credentials here ` +
    `belong to ${login.callerArn}. Put the provider's credentials in a profile and pass "profile", or put them in ` +
    "the stack's aws: config or the AWS_* environment variables.";
  if (caller.account !== login.account) throw new WrongAccountError(difference);
  run.warn(`This resource acts in the right account, but ${difference}`);
}

function deadEndsOf({ runtime }: Run<AwsArgs>, identity: Identity): DeadEnds {
  return runtime.shared(["aws-dead-ends", identity], () => new DeadEnds(runtime.clock));
}
