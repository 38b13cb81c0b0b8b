import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { ConfiguredCredentials } from "../aws/provider-config";
import { getOrAdd, isRecord, leaves, parseJson, pickBy, type Values, valueAt } from "../core/values";

/** The settings of an AWS provider that are also arguments. */
export const INHERITED = ["region", "profile", "assumeRoles", "allowedAccountIds", "forbiddenAccountIds"] as const;
/** The arguments that decide how a kubeconfig logs in. */
export const KUBECONFIG_IDENTITY = ["profile", "assumeRoles", "tokenCommand"];
export const AWS_KEYS = ["accessKey", "secretKey", "token"];
export const WEB_IDENTITY = "assumeRoleWithWebIdentity";
/** No kubeconfig or later destroy could find these files again, so these settings are refused. */
export const AWS_FILES = ["sharedCredentialsFiles", "sharedConfigFiles"];
export const GCP_CREDENTIALS = [
  "accessToken",
  "credentials",
  "impersonateServiceAccount",
  "impersonateServiceAccountDelegates",
];

/** The keys of a stack's config that decide the identity, such as `aws:profile`. The region is not one of them. */
const IDENTITY_KEYS = [
  ...[...INHERITED.slice(1), "assumeRole", ...AWS_KEYS, WEB_IDENTITY, ...AWS_FILES].map((name) => `aws:${name}`),
  ...GCP_CREDENTIALS.map((name) => `gcp:${name}`),
];

/** The values of those `IDENTITY_KEYS` that are set. Lists and objects are JSON strings. */
export type StackConfig = Readonly<Record<string, string>>;

export function readIdentityKeys(get: (key: string) => string | undefined): StackConfig {
  return Object.fromEntries(IDENTITY_KEYS.flatMap((key) => (isUnset(get(key)) ? [] : [[key, String(get(key))]])));
}

/** The credentials in the `aws:` config, not yet validated. */
export function awsCredentialsIn(config: StackConfig): ConfiguredCredentials | undefined {
  const present = [...AWS_KEYS, WEB_IDENTITY].filter((name) => `aws:${name}` in config);
  const entries = present.map((name) => [name, settingValue(name, config[`aws:${name}`])]);
  return present.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function gcpSettingsIn(config: StackConfig): Values {
  return Object.fromEntries(GCP_CREDENTIALS.map((name) => [name, config[`gcp:${name}`]]));
}

export function isUnset(value: unknown): boolean {
  return value === undefined || value === null || ["", "[]", "{}", "null"].includes(value as string);
}

/**
 * Providers and config hold lists and objects as JSON strings. A malformed one is passed on, so that validation reports
 * it by name.
 */
export function settingValue(name: string, raw: unknown): unknown {
  if (raw === undefined || ["region", "profile", ...AWS_KEYS].includes(name)) return raw;
  const value = typeof raw === "string" ? (parseJson(raw) ?? raw) : raw;
  // `@pulumi/aws` 6 has one `assumeRole`; 7 has a list.
  if (name === "assumeRoles") return [value].flat().map(roleFields);
  return name === WEB_IDENTITY ? roleFields(value) : value;
}

/** Sessions are renewed as needed, so their duration does not matter. */
function roleFields(role: unknown): Values {
  if (!isRecord(role)) return { roleArn: null };
  return pickBy(role, (field, key) => key !== "duration" && !key.startsWith("__") && !isUnset(field));
}

/** The identity settings in `Pulumi.<stack>.yaml`. A refresh or a destroy can see the present config nowhere else. */
export interface StackFile {
  readonly plain: StackConfig;
  /** The keys that are set, and that only the engine can decrypt. */
  readonly encrypted: readonly string[];
}

const byStack = new Map<string, StackFile | undefined>();

/** `undefined` if there is no such file beside `Pulumi.yaml`, or it cannot be read. */
export function readStackFile(urn: string): StackFile | undefined {
  const stack = /^urn:pulumi:(.+?)::/.exec(urn)?.[1] ?? "";
  return getOrAdd(byStack, stack, () => load(stack));
}

/**
 * Whether the file has the program's config. That may also come from `--config-file`, `Pulumi.yaml` or an environment,
 * and then the file cannot be trusted.
 */
export function matchesConfig(file: StackFile | undefined, config: StackConfig): boolean {
  const parsed = (text = ""): unknown => text && (parseJson(text) ?? text);
  return IDENTITY_KEYS.every((key) =>
    file?.encrypted.includes(key) ? key in config : isDeepStrictEqual(parsed(file?.plain[key]), parsed(config[key])),
  );
}

/** The file's config, with those of its encrypted values that `known` has. */
export function decrypted({ plain, encrypted }: StackFile, known: StackConfig): StackConfig {
  return readIdentityKeys((key) => (encrypted.includes(key) ? known[key] : plain[key]));
}

function load(stack: string): StackFile | undefined {
  try {
    const text = readFileSync(join(projectFolder(process.cwd()), `Pulumi.${stack}.yaml`), "utf8");
    // This schema keeps every scalar a string, so that an account id keeps its leading zero.
    const { config } = (require("yaml") as typeof import("yaml")).parse(text, { schema: "failsafe" });
    const settingAt = (key: string): unknown => valueAt(config, [key]);
    const encrypted = IDENTITY_KEYS.filter((key) => [...leaves(settingAt(key))].some(([at]) => at.at(-1) === "secure"));
    const asText = (value: unknown): string | undefined =>
      isRecord(value) || Array.isArray(value) ? JSON.stringify(value) : (value as string | undefined);
    return {
      plain: readIdentityKeys((key) => (encrypted.includes(key) ? undefined : asText(settingAt(key)))),
      encrypted,
    };
  } catch {
    return undefined;
  }
}

/** The provider runs in the folder of the project's `main`, which may be below the project's own. */
function projectFolder(from: string): string {
  return existsSync(join(from, "Pulumi.yaml")) || dirname(from) === from ? from : projectFolder(dirname(from));
}
