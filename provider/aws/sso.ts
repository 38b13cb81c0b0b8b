import { createHash, randomUUID } from "node:crypto";
import { readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { SSO } from "@aws-sdk/client-sso";
import type { SSOOIDC } from "@aws-sdk/client-sso-oidc";
import { z } from "zod";
import type { Clock } from "../core/clock";
import { MINUTE, SECOND } from "../core/duration";
import { Obstacle, UserError } from "../core/errors";
import { getOrAdd, parseJson } from "../core/values";
import { flag } from "../core/wording";
import type { Endpoints } from "./endpoints";
import { AwsError, BadSetting, NoCredentials } from "./errors";
import { fromSection, type Setting, validRegion } from "./profiles";
import { type AwsService, type ClientSettings, type Credentials, createClient, sendOnce } from "./service";
import type { Section, SharedFiles } from "./shared-files";

const REFRESH_EARLY = 5 * MINUTE;

const portal: AwsService<SSO> = {
  prefix: "sso",
  create: (config) => new (require("@aws-sdk/client-sso") as typeof import("@aws-sdk/client-sso")).SSO(config),
};

const oidc: AwsService<SSOOIDC> = {
  prefix: "sso-oauth",
  endpointName: "sso_oidc",
  create: (config) =>
    new (require("@aws-sdk/client-sso-oidc") as typeof import("@aws-sdk/client-sso-oidc")).SSOOIDC(config),
};

/** What `aws sso login` leaves in its cache. Only the token of an `sso-session` can be refreshed. */
const cachedToken = z.looseObject({
  accessToken: z.string().regex(/^[!-~]+$/),
  expiresAt: z.string(),
  clientId: z.string().optional(),
  clientSecret: z.string().optional(),
  refreshToken: z.string().optional(),
});

type Token = z.output<typeof cachedToken>;

/** By cache file. A refresh token may work only once, so the profiles of one session share each refresh. */
const pendingTokens = new Map<string, Promise<Token | undefined>>();

/**
 * The credentials of a profile's SSO role. The SDK's provider is not used, because it reads the config file again by
 * its own rules, and so misses a session whose name has a space.
 */
export async function ssoCredentials(
  clock: Clock,
  files: SharedFiles,
  profile: Section,
  endpoints: Endpoints,
): Promise<Credentials> {
  const session = files.referredTo(profile, "sso_session", "sso-session");
  const required = (name: string): Setting => {
    const [own, shared] = [fromSection(profile, name), fromSection(session, name)];
    if (own && shared && own.value !== shared.value) {
      throw new BadSetting(`${own.source} differs from that of ${session?.title}. Remove it from the profile.`);
    }
    const found = own ?? shared;
    if (found) return found;
    throw new BadSetting(`${profile.title} logs in through SSO, but has no ${name}.`);
  };
  const [accountId, roleName] = [required("sso_account_id").value, required("sso_role_name").value];
  const settings = { region: validRegion(required("sso_region")), endpoints };
  const cacheKey = createHash("sha1").update(session?.name ?? required("sso_start_url").value);
  const file = join(homedir(), ".aws", "sso", "cache", `${cacheKey.digest("hex")}.json`);

  const logIn = `Run \`aws sso login ${flag("profile", profile.name)}\`.`;
  const ended = new BadSetting(`no AWS credentials: the SSO login of ${profile.title} is missing or expired. ${logIn}`);
  const token = await getOrAdd(pendingTokens, file, () =>
    liveToken(clock, settings, file).finally(() => pendingTokens.delete(file)),
  );
  if (!token) throw ended;

  const input = { accountId, roleName, accessToken: token.accessToken };
  const client = createClient(clock, portal, settings);
  const reply = await sendOnce(clock, portal, client, "GetRoleCredentials", input).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    if (error instanceof AwsError && error.code === "UnauthorizedException") throw ended;
    throw new NoCredentials(`SSO does not give you the sso_role_name ${roleName} in the sso_account_id ${accountId}`);
  });
  const { accessKeyId, secretAccessKey, sessionToken, expiration } = reply.roleCredentials ?? {};
  if (!accessKeyId || !secretAccessKey) throw new Obstacle("sso:GetRoleCredentials: the reply holds no credentials");
  return { accessKeyId, secretAccessKey, sessionToken, expiration: expiration ? new Date(expiration) : undefined };
}

/** The cached token, refreshed if it is about to expire, or `undefined` if the user must log in again. */
async function liveToken(clock: Clock, settings: ClientSettings, file: string): Promise<Token | undefined> {
  // Older releases of the AWS CLI end the time with "UTC".
  const lasts = (token: Token, ms: number): boolean =>
    Date.parse(token.expiresAt.replace(/UTC$/, "Z")) > clock.now() + ms;
  const cached = await readToken(file);
  if (!cached || lasts(cached, REFRESH_EARLY)) return cached;
  const refreshed = await refresh(clock, settings, cached).catch((error: unknown) => {
    if (!(error instanceof UserError) && !lasts(cached, 0)) throw error;
  });
  if (refreshed) await writeToken(file, refreshed);
  // A refusal may mean that another program has just used the refresh token, and stored a new one.
  const token = refreshed ?? (await readToken(file));
  return token && lasts(token, 0) ? token : undefined;
}

async function refresh(clock: Clock, settings: ClientSettings, token: Token): Promise<Token | undefined> {
  const { clientId, clientSecret, refreshToken } = token;
  if (!clientId || !clientSecret || !refreshToken) return undefined;
  const input = { grantType: "refresh_token", clientId, clientSecret, refreshToken };
  const reply = await sendOnce(clock, oidc, createClient(clock, oidc, settings), "CreateToken", input);
  const { accessToken, expiresIn } = reply;
  if (!accessToken || !expiresIn) throw new Obstacle("sso-oauth:CreateToken: the reply holds no token");
  const expiresAt = new Date(clock.now() + expiresIn * SECOND).toISOString().replace(/\.\d+/, "");
  return { ...token, accessToken, expiresAt, refreshToken: reply.refreshToken ?? refreshToken };
}

async function readToken(file: string): Promise<Token | undefined> {
  return cachedToken.safeParse(parseJson(await readFile(file, "utf8").catch(() => ""))).data;
}

/** Other programs read the cache at any time, so the file is replaced whole. A read-only cache does not stop the login. */
async function writeToken(file: string, token: Token): Promise<void> {
  const draft = `${file}.${randomUUID()}`;
  try {
    await writeFile(draft, JSON.stringify(token), { mode: 0o600 });
    await rename(draft, file);
  } catch {
    await rm(draft, { force: true }).catch(() => {});
  }
}
