import type { Clock } from "../core/clock";
import { MINUTE } from "../core/duration";
import { messageOf } from "../core/errors";
import { quotedArgument, setting, term } from "../core/wording";
import type { AssumeRole } from "./arguments";
import { processCredentials } from "./credential-process";
import { type Endpoints, readEndpoints } from "./endpoints";
import { BadSetting, NoCredentials } from "./errors";
import { activeProfile, profileName, requireNamedProfile } from "./profiles";
import type { ConfiguredCredentials } from "./provider-config";
import { assumeRole, assumeRoleWithWebIdentity } from "./roles";
import type { ClientSettings, Credentials } from "./service";
import { type Section, SharedFiles } from "./shared-files";
import {
  consoleCredentials,
  containerCredentials,
  environmentKeys,
  instanceCredentials,
  KEY_VARIABLES,
  keyPair,
  machineCredentials,
  profileKeys,
} from "./sources";
import { ssoCredentials } from "./sso";

/** A `credential_process` may ask a person for a code, so this is longer than a request's deadline. */
const RESOLVE_DEADLINE = MINUTE;
const GIVES_CREDENTIALS = ["aws_access_key_id", "role_arn", "sso_account_id", "credential_process", "login_session"];

export interface Identity {
  readonly region: string;
  readonly profile: string | undefined;
  readonly assumeRoles: readonly AssumeRole[];
  /** The AWS provider's own credentials. They take precedence over the profile, as they do for that provider. */
  readonly configured?: ConfiguredCredentials | undefined;
}

interface Resolved {
  readonly credentials: Credentials;
  readonly endpoints: Endpoints;
  readonly warnings: readonly string[];
  /** In words, each source that the AWS files led through. */
  readonly sources: readonly string[];
}

/**
 * The credentials with which the first of the identity's `assumeRoles` is assumed. Each call reads the files and the
 * environment again. A renewal gives the `earlier` sources, and gets credentials from no others.
 */
export async function sourceCredentials(
  clock: Clock,
  identity: Identity,
  earlier: readonly string[],
): Promise<Resolved> {
  const files = await SharedFiles.read();
  const endpoints = await readEndpoints(files, activeProfile(files, identity.profile));
  const chain = new CredentialChain(clock, identity, files, { region: identity.region, endpoints }, earlier);
  try {
    const credentials = await clock.within(RESOLVE_DEADLINE, "resolving AWS credentials", (late) =>
      chain.resolve(late),
    );
    return { credentials, endpoints, warnings: chain.warnings, sources: chain.sources };
  } catch (error) {
    if (!(error instanceof NoCredentials) || error instanceof BadSetting) throw error;
    throw new NoCredentials(`no AWS credentials: ${messageOf(error).trim().replace(/\.$/, "")}. ${chain.advice}.`);
  }
}

/**
 * Looks for credentials in the order of the AWS providers. The AWS CLI has the same order, except in the cases that get
 * a warning. The JavaScript SDK's own chain is not used, because its order differs and it falls through to other
 * identities when a source fails.
 */
class CredentialChain {
  readonly warnings: string[] = [];
  readonly sources: string[] = [];
  /** What to do if the source that was chosen fails. */
  advice = `Log in, or pass ${quotedArgument("profile")}`;

  constructor(
    private readonly clock: Clock,
    private readonly identity: Identity,
    private readonly files: SharedFiles,
    private readonly settings: ClientSettings,
    private readonly earlier: readonly string[],
  ) {}

  /** The profile that the chain of `source_profile` starts from. */
  private get firstProfile(): Section {
    return activeProfile(this.files, this.identity.profile);
  }

  /** The signal ends a `credential_process` that is still running. */
  async resolve(signal: AbortSignal): Promise<Credentials> {
    const configured = await this.fromProviderConfig();
    if (configured) return configured;
    const given = this.identity.profile;
    requireNamedProfile(this.files, given);
    const profile = this.firstProfile;
    const fromEnv = given === undefined ? await this.fromEnvironment(profile) : undefined;
    if (fromEnv) return fromEnv;
    if (profileName(given)) this.advice = `Check ${profile.title}`;
    return (await this.fromProfile(profile, [], signal)) ?? this.fromMachine();
  }

