import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import type { GcpProviderConfig } from "../../provider/gcp/source";
import { orphanDiskGuard } from "../../provider/resources/orphan-disk-guard";
import type { Environment } from "../sandbox";
import { applyEnvironment } from "../sandbox/environment";
import { startGoogleLogins } from "../sandbox/gcp/logins";
import { Driver } from "../support/driver";
import { gceGuard } from "./support/setup";

async function start(t: TestContext) {
  const { gce, clock, env, inputs, credentialsFile } = await gceGuard(t);
  const logins = await startGoogleLogins(gce, credentialsFile);
  t.after(() => logins.stop());
  gce.add("data");
  writeFileSync(credentialsFile, logins.key("default"));
  gce.tokens.add("token");
  const keyFile = `${credentialsFile}.other`;
  writeFileSync(keyFile, logins.key("file"));
  /** Who sweeps. Default credentials are always there, so any falling through would show. */
  async function caller(variables: Environment, gcp: GcpProviderConfig = {}, more = {}): Promise<string> {
    applyEnvironment({ ...env, ...logins.env, GOOGLE_OAUTH_ACCESS_TOKEN: undefined, ...variables });
    gce.calls.length = 0;
    const guard = new Driver(orphanDiskGuard, { clock, providerConfig: { gcp } });
    await guard.up(inputs({ names: ["data"], action: "report", ...more }));
    return [...new Set(gce.calls.map(({ accessKeyId }) => accessKeyId.split("#")[0]))].join();
  }
  return { gce, logins, keyFile, caller };
}

test("Google's variables and the stack's config are followed in the providers' order", async (t) => {
  const { logins, keyFile, caller } = await start(t);
  const third = { GCLOUD_KEYFILE_JSON: logins.key("third") };
  const second = { ...third, GOOGLE_CLOUD_KEYFILE_JSON: logins.key("second") };
  const first = { ...second, GOOGLE_CREDENTIALS: logins.key("first") };
  const token = { ...first, GOOGLE_OAUTH_ACCESS_TOKEN: "token" };
  const as = { GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: "sweeper@p" };
  const delegated = { impersonateServiceAccount: "other@p", impersonateServiceAccountDelegates: '["hop@p"]' };
  const table: [string, Environment, GcpProviderConfig["settings"]?][] = [
    ["default", {}],
    ["third", third],
    ["second", second],
    ["first", first],
    ["file", { GOOGLE_CREDENTIALS: keyFile }],
    ["token", token],
    ["config", token, { credentials: logins.key("config") }],
    ["token", first, { credentials: logins.key("config"), accessToken: "token" }],
    ["default>sweeper@p", as],
    ["first>sweeper@p", { ...first, ...as }],
    ["token>sweeper@p", { ...token, ...as }],
    ["default>hop@p>other@p", as, delegated],
  ];
  for (const [expected, variables, settings] of table) assert.equal(await caller(variables, { settings }), expected);
});

test("a setting that cannot be used is named, unprinted, and never falls through", async (t) => {
  const { gce, logins, keyFile, caller } = await start(t);
  writeFileSync(`${keyFile}.broken`, '{"private_key": hunter2}');
  logins.refused.add("sweeper@p");
  const table: [RegExp, Environment, GcpProviderConfig?][] = [
    [/^(?!.*hunter2).*GOOGLE_CREDENTIALS is neither a key/s, { GOOGLE_CREDENTIALS: '{"private_key": "hunter2' }],
    [/^(?!.*hunter2).*_CREDENTIALS names no file/s, { GOOGLE_APPLICATION_CREDENTIALS: '{"private_key": "hunter2"}' }],
    [/^(?!.*hunter2).*_CREDENTIALS is neither a key/s, { GOOGLE_APPLICATION_CREDENTIALS: `${keyFile}.broken` }],
    [/GCLOUD_KEYFILE_JSON is neither a key/, { GCLOUD_KEYFILE_JSON: `${keyFile}.absent` }],
    [/no Google Cloud credentials.*Check gcp:credentials/, {}, { settings: { credentials: "{}" } }],
    [/getAccessToken on sweeper@p was denied/, { GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: "sweeper@p" }],
    [/its gcp.Provider sets credentials, which cannot be followed/, {}, { unfollowed: ["credentials"] }],
  ];
  for (const [message, variables, gcp] of table) {
    await assert.rejects(caller(variables, gcp), message);
    assert.deepEqual(gce.calls, []);
  }
});

test("an impersonated token that is refused mid-run is replaced", async (t) => {
  const { gce, caller } = await start(t);
  gce.fault = ({ action, accessKeyId }) => {
    if (action !== "compute.disks.delete") return undefined;
    gce.tokens.delete(accessKeyId);
    delete gce.fault;
    return undefined;
  };
  const variables = { GOOGLE_OAUTH_ACCESS_TOKEN: "token", GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: "sweeper@p" };
  assert.equal(await caller(variables, {}, { action: "delete" }), "token>sweeper@p");
  assert.deepEqual([gce.disks.size, new Set(gce.calls.map(({ accessKeyId }) => accessKeyId)).size], [0, 2]);
});
