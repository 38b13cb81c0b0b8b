import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { DescribeClusterCommand, EKSClient, paginateListUpdates } from "@aws-sdk/client-eks";
import {
  type Cluster,
  type Credentials,
  failNext,
  isAlive,
  reviewToken,
  type Sandbox,
  signToken,
  startSandbox,
} from ".";

let sandbox: Sandbox;
let cluster: Cluster;

before(async () => {
  sandbox = await startSandbox();
  sandbox.applyEnv();
  cluster = await sandbox.addCluster("main");
});
after(() => sandbox.stop());

const eksClient = (credentials?: Credentials) => new EKSClient({ credentials, maxAttempts: 1 });
const describeAs = (credentials?: Credentials) =>
  eksClient(credentials).send(new DescribeClusterCommand({ name: "main" }));

test("the authenticator accepts the real `aws eks get-token` and maps it through aws-auth", async () => {
  const role = sandbox.aws.iam.addRole("dev", { path: "/teams/" });
  const mapRoles = `- {roleARN: "arn:aws:iam::${role.account}:role/DEV", username: "dev:{{AccountID}}", groups: [devs]}`;
  await sandbox.kubernetes.admin.setAwsAuth({ mapRoles });
  const { stdout, output } = await sandbox.run("aws", [
    "eks",
    "get-token",
    "--cluster-name",
    "main",
    "--role-arn",
    role.arn,
  ]);
  assert.match(stdout, /ExecCredential/, output);
  const identity = await reviewToken(sandbox.kubernetes, JSON.parse(stdout).status.token);
  assert.deepEqual(identity, { username: `dev:${role.account}`, groups: ["devs"] });
});

test("the authenticator refuses what EKS refuses", async () => {
  const { iam, admin, stranger } = sandbox.aws;
  const edited = (edit: (url: URL) => void) => signToken(admin.credentials, "main", { edit });
  const expired = iam.startSession(iam.addRole("brief"), { seconds: 0 }).credentials;
  const tokens: [string, RegExp][] = [
    [signToken(admin.credentials, "another-cluster"), /badSignature/],
    [signToken({ ...admin.credentials, secretAccessKey: "wrong" }, "main"), /badSignature/],
    [signToken(admin.credentials, "main", { at: Date.now() - 16 * 60_000 }), /15 minutes/],
    [signToken(admin.credentials, "main", { region: "cn-north-1" }), /partition/],
    [signToken(expired, "main"), /expired/],
    [signToken(stranger.credentials, "main"), /unmapped/],
    [`${signToken(admin.credentials, "main")}=`, /unpadded/],
    [edited((url) => url.searchParams.set("x-id", "GetCallerIdentity")), /x-id/],
    [edited((url) => url.searchParams.set("X-Amz-Expires", "901")), /Expires/],
    [edited((url) => Object.assign(url, { host: "127.0.0.1" })), /STS host/],
  ];
  for (const [token, reason] of tokens) {
    assert.equal(await reviewToken(sandbox.kubernetes, token), undefined);
    assert.match(sandbox.kubernetes.authenticator.logins.at(-1)!.refusal!, reason);
  }
  assert.equal((await sandbox.whoAmI(admin.arn))?.username, "kubernetes-admin");
});

test("a role with a path in aws-auth, or a key that does not parse, maps nobody", async () => {
  const { arn } = sandbox.aws.iam.addRole("nodes", { path: "/eks/" });
  const { admin } = sandbox.kubernetes;
  await admin.setAwsAuth(undefined);
  await admin.addNodeRole(arn);
  assert.equal(await sandbox.whoAmI(arn), undefined);
  await admin.addNodeRole(arn.replace("/eks/", "/"));
  assert.deepEqual((await sandbox.whoAmI(arn))?.groups, ["system:bootstrappers", "system:nodes"]);
  await admin.editAwsAuth(({ mapRoles }) => ({ mapRoles: `${mapRoles}- username: {{SessionName}}\n` }));
  assert.equal(await sandbox.whoAmI(arn), undefined);
});

test("the audit log shows a caller's writes", async () => {
  await sandbox.kubectl(["create", "configmap", "audited", "--dry-run=server"], { as: sandbox.aws.admin.arn });
  const writes = (await sandbox.kubernetes.writes()).map(({ verb, name, user, dryRun }) => [verb, name, user, dryRun]);
  assert.deepEqual(writes, [["create", "audited", "kubernetes-admin", true]]);
});

test("the SDK meets accounts, permissions, expiry, faults and pages", async () => {
  const { aws } = sandbox;
  assert.equal((await describeAs()).cluster?.endpoint, cluster.endpoint);
  await assert.rejects(describeAs(aws.stranger.credentials), { name: "ResourceNotFoundException" });
  await assert.rejects(describeAs(aws.iam.addUser("blind", { deny: ["eks:Describe*"] }).credentials), {
    name: "AccessDeniedException",
  });
  const session = aws.iam.startSession(aws.iam.addRole("short")).credentials;
  aws.iam.expireSessions();
  await assert.rejects(describeAs(session), { name: "ExpiredTokenException" });
  aws.fault = failNext("reset");
  await assert.rejects(describeAs(), { code: "ECONNRESET" });

  const ids = Array.from({ length: 250 }, () => aws.eks.addUpdate(cluster).id);
  const listed = [];
  for await (const page of paginateListUpdates({ client: eksClient() }, { name: "main" })) listed.push(page.updateIds!);
  assert.equal(listed.length, 3);
  assert.deepEqual(listed.flat().sort(), ids.sort());
});

test("the engine runs a program, and runs it again after a kill", async () => {
  const project = sandbox.project().write(`
    const pulumi = require("@pulumi/pulumi");
    exports.greeting = pulumi.secret(new pulumi.Config().require("greeting"));
    new pulumi.dynamic.Resource({ create: async () => ({ id: "one" }) }, "one", {});
    if (process.env.LINGER) setInterval(() => console.log("lingering"), 100);
  `);
  const killed = project.config({ greeting: "hello" }).start("up", { LINGER: "1" });
  await killed.waitForOutput(/one created/);
  const orphans = await killed.kill();
  assert.deepEqual((await project.up()).changes, { same: 2 });
  assert.deepEqual(await project.outputs(), { greeting: "hello" });
  await project.stop();
  await sleep(100);
  assert.deepEqual(orphans.filter(isAlive), []);
});