  /** A file is empty for a moment while it is rewritten, and the next source in order would then be someone else. */
  private choose(source: string): void {
    const earlier = this.earlier[this.sources.length] ?? source;
    this.sources.push(source);
    if (source === earlier) return;
    this.advice = "Restore the AWS files, or run again to use the new source";
    throw new NoCredentials(`they came from ${earlier}, and would now come from ${source}`);
  }

  private fromMachine(): Promise<Credentials> {
    this.choose("this machine's role");
    return machineCredentials(this.firstProfile);
  }

  private async fromProviderConfig(): Promise<Credentials | undefined> {
    const { accessKey, secretKey, token, assumeRoleWithWebIdentity: webIdentity } = this.identity.configured ?? {};
    if (!webIdentity && !accessKey && !secretKey && !token) return undefined;
    this.advice = `Check the AWS provider's ${webIdentity ? "assumeRoleWithWebIdentity" : "accessKey and secretKey"}`;
    if (webIdentity) return assumeRoleWithWebIdentity(this.clock, this.settings, webIdentity);
    if (!accessKey) throw new NoCredentials("accessKey is not set");
    const keys: Record<string, string | undefined> = { accessKey, secretKey, token };
    return keyPair(Object.keys(keys), (name) => keys[name]);
  }

  private async fromEnvironment(profile: Section): Promise<Credentials | undefined> {
    const keys = environmentKeys();
    const { AWS_WEB_IDENTITY_TOKEN_FILE: file, AWS_ROLE_ARN: roleArn, AWS_ROLE_SESSION_NAME: session } = process.env;
    if (keys || !file) return keys;
    this.advice = "Check AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN";
    if (!roleArn) throw new NoCredentials("AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not");
    if (profile.get("role_arn") && !profile.get("web_identity_token_file")) {
      this.warnOfCli(profile, "AWS_WEB_IDENTITY_TOKEN_FILE", "role_arn");
    }
    const role = { roleArn, sessionName: session || undefined, webIdentityTokenFile: file };
    return assumeRoleWithWebIdentity(this.clock, this.settings, role);
  }

  /** `via` holds the profiles that led to this one through `source_profile`. */
  private async fromProfile(
    profile: Section,
    via: readonly string[],
    signal: AbortSignal,
  ): Promise<Credentials | undefined> {
    const { name } = profile;
    const roleArn = profile.get("role_arn");
    const hasKeys = profile.get("aws_access_key_id") !== undefined;
    // A source profile gives its keys even if it has a role, so that a profile can be its own source.
    if (!roleArn || (via.length > 0 && hasKeys)) return this.withoutRole(profile, signal);
    if (via.includes(name)) throw new NoCredentials(`source_profile goes in a circle: ${[...via, name].join(", ")}`);
    if (profile.get("mfa_serial")) {
      throw new NoCredentials(
        `"${name}" has mfa_serial, and no code can be asked for here. Use \`aws configure export-credentials\``,
      );
    }
    this.choose(`role_arn of ${profile.title}`);
    const durationSeconds = Number(profile.get("duration_seconds")) || undefined;
    const role = { roleArn, sessionName: profile.get("role_session_name"), durationSeconds };
    const webIdentityTokenFile = profile.get("web_identity_token_file");
    if (webIdentityTokenFile && !hasKeys) {
      if (via.length === 0) this.refuseRoleOfEnvironment(profile, roleArn);
      this.choose(`web_identity_token_file of ${profile.title}`);
      return assumeRoleWithWebIdentity(this.clock, this.settings, { ...role, webIdentityTokenFile });
    }
    if (webIdentityTokenFile) this.warnOfCli(profile, "aws_access_key_id", "web_identity_token_file");
    const source = await this.sourceOfRole(profile, via, signal);
    return assumeRole(this.clock, this.settings, { ...role, externalId: profile.get("external_id") }, source);
  }

  /** The AWS CLI pairs this variable with a profile's token file, and the AWS providers do not. */
  private refuseRoleOfEnvironment(profile: Section, roleArn: string): void {
    if (this.identity.profile !== undefined || (process.env.AWS_ROLE_ARN || roleArn) === roleArn) return;
    throw new BadSetting(`AWS_ROLE_ARN differs from role_arn of ${profile.title}, which has the token. Remove one.`);
  }

