import assert from "node:assert/strict";
import dns from "node:dns/promises";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, before, type TestContext, test } from "node:test";
import { MINUTE, SECOND } from "../../provider/core/duration";
import type { Values } from "../../provider/core/values";
import { deletionProblem } from "../../provider/doctor/namespaces";
import { commandLine } from "../cli/support/command-line";
import { REPOSITORY, type Sandbox, startSandbox } from "../sandbox";
import { SimulatedClock } from "../support/simulated-clock";
import { diagnoseOn, layersThatAre, problemsOf } from "./support/diagnose";

const NEED_LOGIN = ["access", "webhooks", "aggregatedApis", "namespaces", "helmReleases"];
const WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

let sandbox: Sandbox;

before(async () => {
  sandbox = await startSandbox();
  await sandbox.addCluster("main", sandbox.aws.eks.at("1.34"));
  sandbox.applyEnv();
});
after(() => sandbox.stop());

const doctor = (clusterName: string, more: Values = {}, clock = new SimulatedClock()) =>
  diagnoseOn(clock, { clusterName, ...more });
const as = (roleArn: string) => ({ assumeRoles: [{ roleArn }] });
const resolveTo = (t: TestContext, ...addresses: string[]) =>
  t.mock.method(dns, "lookup", async () => addresses.map((address) => ({ address })));

async function create(t: TestContext, path: string, object: { metadata: { name: string } } & Values): Promise<void> {
  const { status, body } = await sandbox.kubernetes.admin.request("POST", path, object);
  assert.equal(status, 201, JSON.stringify(body));
  t.after(() => sandbox.kubernetes.admin.request("DELETE", `${path}/${encodeURIComponent(object.metadata.name)}`));
}

async function mapRoles(t: TestContext, text: string): Promise<void> {
  await sandbox.kubernetes.admin.setAwsAuth({ mapRoles: text });
  t.after(() => sandbox.kubernetes.admin.setAwsAuth(undefined));
}

test("the command prints a line for each layer and exits with 0, or with 1 on a failure", async () => {
  const cli = commandLine(sandbox);
  const { stdout } = await cli.exits(0, "doctor main --timeout 5m");
  assert.deepEqual(
    stdout
      .trimEnd()
      .split("\n")
      .map((line) => line.split(/ {2,}/, 2).join(" ")),
    [
      "credentials",
      "clock",
      "EKS",
      "DNS",
      "TCP",
      "TLS",
      "login",
      "access",
      "node groups",
      "add-ons",
      "webhooks",
      "aggregated APIs",
      "namespaces",
      "Helm releases",
    ].map((name) => `ok ${name}`),
  );
  const { ok, layers } = await cli.json(1, "doctor mian --timeout 5m");
  assert.deepEqual([ok, layers[2].layer, layers[2].status], [false, "cluster", "failed"]);
});

test("the process ends with all of its output although a read is blocked in Node's thread pool", async () => {
  const pipe = join(sandbox.directory, "never-written");
  await sandbox.run("mkfifo", [pipe]);
  const script = `process.once("exit", () => require("node:fs").writeFileSync(process.argv[1] + ".tidied", "")); require("node:fs/promises").readFile(process.argv[1]); process.stderr.write("e".repeat(4e6)); process.stdout.write("o".repeat(4e5)); require(process.argv[2]).exitAfterOutput(3, { hasTimeLimit: true })`;
  const exit = await sandbox.run(process.execPath, ["-e", script, pipe, join(REPOSITORY, "dist/provider/cli/exit.js")]);
  assert.deepEqual(
    [exit.code, exit.stdout.length, exit.output.length, existsSync(`${pipe}.tidied`)],
    [3, 4e5, 4.4e6, true],
  );
});

