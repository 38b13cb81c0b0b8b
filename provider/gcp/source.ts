import { existsSync, readFileSync } from "node:fs";
import { DeniedError, UserError } from "../core/errors";
import { expandHome } from "../core/paths";
import { isRecord, parseJson, type Values } from "../core/values";

/** What a host knows about the Google provider whose identity a resource must use. */
export interface GcpProviderConfig {
  /** The stack's `gcp:` config. Every value is a string. */
  readonly settings?: Values;
  /** The credential settings of an explicit `gcp.Provider`. A later destroy could not see them, so they are refused. */
  readonly unfollowed?: readonly string[];
  /** Keys of the config that the resource was applied with, and that cannot be seen now. */
  readonly unseen?: readonly string[];
}

/**
 * `name` is the setting or variable that the credentials come from. With neither of the other fields, they are the
 * application default credentials.
 */
export interface CredentialSource {
  readonly name: string;
  readonly accessToken?: string;
  /** The content of a key file or of a workload identity configuration. */
  readonly key?: Values;
}

export interface Impersonation {
  readonly serviceAccount: string;
  readonly delegates: readonly string[];
}

const KEY_VARIABLES = ["GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"];
const EXPLICIT_VARIABLES = [...KEY_VARIABLES, "GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];

/** Google's providers take the first of these that is set. One that is unusable never falls through to the next. */
export function findCredentialSource({
  settings = {},
  unfollowed = [],
  unseen = [],
}: GcpProviderConfig): CredentialSource {
  if (unfollowed.length > 0) {
    throw new UserError(
      `its gcp.Provider sets ${unfollowed.join(", ")}, which cannot be followed. Give the stack's gcp: config the ` +
        "same values, or use the GOOGLE_* environment variables for both.",
    );
  }
  const { env } = process;
  if (unseen.length > 0 && !EXPLICIT_VARIABLES.some((name) => env[name])) {
    throw new DeniedError(
      `it was applied with ${unseen.join(", ")}, which this Pulumi CLI does not give to a refresh or a destroy. Set ` +
        "GOOGLE_CREDENTIALS, GOOGLE_OAUTH_ACCESS_TOKEN or GOOGLE_IMPERSONATE_SERVICE_ACCOUNT, or upgrade the CLI.",
    );
  }
  if (settings.accessToken) return tokenSource("gcp:accessToken", String(settings.accessToken));
  if (settings.credentials) return keySource("gcp:credentials", String(settings.credentials));
  if (env.GOOGLE_OAUTH_ACCESS_TOKEN) return tokenSource("GOOGLE_OAUTH_ACCESS_TOKEN", env.GOOGLE_OAUTH_ACCESS_TOKEN);
  const variable = KEY_VARIABLES.find((name) => env[name]);
  return variable ? keySource(variable, env[variable] ?? "") : applicationDefault();
}

/** Google's library finds these itself. Its errors quote the variable and the file, so both are checked first. */
function applicationDefault(): CredentialSource {
  const name = "GOOGLE_APPLICATION_CREDENTIALS";
  const path = process.env[name];
  if (path && !existsSync(path)) {
    throw new DeniedError(
      `no Google Cloud credentials: ${name} names no file. A key itself goes in GOOGLE_CREDENTIALS.`,
    );
  }
  if (path) keySource(name, path);
  return { name };
}

export function findImpersonation({ settings = {} }: GcpProviderConfig): Impersonation | undefined {
  const serviceAccount = settings.impersonateServiceAccount ?? process.env.GOOGLE_IMPERSONATE_SERVICE_ACCOUNT;
  if (!serviceAccount) return undefined;
  const delegates = parseJson(String(settings.impersonateServiceAccountDelegates ?? "[]"));
  if (!Array.isArray(delegates)) throw new UserError("gcp:impersonateServiceAccountDelegates must be a list.");
  return { serviceAccount: String(serviceAccount), delegates: delegates.map(String) };
}

function tokenSource(name: string, value: string): CredentialSource {
  const accessToken = contentOf(name, value).trim();
  if (!/^[!-~]+$/.test(accessToken)) throw new DeniedError(`${name} does not hold an access token.`);
  return { name, accessToken };
}

function keySource(name: string, value: string): CredentialSource {
  const key = parseJson(contentOf(name, value));
  if (!isRecord(key)) throw new DeniedError(`${name} is neither a key in JSON nor the path of a file with one.`);
  return { name, key };
}

/** Each setting is either a path or the secret itself, so no message may quote it. */
function contentOf(name: string, value: string): string {
  const path = expandHome(value);
  try {
    return existsSync(path) ? readFileSync(path, "utf8") : value;
  } catch {
    throw new DeniedError(`the file that ${name} names cannot be read.`);
  }
}
