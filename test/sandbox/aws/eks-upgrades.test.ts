import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { EKS } from "@aws-sdk/client-eks";
import { startAws } from ".";

const INVALID = { name: "InvalidParameterException" };
const BUSY = { name: "ResourceInUseException" };
const [name, clusterName] = ["main", "main"];

async function start(t: TestContext) {
  const time = { now: Date.now() };
  const aws = await startAws({ now: () => time.now });
  t.after(() => aws.stop());
  const credentials = aws.iam.credentialsFor(aws.admin.arn);
  const api = new EKS({ endpoint: aws.url, region: aws.region, credentials, maxAttempts: 1 });
  return { time, api, eks: aws.eks, cluster: aws.eks.add(name, aws.eks.at("1.32")) };
}

test("a control plane moves one minor at a time, shows it late, replays tokens and rolls back", async (t) => {
  const { time, api, eks } = await start(t);
  const seen = async () => {
    const { cluster } = await api.describeCluster({ name });
    return `${cluster?.status} ${cluster?.version}`;
  };
  await assert.rejects(api.updateClusterVersion({ name, version: "1.34" }), INVALID);
  await assert.rejects(api.updateClusterVersion({ name, version: "1.33", clientRequestToken: "short" }), INVALID);
  const request = { name, version: "1.33", clientRequestToken: "t".repeat(33) };
  await api.updateClusterVersion(request);
  assert.equal(await seen(), "ACTIVE 1.32");
  await assert.rejects(api.updateClusterVersion({ name, version: "1.33" }), BUSY);
  time.now += eks.updates.showsAfterMs;
  assert.equal(await seen(), "UPDATING 1.32");
  eks.updates.started[0]!.fail();
  assert.equal(await seen(), "ACTIVE 1.32");
  assert.equal((await api.updateClusterVersion(request)).update?.status, "Failed");

  eks.upgrades.busyUntil = time.now + 1;
  await assert.rejects(api.updateClusterVersion({ name, version: "1.31" }), BUSY);
  time.now++;
  await api.updateClusterVersion({ name, version: "1.31" });
  time.now += eks.updates.durationMs["control plane"];
  assert.equal(await seen(), "ACTIVE 1.31");
});

test("a failing insight blocks only where that is enforced, and not when forced", async (t) => {
  const { api, eks, cluster } = await start(t);
  cluster.insights.push({ id: "apis", category: "UPGRADE_READINESS", insightStatus: { status: "ERROR" } });
  assert.equal((await api.listInsights({ clusterName, filter: { statuses: ["ERROR"] } })).insights?.length, 1);
  eks.upgrades.enforceInsights = true;
  await assert.rejects(api.updateClusterVersion({ name, version: "1.33" }), { name: "InvalidStateException" });
  await api.updateClusterVersion({ name, version: "1.33", force: true });
});

test("a node group never passes the control plane, and a failed update leaves it ACTIVE", async (t) => {
  const { api, eks, cluster } = await start(t);
  eks.updates.take(0);
  cluster.nodegroups.push(
    { nodegroupName: "custom", version: "1.31", amiType: "CUSTOM" },
    { nodegroupName: "stuck", version: "1.31", undrainableNodes: ["ip-10-0-0-1"] },
  );
  const move = async (nodegroupName: string, version: string, force = false) => {
    await api.updateNodegroupVersion({ clusterName, nodegroupName, version, force });
    const { nodegroup } = await api.describeNodegroup({ clusterName, nodegroupName });
    return `${nodegroup?.status} ${nodegroup?.version}`;
  };
  await assert.rejects(move("web", "1.33"), INVALID);
  await assert.rejects(move("custom", "1.32"), INVALID);
  assert.equal(await move("stuck", "1.32"), "ACTIVE 1.31");
  assert.equal(await move("stuck", "1.32", true), "ACTIVE 1.32");
  assert.equal((await api.listUpdates({ name, nodegroupName: "stuck" })).updateIds?.length, 2);
  assert.deepEqual((await api.listUpdates({ name })).updateIds, []);
});

test("an add-on takes only a compatible version, and loses a role that is not sent again", async (t) => {
  const { api, eks, cluster } = await start(t);
  eks.updates.take(0);
  const addon = cluster.addons.find(({ addonName }) => addonName === "vpc-cni")!;
  Object.assign(addon, { configurationValues: "{}", serviceAccountRoleArn: "role", editedInCluster: true });
  const move = (addonName: string, addonVersion: string) => api.updateAddon({ clusterName, addonName, addonVersion });
  await assert.rejects(move("coredns", "v1.12.3-eksbuild.1"), INVALID);
  await assert.rejects(move("vpc-cni", "v1.21.1-eksbuild.1"), INVALID);
  await move("vpc-cni", "v1.20.4-eksbuild.1");
  const { addon: after } = await api.describeAddon({ clusterName, addonName: "vpc-cni" });
  assert.deepEqual(
    [after?.status, after?.configurationValues, after?.serviceAccountRoleArn],
    ["UPDATE_FAILED", "{}", undefined],
  );
});