test("a name that does not resolve fails DNS, and a private endpoint is named as the cause", async (t) => {
  await sandbox.addCluster("private", {
    host: "private.eks.test",
    resourcesVpcConfig: { endpointPublicAccess: false },
  });
  t.mock.method(dns, "lookup", () => Promise.reject(new Error("getaddrinfo ENOTFOUND private.eks.test")));
  const report = await doctor("private");
  assert.match(problemsOf(report.dns), /ENOTFOUND private\.eks\.test => The endpoint is private only/);
  assert.deepEqual(layersThatAre("skipped", report), ["tcp", "tls", "login", ...NEED_LOGIN]);
  assert.equal(report.namespaces.summary, "it needs DNS, which failed");
});

test("a refused connection fails TCP with the allowed CIDRs, and access entries are still read", async () => {
  const resourcesVpcConfig = { publicAccessCidrs: ["203.0.113.0/24"] };
  const cluster = await sandbox.addCluster("closed", { resourcesVpcConfig, authenticationMode: "API" });
  await cluster.balancer.stop();
  const report = await doctor("closed");
  assert.deepEqual(layersThatAre("failed", report), ["tcp"]);
  assert.match(problemsOf(report.tcp), /ECONNREFUSED.* => The endpoint allows only 203\.0\.113\.0\/24/);
  assert.deepEqual([report.access.status, report.access.summary], ["ok", "no findings in 1 access entry"]);
});

test("an endpoint that accepts a connection and says nothing fails TLS in half of the time", async () => {
  const clock = new SimulatedClock();
  const { promise: accepted, resolve } = Promise.withResolvers<void>();
  await sandbox.addCluster("silent", {
    policy: () => {
      resolve();
      return "hang";
    },
  });
  const running = doctor("silent", { timeout: "10s" }, clock);
  await accepted;
  // The client learns of the connection within a turn of the event loop.
  await new Promise((turn) => setImmediate(() => setImmediate(turn)));
  clock.skip(4 * SECOND);
  assert.match(problemsOf((await running).tls), /^TLS to 127\.0\.0\.1: no answer in/);
});

test("one bad address of two is named, and the later layers use the other", async (t) => {
  const policy = (address: string) => (address === "127.0.0.1" ? "reset" : "pass");
  await sandbox.addCluster("two", { host: "localhost", addresses: 2, policy });
  resolveTo(t, "127.0.0.1", "127.0.0.2");
  const report = await doctor("two");
  // A reset can arrive before or after the client has seen the connection open.
  assert.match(problemsOf(report.tcp) + problemsOf(report.tls), /^(TCP|TLS) to 127\.0\.0\.1: [^\n]*$/);
  assert.deepEqual([report.ok, layersThatAre("ok", report).length], [false, 13]);
});

test("through a proxy DNS is left to it, and a proxy that refuses is named without its password", async (t) => {
  await sandbox.addCluster("proxied", { host: "proxied.eks.test" });
  await sandbox.addCluster("forbidden", { host: "forbidden.invalid" });
  const lookup = resolveTo(t);
  t.after(sandbox.applyEnv({ HTTPS_PROXY: sandbox.proxy.url.replace("//", "//user:hunter2@") }));
  const passed = await doctor("proxied");
  assert.deepEqual([passed.ok, layersThatAre("skipped", passed), lookup.mock.callCount()], [true, ["dns"], 0]);
  const refused = await doctor("forbidden");
  assert.match(problemsOf(refused.tcp), /the proxy answered HTTP 403 => Check that the proxy 127\.0\.0\.1:\d+ is up/);
  assert.doesNotMatch(JSON.stringify([passed, refused]), /hunter2/);
});

test("a refused login names the caller and the command that explains it", async () => {
  const { arn } = sandbox.aws.iam.addRole("unmapped");
  const report = await doctor("main", as(arn));
  assert.deepEqual([layersThatAre("failed", report), layersThatAre("skipped", report)], [["login"], NEED_LOGIN]);
  assert.ok(
    problemsOf(report.login).includes(
      `auth whoami main --region us-west-2 --allowed-account-ids 111122223333 --arn ${arn}`,
    ),
  );
});

