import type { Clock } from "../core/clock";
import { messageOf, Obstacle } from "../core/errors";
import { flag } from "../core/wording";
import { BadSetting, NoCredentials } from "./errors";
import { type ClientConfig, type ClientSettings, type Credentials, clientConfig } from "./service";
import type { Section } from "./shared-files";

export const KEY_VARIABLES = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"];
const KEY_SETTINGS = KEY_VARIABLES.map((name) => name.toLowerCase());

/** `undefined` if there are no keys. Half a pair is an error, so that it never falls through to another identity. */
export function keyPair(
  [id = "", secret = "", token = "", olderToken = ""]: readonly string[],
  get: (name: string) => string | undefined,
): Credentials | undefined {
  const accessKeyId = get(id);
  if (!accessKeyId) return undefined;
  const [secretAccessKey, sessionToken] = [get(secret), get(token) || get(olderToken) || undefined];
  if (!secretAccessKey) throw new NoCredentials(`${id} is set, but ${secret} is not`);
  // These two travel in a header. Node would refuse to send the request, which would look like a network failure.
  if (/[^ -~]/.test(accessKeyId + (sessionToken ?? ""))) {
    throw new NoCredentials(`${id} or its session token holds a line break or a character that no key has`);
  }
  return { accessKeyId, secretAccessKey, sessionToken };
}

export function environmentKeys(): Credentials | undefined {
  return keyPair(KEY_VARIABLES, (name) => process.env[name]);
}

export function profileKeys(profile: Section): Credentials | undefined {
  return keyPair(KEY_SETTINGS, (name) => profile.get(name));
}

/** The credentials of the session that `aws login` has cached. */
export async function consoleCredentials(
  clock: Clock,
  profile: Section,
  settings: ClientSettings,
): Promise<Credentials> {
  const { parseKnownFiles } = require("@smithy/core/config") as typeof import("@smithy/core/config");
  // The SDK's provider cannot be given the session, and reads the files again by its own rules.
  if ((await parseKnownFiles({ ignoreCache: true }))[profile.name]?.login_session !== profile.get("login_session")) {
    throw new BadSetting(
      `the AWS SDK cannot read login_session of ${profile.title}. Write it as "login_session = …", in a profile ` +
        "whose name has only letters, digits, - and _.",
    );
  }
  const sdk = require("@aws-sdk/credential-provider-login") as typeof import("@aws-sdk/credential-provider-login");
  const { credentials: _, ...config } = clientConfig(clock, "signin", settings);
  return throughSdk("renewing the session of aws login", config, (each) =>
    sdk.fromLoginCredentials({ profile: profile.name, ignoreCache: true, clientConfig: each })(),
  ).catch((error: unknown) => {
    if (error instanceof Obstacle) throw error;
    // The SDK's message may be that of a JSON parser, which quotes the cached session.
    throw new BadSetting(
      `no AWS credentials: the login_session of ${profile.title} is missing or cannot be renewed. Run \`aws login ${flag("profile", profile.name)}\`.`,
    );
  });
}

export function machineCredentials(profile: Section): Promise<Credentials> {
  const { AWS_CONTAINER_CREDENTIALS_RELATIVE_URI: path, AWS_CONTAINER_CREDENTIALS_FULL_URI: url } = process.env;
  return path || url ? containerCredentials() : instanceCredentials(profile);
}

export async function containerCredentials(): Promise<Credentials> {
  const sdk = require("@aws-sdk/credential-provider-http") as typeof import("@aws-sdk/credential-provider-http");
  try {
    return await sdk.fromHttp()();
  } catch (error) {
    const reason = error instanceof TypeError ? "its address or token is not valid" : messageOf(error);
    throw new NoCredentials(`the endpoint in the AWS_CONTAINER_CREDENTIALS_* variables gives none (${reason})`);
  }
}

export async function instanceCredentials(profile: Section): Promise<Credentials> {
  const none = "none are in the environment or the profile, and the instance metadata service";
  if (process.env.AWS_EC2_METADATA_DISABLED?.toLowerCase() === "true") throw new NoCredentials(`${none} is turned off`);
  const sdk = require("@smithy/credential-provider-imds") as typeof import("@smithy/credential-provider-imds");
  await requireSameService(profile, sdk);
  return sdk
    .fromInstanceMetadata()()
    .catch((error: unknown) => {
      throw new NoCredentials(`${none} gives none (${messageOf(error)})`);
    });
}

/**
 * The SDK finds the service's address by itself, and looks only in the profile of `AWS_PROFILE`. Another address than
 * this profile's would give another identity.
 */
async function requireSameService(
  profile: Section,
  sdk: typeof import("@smithy/credential-provider-imds"),
): Promise<void> {
  const { AWS_EC2_METADATA_SERVICE_ENDPOINT: address, AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE: mode } = process.env;
  if (address) return;
  const usesIpv6 = (mode || profile.get("ec2_metadata_service_endpoint_mode"))?.toLowerCase() === "ipv6";
  const wanted = URL.parse(profile.get("ec2_metadata_service_endpoint") ?? sdk.Endpoint[usesIpv6 ? "IPv6" : "IPv4"]);
  const found = await sdk.getInstanceMetadataEndpoint().catch(() => undefined);
  if (wanted && found?.hostname === wanted.hostname && String(found.port ?? "") === wanted.port) return;
  throw new BadSetting(
    `ec2_metadata_service_endpoint and its mode cannot be followed for ${profile.title}. Set AWS_EC2_METADATA_SERVICE_ENDPOINT.`,
  );
}

/** The SDK reports throttling and an outage just as it does a refused login, so the replies themselves are watched. */
async function throughSdk(
  action: string,
  config: ClientConfig,
  resolve: (config: ClientConfig) => Promise<Credentials>,
): Promise<Credentials> {
  let transient: string | undefined;
  const handle: ClientConfig["requestHandler"]["handle"] = async (request, options) => {
    try {
      const reply = await config.requestHandler.handle(request, options);
      const status = reply.response.statusCode;
      transient = status === 429 || status >= 500 ? `HTTP ${status}` : undefined;
      return reply;
    } catch (error) {
      transient = messageOf(error);
      throw error;
    }
  };
  try {
    return await resolve({ ...config, requestHandler: { ...config.requestHandler, handle } });
  } catch (error) {
    throw transient === undefined ? error : new Obstacle(`${action}: ${transient}`);
  }
}
