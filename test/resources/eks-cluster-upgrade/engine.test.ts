import assert from "node:assert/strict";
import { after, before, beforeEach, type TestContext, test } from "node:test";
import { type Project, type Sandbox, startSandbox } from "../../sandbox";
import { Workspace } from "../../sandbox/terraform";
import { until } from "../../support/until";
import { remoteResource } from "../orphan-disk-guard/support/ebs";
import { addShop, healthChecks } from "./support/shop";

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox();
});
after(() => sandbox.stop());
beforeEach(() => {
  const { aws } = sandbox;
  aws.calls.length = 0;
  aws.fault = undefined;
  aws.eks.updates.onStart = undefined;
  aws.eks.updates.take(0);
});

const writes = () => sandbox.aws.calls.filter(({ action }) => action.startsWith("eks:Update"));

function program(args: object, more = ""): string {
  return `
    const { EksClusterUpgrade } = require("eks-converge");
    const upgrade = new EksClusterUpgrade("upgrade", ${JSON.stringify({ stableFor: "0s", ...args })});
    exports.version = upgrade.version;
    ${more}
  `;
}
const project = (args: object, more?: string): Project => sandbox.project().write(program(args, more));

async function addNode(t: TestContext, name: string, kubeletVersion: string) {
  const { admin } = sandbox.kubernetes;
  const node = { metadata: { name }, status: { nodeInfo: { kubeletVersion } } };
  assert.equal((await admin.request("POST", "/api/v1/nodes", node)).status, 201);
  const remove = () => admin.request("DELETE", `/api/v1/nodes/${name}`);
  t.after(remove);
  return remove;
}

const STEPS = [
  "control plane 1.32",
  "node group system 1.32",
  "node group web 1.32",
  "add-on coredns v1.11.4-eksbuild.9",
  "add-on kube-proxy v1.32.0-eksbuild.2",
  "add-on vpc-cni v1.19.2-eksbuild.10",
  "control plane 1.33",
  "node group system 1.33",
  "node group web 1.33",
  "add-on coredns v1.11.4-eksbuild.10",
  "add-on kube-proxy v1.33.0-eksbuild.2",
  "control plane 1.34",
  "node group system 1.34",
  "node group web 1.34",
  "add-on coredns v1.12.3-eksbuild.1",
  "add-on kube-proxy v1.34.0-eksbuild.2",
  "add-on vpc-cni v1.20.4-eksbuild.1",
  "add-on vpc-cni v1.21.1-eksbuild.1",
];

test("1.31 to 1.34 takes the previewed steps once each despite a kill, and a new default is then no diff", async () => {
  const { aws } = sandbox;
  const { updates, catalogue } = aws.eks;
  const cluster = await sandbox.addCluster("main", { ...aws.eks.at("1.31"), rewriteVersion: true });
  const stack = project({ clusterName: "main", version: "1.34" });

  const { output } = await stack.preview();
  const previewed = [...output.matchAll(/upgrade ((?:control plane|node group|add-on).*?) from \S+ to ([\w.-]*\w)/g)];
  // The engine prints a message on the resource's row and again under Diagnostics.
  assert.deepEqual([...new Set(previewed.map(([, part, to]) => `${part} ${to}`))], STEPS, output);
  assert.deepEqual(writes(), []);

  updates.onStart = (started) => {
    if (started.name === "web" && started.to === "1.32") started.endsAt = Infinity;
  };
  const killed = stack.start("up");
  await killed.waitForOutput(/node group web from 1\.31 to 1\.32.*is in progress/);
  await killed.kill();
  assert.deepEqual(updates.inWords(cluster), STEPS.slice(0, 3));

  const held = updates.started.at(-1)!;
  const resumed = stack.start("up");
  await resumed.waitForOutput(new RegExp(`${held.update.id} is in progress`));
  held.finish();
  const result = await resumed.result;
  assert.equal(result.code, 0, result.output);
  assert.deepEqual(updates.inWords(cluster), STEPS);
  assert.equal(writes().length, STEPS.length);
  assert.deepEqual(await stack.outputs(), { version: "1.34" });

  catalogue.setDefault("coredns", "1.34", "v1.12.4-eksbuild.1");
  catalogue.setDefault("vpc-cni", "1.34", "v1.22.0-eksbuild.1");
  assert.deepEqual((await stack.up()).changes, { same: 2 });
  assert.equal(writes().length, STEPS.length);
});

test("a dependent resource runs only once the endpoint is stable and reports the new version", async (t) => {
  const { updates } = sandbox.aws.eks;
  const cluster = await sandbox.addCluster("bare", { version: "1.33", rewriteVersion: true });
  await addNode(t, "karpenter-1", "v1.33.1-eks-0123abc");
  let endpoint = "not upgraded";
  const ranWhen: string[] = [];
  const dependent = await remoteResource({ create: () => void ranWhen.push(endpoint) });
  t.after(dependent.stop);
  let connections = 0;
  updates.onStart = () => {
    endpoint = "flapping";
    // The first few pass, so that a check that trusts one good answer is caught.
    cluster.balancer.policy = () => (++connections % 4 === 0 ? "reset" : "pass");
  };

  const up = project(
    { clusterName: "bare", version: "1.34" },
    `new (${dependent.source})("after", "after", { dependsOn: [upgrade] });`,
  ).start("up");
  await up.waitForOutput(/(TCP|TLS) .*127\.0\.0\.1/);
  endpoint = "lingering";
  let asked = 0;
  cluster.reportedVersion = () => (++asked % 3 === 0 ? "1.33" : "1.34");
  cluster.balancer.policy = () => "pass";
  await up.waitForOutput(/reports 1\.33, not 1\.34/);
  endpoint = "stable";
  cluster.reportedVersion = () => "1.34";

  const { code, output } = await up.result;
  assert.equal(code, 0, output);
  assert.deepEqual(ranWhen, ["stable"]);
  assert.match(output, /warning: .*not upgraded here.*karpenter-1 \(v1\.33\.1-eks-0123abc\)/);
});

