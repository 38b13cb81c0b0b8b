import type { AssumeRoleResponse, STS } from "@aws-sdk/client-sts";
import type { Clock } from "../core/clock";
import { messageOf, Obstacle } from "../core/errors";
import { expandHome, readCredentialFile } from "../core/paths";
import type { AssumeRole } from "./arguments";
import { NoCredentials } from "./errors";
import type { WebIdentity } from "./provider-config";
import { type ClientSettings, type Credentials, createClient, type Input, sendOnce, sts } from "./service";

/** Only a profile sets a duration. Sessions are renewed as needed, so other roles take STS's default. */
type WithDuration<Role> = Role & { readonly durationSeconds?: number | undefined };

export function assumeRole(
  clock: Clock,
  settings: ClientSettings,
  role: WithDuration<AssumeRole>,
  source: Credentials,
): Promise<Credentials> {
  const tags = Object.entries(role.tags ?? {}).map(([Key, Value]) => ({ Key, Value }));
  const input = {
    ...sessionInput(role),
    ExternalId: role.externalId,
    SourceIdentity: role.sourceIdentity,
    Tags: unlessEmpty(tags),
    TransitiveTagKeys: unlessEmpty(role.transitiveTagKeys),
  };
  return startSession(clock, settings, source, "AssumeRole", input);
}

export async function assumeRoleWithWebIdentity(
  clock: Clock,
  settings: ClientSettings,
  role: WithDuration<WebIdentity>,
): Promise<Credentials> {
  const token = role.webIdentityToken ?? (await readToken(role.webIdentityTokenFile ?? ""));
  const input = { ...sessionInput(role), WebIdentityToken: token };
  return startSession(clock, settings, undefined, "AssumeRoleWithWebIdentity", input);
}

/** The file is read for each session, because whoever issues the token replaces it before it expires. */
async function readToken(file: string): Promise<string> {
  const token = await readCredentialFile(expandHome(file), "the web identity token file").catch((error: unknown) => {
    throw new NoCredentials(messageOf(error));
  });
  if (!token.trim()) throw new NoCredentials("the web identity token file is empty");
  return token;
}

function sessionInput(role: WithDuration<Pick<AssumeRole, "roleArn" | "sessionName" | "policy" | "policyArns">>) {
  return {
    RoleArn: role.roleArn,
    RoleSessionName: role.sessionName ?? "eks-converge",
    DurationSeconds: role.durationSeconds,
    Policy: role.policy,
    PolicyArns: unlessEmpty(role.policyArns?.map((arn) => ({ arn }))),
  };
}

function unlessEmpty<Item>(list: Item[] | undefined): Item[] | undefined {
  return list?.length ? list : undefined;
}

async function startSession<Name extends "AssumeRole" | "AssumeRoleWithWebIdentity">(
  clock: Clock,
  settings: ClientSettings,
  source: Credentials | undefined,
  name: Name,
  input: Input<STS, Name>,
): Promise<Credentials> {
  const client = createClient(clock, sts, { ...settings, credentials: source });
  const reply = (await sendOnce(clock, sts, client, name, input)) as AssumeRoleResponse;
  const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = reply.Credentials ?? {};
  if (!AccessKeyId || !SecretAccessKey) throw new Obstacle(`sts:${name}: the reply holds no credentials`);
  return {
    accessKeyId: AccessKeyId,
    secretAccessKey: SecretAccessKey,
    sessionToken: SessionToken,
    expiration: Expiration,
  };
}
