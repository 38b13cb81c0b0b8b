import type { Clock } from "../core/clock";
import { MINUTE } from "../core/duration";
import { DeniedError, Obstacle, RENEWAL_GRACE, UserError } from "../core/errors";
import { SharedRead } from "../core/shared-read";
import { getOrAdd } from "../core/values";
import { type Identity, ignoredProfile, sourceCredentials } from "./credentials";
import type { Endpoints } from "./endpoints";
import { NoCredentials, RejectedCredentials } from "./errors";
import { assumeRole } from "./roles";
import {
  type Action,
  type AwsService,
  awsClock,
  type Credentials,
  createClient,
  type Input,
  type Output,
  sendOnce,
  sts,
} from "./service";

const RENEW_EARLY = 5 * MINUTE;

/** One set of credentials, and the identity that STS reported for them. */
export interface Caller {
  readonly credentials: Credentials;
  readonly endpoints: Endpoints;
  readonly account: string;
  readonly callerArn: string;
  readonly renewAt: number;
  /** One for each case in which the AWS CLI would have chosen other credentials. */
  readonly warnings: readonly string[];
  /** The SDK keeps a client's first credentials, so each login has its own clients. */
  readonly clients: Map<AwsService<unknown>, unknown>;
}

/** The credentials of one identity, renewed for as long as the process runs. Every resource that uses it shares it. */
export class AwsSession {
  /** Advice, if keys in the environment have taken the place of the profile that the environment names. */
  ignoredProfile: string | undefined;
  private readonly logins: SharedRead<Caller>;
  private latest: Caller | undefined;
  /** The source gives the same keys for as long as the process runs. */
  private fixedKeys = false;
  /** AWS has accepted credentials from this source, if only to assume a role. */
  private worked = false;
  /** Where the credentials were first found. */
  private sources: readonly string[] = [];

  constructor(
    readonly identity: Identity,
    readonly clock: Clock,
  ) {
    this.logins = new SharedRead(clock);
  }

  login(): Promise<Caller> {
    const due = this.latest !== undefined && this.clock.now() >= this.latest.renewAt;
    return this.logins.get(due ? 0 : Infinity, () => this.logIn());
  }

  /** The next request resolves the credentials afresh. */
  distrust(login: Caller): void {
    if (login === this.latest) this.latest = { ...login, renewAt: 0 };
  }

  /** One attempt at one request. */
  async send<Client, Name extends Action<Client>>(
    service: AwsService<Client>,
    name: Name,
    input: Input<Client, Name>,
  ): Promise<Output<Client, Name>> {
    const login = await this.login();
    const client = this.clientOf(service, login);
    try {
      return await sendOnce(this.clock, service, client, name, input);
    } catch (error) {
      if (error instanceof RejectedCredentials) this.distrust(login);
      throw this.classifyCredentialsError(error);
    }
  }

  clientOf<Client>(service: AwsService<Client>, login: Pick<Caller, "clients" | "credentials" | "endpoints">): Client {
    const { credentials, endpoints } = login;
    const create = (): Client =>
      createClient(this.clock, service, { region: this.identity.region, endpoints, credentials });
    return getOrAdd(login.clients, service, create) as Client;
  }

  private async logIn(): Promise<Caller> {
    try {
      const resolved = await sourceCredentials(this.clock, this.identity, this.sources);
      const { credentials: source, endpoints, warnings } = resolved;
      this.sources = resolved.sources;
      const { AWS_ACCESS_KEY_ID } = process.env;
      this.fixedKeys = [AWS_ACCESS_KEY_ID, this.identity.configured?.accessKey].includes(source.accessKeyId);
      this.ignoredProfile = await ignoredProfile(this.identity, source);
      let credentials = source;
      for (const role of this.identity.assumeRoles) {
        credentials = await assumeRole(this.clock, { region: this.identity.region, endpoints }, role, credentials);
      }
      this.worked ||= credentials !== source;
      const clients: Caller["clients"] = new Map();
      const client = this.clientOf(sts, { clients, credentials, endpoints });
      const { Account: account, Arn: callerArn } = await sendOnce(this.clock, sts, client, "GetCallerIdentity", {});
      if (!account || !callerArn) throw new Obstacle("sts:GetCallerIdentity: the reply names no account");
      if (this.latest && account !== this.latest.account) {
        throw new UserError(`the AWS credentials changed from account ${this.latest.account} to ${account} mid-run.`);
      }
      const expiry = credentials.expiration && awsClock(this.clock).toMachineTime(credentials.expiration.getTime());
      const renewAt = expiry ? expiry - Math.min(RENEW_EARLY, (expiry - this.clock.now()) / 2) : Infinity;
      this.latest = { credentials, endpoints, account, callerArn, renewAt, warnings, clients };
      this.worked = true;
      return this.latest;
    } catch (error) {
      throw this.classifyCredentialsError(error);
    }
  }

  /**
   * Credentials that worked earlier in this run may be renewed, so their failure is retried for a while. Those that
   * never worked, or cannot change, fail at once.
   */
  private classifyCredentialsError(error: unknown): unknown {
    if (this.ignoredProfile && error instanceof DeniedError) {
      const isRejected = error instanceof RejectedCredentials;
      if (!isRejected || !this.worked)
        return new DeniedError(`${error.message.replace(/\.$/, "")}. ${this.ignoredProfile}`);
    }
    if (!(error instanceof RejectedCredentials || error instanceof NoCredentials)) return error;
    const expired = error instanceof RejectedCredentials && error.expired;
    const advice = expired
      ? "Renew them. For long waits, use a role, SSO or a credential_process, which renew by themselves."
      : "Check the credentials.";
    const fixed = this.fixedKeys && this.identity.assumeRoles.length === 0;
    if (this.worked && !fixed) return new Obstacle(error.message, { advice, grace: RENEWAL_GRACE });
    return error instanceof NoCredentials ? error : new DeniedError(`${error.message}. ${advice}`);
  }
}