test('otherNodes: "wait" holds the add-ons back until a lagging Node is gone', async (t) => {
  const { eks } = sandbox.aws;
  const cluster = await sandbox.addCluster("waits", { ...eks.at("1.33", [], ["kube-proxy"]), rewriteVersion: true });
  const remove = await addNode(t, "fargate-old", "v1.33.1-eks-0123abc");
  await addNode(t, "fargate-new", "v1.34.0-eks-0123abc");
  eks.upgrades.controlPlane(cluster, { version: "1.34" });

  const up = project({ clusterName: "waits", version: "1.34", otherNodes: "wait" }).start("up");
  await up.waitForOutput(/1 left: fargate-old/);
  assert.deepEqual(writes(), []);
  await remove();
  const { code, output } = await up.result;
  assert.equal(code, 0, output);
  assert.deepEqual(eks.updates.inWords(cluster), ["control plane 1.34", "add-on kube-proxy v1.34.0-eksbuild.2"]);
});

test("order, concurrency, health checks and the soak all hold across a kill", async () => {
  const { eks } = sandbox.aws;
  const cluster = await sandbox.addCluster("shop", { ...eks.at("1.32", ["a", "b", "c"], []), rewriteVersion: true });
  const started = () => eks.updates.inWords(cluster);
  const shop = await addShop(sandbox);
  await shop.setHealthy(true);
  const controls = { nodeGroups: ["c", "b", "a"], nodeGroupConcurrency: 2, healthChecks };
  const args = { clusterName: "shop", version: "1.34", ...controls };
  const stack = project({ ...args, soak: "1h" });

  eks.updates.onStart = (update) => {
    if (update.to === "1.33" && ["b", "c"].includes(update.name)) update.endsAt = Infinity;
  };
  const killed = stack.start("up");
  await killed.waitForOutput(/node group/);
  await until("two groups are being upgraded", async () => started().length >= 3);
  await killed.kill();
  assert.deepEqual(started().sort(), ["control plane 1.33", "node group b 1.33", "node group c 1.33"]);

  for (const update of eks.updates.started.slice(-2)) update.finish();
  const resumed = stack.start("up");
  await resumed.waitForOutput(/soaking at 1\.33/);
  await shop.setHealthy(false);
  const { code, output } = await resumed.result;
  assert.notEqual(code, 0, output);
  assert.match(output, /health check failed.*Deployment shop.*control plane is at 1\.33/s);
  assert.deepEqual(started().slice(3), ["node group a 1.33"]);

  await shop.setHealthy(true);
  await stack.write(program({ ...args, soak: "1s" })).up();
  assert.deepEqual([cluster.version, writes().length], ["1.34", 8]);
});

test("a lower version and a number fail the preview, and illegal skew fails before any write", async (t) => {
  await sandbox.addCluster("refuses", { version: "1.32", rewriteVersion: true });
  await addNode(t, "ancient", "v1.30.9-eks-0123abc");
  const refusal = async (verb: "preview" | "up", version: unknown) =>
    (await project({ clusterName: "refuses", version }).fails(verb)).output;

  const [lower, numeric, skewed] = await Promise.all([
    refusal("preview", "1.31"),
    refusal("preview", 1.3),
    refusal("up", "1.34"),
  ]);
  assert.match(lower, /1\.31 is below.*roll it back.*"1\.32" or later/);
  assert.match(numeric, /version must be .* in a string, such as "1\.30"/);
  assert.match(skewed, /ancient \(v1\.30\.9-eks-0123abc\).*more than 3 minor versions behind 1\.34\. Replace/);
  assert.doesNotMatch(lower + numeric + skewed, /^\s+at .*:\d+:\d+/m);
  assert.deepEqual(writes(), []);
});

test("under OpenTofu a rollback holds through an unrelated edit, until triggers changes", async () => {
  const { eks } = sandbox.aws;
  const cluster = eks.add("rolled", eks.at("1.33", [], []));
  const workspace = new Workspace(sandbox, "tofu");
  const apply = (more: string) =>
    workspace
      .configure(`resource "eksconverge_cluster_upgrade" "it" {
        cluster_name   = "rolled"
        version        = "1.34"
        check_endpoint = false
        ${more}
      }`)
      .run("apply");
  await workspace.configure('resource "eksconverge_cluster_ready" "it" { cluster_name = "rolled" }').run("init");
  await apply("");
  eks.upgrades.controlPlane(cluster, { version: "1.33" }).finish();
  assert.match(await apply('stall_timeout = "5m"'), /No step is taken towards 1\.34/);
  assert.match(await apply('stall_timeout = "5m"'), /No changes/);
  assert.equal(cluster.version, "1.33");
  await apply("triggers = 1");
  assert.equal(cluster.version, "1.34");
});
