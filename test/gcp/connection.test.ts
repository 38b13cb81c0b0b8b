import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { type TestContext, test } from "node:test";
import { promisify } from "node:util";
import { REPOSITORY } from "../sandbox/environment";
import { listen, readBody } from "../sandbox/net";
import { startProxy } from "../sandbox/proxy";
import { gceGuard, namesOf } from "./support/setup";

/** Workload identity federation, the one kind of default credentials whose token server can be chosen. */
async function federated(t: TestContext) {
  const guard = await gceGuard(t);
  const { gce, credentialsFile } = guard;
  const sts = { issued: 0, lifetime: 3600, refusing: false };
  const server = createServer(async (request, response) => {
    const known = new URLSearchParams(await readBody(request)).get("subject_token") === "subject";
    const json = { "content-type": "application/json" };
    if (!known || sts.refusing) return void response.writeHead(400, json).end('{"error":"invalid_grant"}');
    const token = `federated-${++sts.issued}`;
    gce.tokens.add(token);
    response.writeHead(200, json).end(JSON.stringify({ access_token: token, expires_in: sts.lifetime }));
  });
  const { port, stop } = await listen(server);
  // Should the library ever ask another host, this proxy refuses and records it.
  const proxy = await startProxy();
  t.after(() => Promise.all([stop(), proxy.stop()]));
  writeFileSync(`${credentialsFile}.subject`, "subject");
  writeFileSync(
    credentialsFile,
    JSON.stringify({
      type: "external_account",
      audience: "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/ci",
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      token_url: `http://127.0.0.1:${port}/token`,
      credential_source: { file: `${credentialsFile}.subject` },
    }),
  );
  Object.assign(process.env, { HTTPS_PROXY: proxy.url, HTTP_PROXY: proxy.url, NO_PROXY: "127.0.0.1" });
  delete process.env.GOOGLE_OAUTH_ACCESS_TOKEN;
  gce.add("data");
  return { ...guard, sts, proxy };
}

test("default credentials are exchanged once, and no other host is asked", async (t) => {
  const { up, sts, proxy } = await federated(t);
  assert.deepEqual(namesOf((await up()).deleted), ["data"]);
  assert.deepEqual([sts.issued, proxy.log], [1, []]);
});

test("a token near its expiry is renewed before it is refused", async (t) => {
  const { up, sts, gce } = await federated(t);
  sts.lifetime = 60;
  await up();
  assert.notEqual(gce.calls[0]!.accessKeyId, gce.calls.at(-1)!.accessKeyId);
  assert.ok(!gce.calls.some(({ outcome }) => outcome === "authError"));
});

test("a token that is refused mid-run is replaced, even if the token server refuses for a while", async (t) => {
  const { up, sts, gce, clock } = await federated(t);
  gce.fault = ({ action }) => {
    if (action !== "compute.disks.delete" || sts.issued > 1) return undefined;
    gce.tokens.clear();
    sts.refusing = true;
    clock.after(10_000, () => Object.assign(sts, { refusing: false }));
    return undefined;
  };
  assert.deepEqual(namesOf((await up()).deleted), ["data"]);
  assert.equal(sts.issued, 2);
});

test("default credentials that are refused or unreadable fail with advice", async (t) => {
  const { up, sts, gce, credentialsFile } = await federated(t);
  sts.refusing = true;
  await assert.rejects(up(), /no Google Cloud credentials: .*invalid_grant.*application-default login/s);
  writeFileSync(credentialsFile, "{}");
  await assert.rejects(up(), /no Google Cloud credentials/);
  assert.deepEqual(gce.calls, []);
});

test("a bad GOOGLE_OAUTH_ACCESS_TOKEN fails, unprinted, and never falls through to default credentials", async (t) => {
  const { up, sts } = await federated(t);
  for (const token of ["hunter2", "hunter2\nmore", " "]) {
    process.env.GOOGLE_OAUTH_ACCESS_TOKEN = token;
    await assert.rejects(up(), /^(?!.*hunter2).*GOOGLE_OAUTH_ACCESS_TOKEN/s);
  }
  assert.equal(sts.issued, 0);
});

test("HTTP_PROXY carries every request, and NO_PROXY none", async (t) => {
  const { gce, up } = await gceGuard(t);
  const proxy = await startProxy();
  t.after(() => proxy.stop());
  process.env.HTTP_PROXY = proxy.url;
  gce.add("data");
  assert.deepEqual(namesOf((await up()).deleted), ["data"]);
  const proxied = gce.calls.length;
  process.env.NO_PROXY = "127.0.0.1";
  await up();
  assert.deepEqual([proxy.log.length, gce.calls.length], [proxied, proxied + 1]);
});

test("the endpoint override may leave out its path or last slash, and must be a URL", async (t) => {
  const { gce, up } = await gceGuard(t);
  gce.add("data");
  for (const url of [new URL(gce.url).origin, gce.url.slice(0, -1)]) {
    process.env.CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE = url;
    assert.equal((await up({ names: ["data"], action: "report" })).orphans.length, 1);
  }
  process.env.CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE = "127.0.0.1";
  await assert.rejects(up(), /CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE is not an HTTP URL/);
});

test("with an access token, a sweep loads no cloud library", async (t) => {
  const { gce, env, inputs } = await gceGuard(t);
  gce.add("data");
  const script = `
    const { Driver } = require("./test/support/driver");
    const { orphanDiskGuard } = require("./provider/resources/orphan-disk-guard");
    new Driver(orphanDiskGuard).up(${JSON.stringify(inputs({ names: ["data"], snapshot: false }))}).then(() => {
      console.log(Object.keys(require.cache).filter((file) => /google-auth-library|@googleapis|@aws-sdk/.test(file)));
    });`;
  const run = promisify(execFile);
  // The sandbox's options for Node load the libraries in advance.
  const options = { cwd: REPOSITORY, env: { ...env, NODE_OPTIONS: undefined } };
  const { stdout } = await run(process.execPath, ["-r", "./scripts/load-ts.js", "-e", script], options);
  assert.deepEqual([stdout.trim(), gce.disks.size], ["[]", 0]);
});
