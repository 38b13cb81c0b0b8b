import { type Clock, systemClock } from "../core/clock";
import { MINUTE } from "../core/duration";
import { DeniedError, messageOf, Obstacle, UserError } from "../core/errors";
import type { AssumeRole } from "./arguments";
import { classifyAwsError } from "./errors";
import { type Credentials, clientConfig, sendOnce, sts } from "./service";

/** A `credential_process` may ask a person for a code. */
const RESOLVE_DEADLINE = MINUTE;

export interface Identity {
  readonly region: string;
  readonly profile: string | undefined;
  readonly assumeRoles: readonly AssumeRole[];
}

/** Neither the profile's files nor the default chain gave any credentials. */
export class NoCredentials extends DeniedError {}

export async function defaultRegion(profile: string | undefined): Promise<string> {
  const fromEnvironment = process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION;
  if (fromEnvironment) return fromEnvironment;
  const { config } = sts.create(clientConfig(systemClock, { profile }));
  return config.region().catch(() => {
    throw new DeniedError('no AWS region is set. Pass "region", or set AWS_REGION or the stack\'s aws:region.');
  });
}

/** Reads the files and the environment anew on every call: the SDK would otherwise cache them for the process. */
export async function sourceCredentials(clock: Clock, { profile, region }: Identity): Promise<Credentials> {
  const named = profile ?? (process.env.AWS_PROFILE || undefined);
  const init = { profile: named, ignoreCache: true, clientConfig: clientConfig(clock, { region }) };
  // The default chain moves on to other identities when a named profile is missing, so a profile is read directly.
  const provider = named
    ? (require("@aws-sdk/credential-provider-ini") as typeof import("@aws-sdk/credential-provider-ini")).fromIni(init)
    : (
        require("@aws-sdk/credential-provider-node") as typeof import("@aws-sdk/credential-provider-node")
      ).defaultProvider(init);
  const action = "resolving AWS credentials";
  try {
    return await clock.within(RESOLVE_DEADLINE, action, () => provider());
  } catch (error) {
    // A token file that cannot be read has a code just as a network error does, but waiting will not help.
    const unreadable = error instanceof Error && "path" in error;
    const classified = unreadable ? error : classifyAwsError(error, "sts:AssumeRole");
    if (classified instanceof Obstacle || classified instanceof UserError) throw classified;
    const fix = named ? `Check the profile "${named}"` : 'Log in, or pass "profile"';
    throw new NoCredentials(`no AWS credentials: ${messageOf(error).replace(/\.$/, "")}. ${fix}.`);
  }
}

export async function assumeRoles(clock: Clock, identity: Identity, source: Credentials): Promise<Credentials> {
  let credentials = source;
  for (const role of identity.assumeRoles) {
    const client = sts.create(clientConfig(clock, { region: identity.region, profile: identity.profile, credentials }));
    const input = {
      RoleArn: role.roleArn,
      RoleSessionName: role.sessionName ?? "eks-converge",
      ExternalId: role.externalId,
    };
    const reply = await sendOnce(clock, client, "sts:AssumeRole", (api, options) => api.assumeRole(input, options));
    const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = reply.Credentials ?? {};
    if (!AccessKeyId || !SecretAccessKey) throw new Obstacle("sts:AssumeRole: the reply holds no credentials");
    credentials = {
      accessKeyId: AccessKeyId,
      secretAccessKey: SecretAccessKey,
      sessionToken: SessionToken,
      expiration: Expiration,
    };
  }
  return credentials;
}
