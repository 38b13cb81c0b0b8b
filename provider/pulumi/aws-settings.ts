import * as pulumi from "@pulumi/pulumi";
import { isRecord, parseJson } from "../core/values";

/** Following these would put a credential or a path into state, or needs what the arguments cannot say. */
const UNSUPPORTED = [
  "accessKey",
  "secretKey",
  "token",
  "assumeRoleWithWebIdentity",
  "sharedCredentialsFiles",
  "sharedConfigFiles",
];
const ROLE_FIELDS = ["roleArn", "sessionName", "externalId"];
/** Sessions are renewed as needed, so their length does not matter. */
const IGNORED_ROLE_FIELDS = ["duration"];

export const INHERITED = ["region", "profile", "assumeRoles", "allowedAccountIds", "forbiddenAccountIds"] as const;

export interface InheritedSettings {
  readonly values: Partial<Record<(typeof INHERITED)[number], pulumi.Input<unknown>>>;
  /** For a provider made in place of the one that these come from. */
  readonly defaultTags: pulumi.Input<unknown>;
  readonly unsupported: { readonly credentials: readonly string[]; readonly roles: readonly string[] };
}

interface Setting {
  /** `undefined` while it is unknown. */
  readonly value: unknown;
  /** Keeps the setting's secrecy, and its being unknown. */
  map(change: (value: unknown) => unknown): pulumi.Input<unknown>;
}

type Source = (name: string) => Promise<Setting | undefined>;

export function isAwsProvider(provider: pulumi.ProviderResource | undefined): boolean {
  return (provider as { __pulumiType?: string } | undefined)?.__pulumiType === "pulumi:providers:aws";
}

/** What a resource takes from the `aws.Provider` in its options or of its parent, or else from the stack's config. */
export async function inheritAwsSettings(opts: pulumi.ComponentResourceOptions): Promise<InheritedSettings> {
  const candidates = [opts.provider, ...Object.values(opts.providers ?? {}), opts.parent?.getProvider("aws:index:any")];
  const provider = candidates.find(isAwsProvider);
  // Like the provider itself, take no part of an identity from the stack once there is a provider.
  const source: Source = provider ? (name) => fromProvider(provider, name) : fromConfig;
  const roles = (await source("assumeRoles")) ?? (await source("assumeRole"));
  const present = await Promise.all(UNSUPPORTED.map(async (name) => ((await source(name)) ? [name] : [])));
  const extraFields = rolesIn(roles?.value).flatMap(Object.keys);
  return {
    values: {
      region: ((await source("region")) ?? (await fromConfig("region")))?.map((region) => region),
      profile: (await source("profile"))?.map((profile) => profile),
      assumeRoles: roles?.map((value) => rolesIn(value).map(supportedFields)),
      allowedAccountIds: (await source("allowedAccountIds"))?.map(decoded),
      forbiddenAccountIds: (await source("forbiddenAccountIds"))?.map(decoded),
    },
    defaultTags: (await source("defaultTags"))?.map(decoded),
    unsupported: {
      credentials: present.flat(),
      roles: extraFields
        .filter((field) => ![...ROLE_FIELDS, ...IGNORED_ROLE_FIELDS].includes(field))
        .map((field) => `assumeRoles.${field}`),
    },
  };
}

/** The inherited settings that cannot be followed, less those that the arguments take the place of. */
export function unsupportedFor(
  given: { profile?: unknown; assumeRoles?: unknown },
  { unsupported }: InheritedSettings,
): string[] {
  return [
    ...(given.profile === undefined ? unsupported.credentials : []),
    ...(given.assumeRoles === undefined ? unsupported.roles : []),
  ];
}

async function fromProvider(provider: pulumi.ProviderResource, name: string): Promise<Setting | undefined> {
  const output = (provider as unknown as Record<string, pulumi.Output<unknown> | undefined>)[name];
  if (!pulumi.Output.isInstance(output)) return undefined;
  // In a preview a setting that was left out looks unknown. Only the raw value tells the two apart.
  const raw = await (output as unknown as { promise(withUnknowns: true): Promise<unknown> }).promise(true);
  if (isUnset(raw)) return undefined;
  const unknown = isRecord(raw) && raw.__pulumiUnknown === true;
  return { value: unknown ? undefined : raw, map: (change) => output.apply(change) };
}

async function fromConfig(name: string): Promise<Setting | undefined> {
  const value = new pulumi.Config("aws").get(name);
  if (isUnset(value)) return undefined;
  const { isConfigSecret } = pulumi.runtime as { isConfigSecret?(key: string): boolean };
  return { value, map: (change) => (isConfigSecret?.(`aws:${name}`) ? pulumi.secret(change(value)) : change(value)) };
}

function isUnset(value: unknown): boolean {
  return value === undefined || value === null || ["", "[]", "{}", "null"].includes(value as string);
}

/** Providers and config hold lists and objects as JSON text. */
function decoded(value: unknown): unknown {
  return typeof value === "string" ? (parseJson(value) ?? value) : value;
}

/** `@pulumi/aws` 6 has one `assumeRole`; 7 has a list. Anything malformed goes on to be reported as an argument. */
function rolesIn(value: unknown): Record<string, unknown>[] {
  return [decoded(value) ?? []].flat().map((role) => {
    if (!isRecord(role)) return { roleArn: null };
    return Object.fromEntries(Object.entries(role).filter(([key, field]) => !isUnset(field) && !key.startsWith("__")));
  });
}

function supportedFields(role: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(role).filter(([field]) => ROLE_FIELDS.includes(field)));
}