test("an API server that is not ready fails the login layer, and a later error fails only that layer", async () => {
  const cluster = await sandbox.addCluster("unwell", { rewriteVersion: true });
  cluster.fault = () => "5xx";
  assert.match(
    problemsOf((await doctor("unwell")).login),
    /^readyz at 127\.0\.0\.1: HTTP 503 => The API server answers/,
  );

  cluster.fault = ({ url }) => (url?.includes("apiservices") ? "5xx" : undefined);
  const report = await doctor("unwell");
  assert.deepEqual(layersThatAre("failed", report), ["aggregatedApis"]);
  assert.match(problemsOf(report.aggregatedApis), /apiservices: HTTP 503/);
});

test("a finished move to access entries is one line, and entries that it left without access are one warning", async (t) => {
  const arns = Array.from({ length: 9 }, (_, at) => `arn:aws:iam::111122223333:role/team-${at}`);
  await mapRoles(t, JSON.stringify(arns.map((rolearn) => ({ rolearn, username: "u", groups: ["g"] }))));
  const accessEntries = arns.map((principalArn) => ({ principalArn, username: "u", kubernetesGroups: ["g"] }));
  const cluster = await sandbox.addCluster("moved", { accessEntries, authenticationMode: "API_AND_CONFIG_MAP" });
  for (const mode of ["API_AND_CONFIG_MAP", "API"] as const) {
    cluster.authenticationMode = mode;
    const { status, summary } = (await doctor("moved")).access;
    assert.equal(status, "ok");
    assert.match(summary, /^no findings in .*; access entries have replaced 9 entries of aws-auth$/);
  }
  cluster.accessEntries.splice(-2);
  const report = await doctor("moved");
  assert.deepEqual([report.ok, report.access.status], [true, "warning"]);
  assert.match(problemsOf(report.access), /^EKS ignores aws-auth .* for \S+team-7, \S+team-8 => [^\n]*$/);
});

test("a warning of auth check is a warning of the access layer", async (t) => {
  await mapRoles(t, "- rolearn: arn:aws:iam::111122223333:role/web\n  groups: [web]\n");
  const report = await doctor("main");
  assert.deepEqual([report.ok, report.access.status], [true, "warning"]);
  assert.match(problemsOf(report.access), /it has no username/);
});

test("a caller without RBAC rights logs in, and each layer that it may not read is skipped by name", async (t) => {
  const { arn } = sandbox.aws.iam.addRole("viewer");
  await mapRoles(t, `- rolearn: ${arn}\n  username: viewer\n`);
  const report = await doctor("main", as(arn));
  assert.deepEqual([report.ok, report.login.status, layersThatAre("skipped", report)], [true, "ok", NEED_LOGIN]);
  assert.match(report.access.summary, /^not allowed: .*cannot get resource "configmaps"/);
  assert.match(report.namespaces.summary, /cannot list resource "namespaces"/);
});