  private async sourceOfRole(profile: Section, via: readonly string[], signal: AbortSignal): Promise<Credentials> {
    const source = this.files.referredTo(profile, "source_profile", "profile");
    const named = profile.get("credential_source");
    if (source && named) throw new NoCredentials(`"${profile.name}" has both source_profile and credential_source`);
    if (named && !profile.get("aws_access_key_id")) return this.fromCredentialSource(named);
    if (named) this.warnOfCli(profile, "aws_access_key_id", "credential_source");
    if (!source) return (await this.withoutRole(profile, signal)) ?? this.fromMachine();
    const credentials = await this.fromProfile(source, [...via, profile.name], signal);
    if (credentials) return credentials;
    throw new NoCredentials(`the source_profile "${source.name}" has no credentials`);
  }

  private async withoutRole(profile: Section, signal: AbortSignal): Promise<Credentials | undefined> {
    const usesSso = profile.get("sso_account_id") ?? profile.get("sso_role_name");
    const usesWebIdentity = profile.get("web_identity_token_file");
    const [login, command] = [profile.get("login_session"), profile.get("credential_process")];
    const keys = profileKeys(profile);
    if (keys) {
      const aboveConfigFile = !this.files.hasKeysInCredentialsFile(profile.name);
      const ofCli = usesSso ? "SSO" : aboveConfigFile && (login ? "login_session" : command && "credential_process");
      if (ofCli) this.warnOfCli(profile, "aws_access_key_id", ofCli);
      this.choose(`the ${aboveConfigFile ? "config" : "credentials"} file's keys for ${profile.title}`);
      return keys;
    }
    if (usesWebIdentity) throw new NoCredentials(`"${profile.name}" has web_identity_token_file, but no role_arn`);
    if (!usesSso && !login && !command) return undefined;
    this.choose(`${usesSso ? "SSO" : login ? "login_session" : "credential_process"} of ${profile.title}`);
    if (usesSso) return ssoCredentials(this.clock, this.files, profile, this.settings.endpoints);
    return login ? consoleCredentials(this.clock, profile, this.settings) : processCredentials(profile, signal);
  }

  private async fromCredentialSource(source: string): Promise<Credentials> {
    this.choose(`the credential_source ${source}`);
    if (source === "EcsContainer") return containerCredentials();
    if (source === "Ec2InstanceMetadata") return instanceCredentials(this.firstProfile);
    if (source !== "Environment") {
      throw new NoCredentials(`credential_source must be Environment, EcsContainer or Ec2InstanceMetadata`);
    }
    const keys = environmentKeys();
    if (keys) return keys;
    throw new NoCredentials("credential_source is Environment, but AWS_ACCESS_KEY_ID is not set");
  }

  private warnOfCli(profile: Section, used: string, usedByCli: string): void {
    this.warnings.push(
      `The credentials come from ${used}, as the AWS providers' do, but the AWS CLI would use the ${usedByCli} of ` +
        `${profile.title}. Remove one of the two, so that both are the same identity.`,
    );
  }
}

/**
 * Keys that were left in the environment win over `AWS_PROFILE`, as they do in the AWS CLI. If that is how `source` was
 * found, this returns advice for whatever is then refused or not found.
 */
export async function ignoredProfile(identity: Identity, source: Credentials): Promise<string | undefined> {
  const name = profileName(undefined);
  const isFromEnvironment = source.accessKeyId === process.env.AWS_ACCESS_KEY_ID && !identity.configured?.accessKey;
  if (!name || identity.profile !== undefined || !isFromEnvironment) return undefined;
  const profile = activeProfile(await SharedFiles.read(), undefined);
  if (!GIVES_CREDENTIALS.some((key) => profile.get(key)) || profile.get("aws_access_key_id") === source.accessKeyId)
    return undefined;
  const unset = `unset ${KEY_VARIABLES.filter((variable) => process.env[variable]).join(" ")}`;
  const orUnset = profile.get("credential_source") === "Environment" ? "" : `run \`${unset}\`, or `;
  return `The profile "${name}" is being ignored, because AWS_ACCESS_KEY_ID is set. To use it, ${orUnset}${term("set")} ${setting("profile", name)}.`;
}