test("it finds what is broken inside the cluster, and writes nothing anywhere", async (t) => {
  const hook = (name: string, clientConfig: object, failurePolicy = "Fail") => ({
    name: `${name}.example.com`,
    clientConfig,
    failurePolicy,
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  });
  const service = (name: string) => ({ service: { namespace: "default", name } });
  await mapRoles(t, "- rolearn: arn:aws:iam::111122223333:role/teams/web\n  username: web\n  groups: [web]\n");
  await create(t, "/api/v1/namespaces/default/services", {
    metadata: { name: "empty" },
    spec: { ports: [{ port: 443 }] },
  });
  // None of the webhooks has a rule, so the API server never calls one.
  await create(t, WEBHOOKS, {
    metadata: { name: "controller" },
    webhooks: [
      hook("empty", service("empty")),
      hook("gone", service("gone?x=1#"), "Ignore"),
      hook("outside", { url: "https://127.0.0.1:1" }),
    ],
  });
  await create(t, "/apis/apiregistration.k8s.io/v1/apiservices", {
    metadata: { name: "v1beta1.metrics.k8s.io" },
    spec: {
      ...service("gone"),
      group: "metrics.k8s.io",
      version: "v1beta1",
      groupPriorityMinimum: 100,
      versionPriority: 100,
      insecureSkipTLSVerify: true,
    },
  });
  await create(t, "/api/v1/namespaces", { metadata: { name: "old" } });
  const { body } = await sandbox.kubernetes.admin.request("DELETE", "/api/v1/namespaces/old");
  body.status.conditions = [{ type: "NamespaceFinalizersRemaining", status: "True", message: "example.com/hold in 1" }];
  assert.equal((await sandbox.kubernetes.admin.request("PUT", "/api/v1/namespaces/old/status", body)).status, 200);
  assert.equal((await doctor("main")).namespaces.status, "warning");

  sandbox.skew(-10 * MINUTE);
  t.after(() => sandbox.skew(0));
  const report = await doctor("main");
  assert.deepEqual(layersThatAre("failed", report), ["clock", ...NEED_LOGIN.slice(0, -1)]);
  assert.match(problemsOf(report.access), /^mapRoles line 1: .*has a path.* => .*auth check main/);
  assert.equal(report.webhooks.summary, "3 webhooks; 1 could not be called");
  assert.deepEqual(
    report.webhooks.problems.map(({ message }) => message),
    [
      "empty.example.com: Service default/empty has no ready endpoint. The requests that it matches are refused",
      "gone.example.com: Service default/gone?x=1# does not exist. The requests that it matches pass without it",
    ],
  );
  assert.match(
    problemsOf(report.aggregatedApis),
    /^APIService v1beta1\.metrics\.k8s\.io, behind Service default\/gone, is not/,
  );
  assert.match(
    problemsOf(report.namespaces),
    /^old has been Terminating for 1?\dm.*example\.com\/hold in 1 => Check that the controller/,
  );

  // These logs cover every test of this file.
  const verbs = new Set((await sandbox.kubernetes.requests()).map(({ verb }) => verb));
  assert.deepEqual([...verbs].sort(), ["get", "list"]);
  const isRead = /^(sts:(GetCallerIdentity|AssumeRole)|\w+:(Describe|List|Get)\w+)$/;
  assert.deepEqual(
    sandbox.aws.calls.filter(({ action }) => !isRead.test(action)),
    [],
  );
});

test("a failed discovery makes a namespace stuck at once, and its own finalizers are named", () => {
  const metadata = { name: "old", deletionTimestamp: new Date(0).toISOString() };
  const conditions = [
    { type: "NamespaceContentRemaining", status: "False", message: "All content successfully removed" },
    { type: "NamespaceDeletionDiscoveryFailure", status: "True", message: "Discovery failed" },
  ];
  const undiscovered = deletionProblem({ metadata, status: { conditions } }, SECOND);
  assert.deepEqual(
    [undiscovered.severity, undiscovered.message],
    ["error", "old has been Terminating for 1s. Discovery failed"],
  );
  assert.match(undiscovered.fix, /aggregated API/);
  const held = deletionProblem({ metadata, spec: { finalizers: ["kubernetes", "example.com/hold"] } }, 5 * MINUTE);
  assert.deepEqual(
    [held.severity, held.message],
    ["error", "old has been Terminating for 5m. It has finalizers of its own: example.com/hold"],
  );
});

test("the command that removes a finalizer comes with advice about that object's controller, and no other's", () => {
  const message = "Some content has finalizers remaining: finalizers.fluxcd.io in 1 resource instances";
  const conditions = [{ type: "NamespaceFinalizersRemaining", status: "True", message }];
  const namespace = { metadata: { name: "old", deletionTimestamp: new Date(0).toISOString() }, status: { conditions } };
  const database = { resource: "databases.example.com", name: "orders", finalizers: ["example.com/backup"] };
  const context = { name: "main", arn: "main", identity: { region: "us-west-2", profile: undefined, assumeRoles: [] } };
  const { fix } = deletionProblem(namespace, 5 * MINUTE, [database], context);
  assert.match(fix, /^Check that the controller that owns the finalizer .* patch databases\.example\.com\/orders /);
});
