import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { applyOnce, previewOnce } from "../../../provider/cli/stateless";
import { HOUR, MINUTE } from "../../../provider/core/duration";
import { Runtime } from "../../../provider/core/runtime";
import { eksClusterUpgrade } from "../../../provider/resources/eks-cluster-upgrade";
import type { ClusterState } from "../../sandbox/aws";
import { to, useWorld } from "./support/setup";

const world = useWorld();
const ROLLED_BACK = /control plane was rolled back to 1\.33.*"triggers"/s;

/** The updates that the product has started since the last call. */
function newWrites(): string[] {
  const written = world.writes().map(({ input }) => `${input.nodegroupName ?? input.addonName ?? "control plane"}`);
  world.aws.calls.length = 0;
  return written;
}

/** Each of these plays someone who acts by hand, a minute after whatever came before. */
const later = () => world.clock.skip(MINUTE);
function rollBackGroup(cluster: ClusterState): void {
  later();
  world.eks.upgrades.nodeGroup(cluster, { nodegroupName: "web", version: "1.33" }).finish();
}
function startRollback(cluster: ClusterState) {
  later();
  return world.eks.upgrades.controlPlane(cluster, { version: "1.33" });
}
function rollBack(cluster: ClusterState): void {
  rollBackGroup(cluster);
  startRollback(cluster).finish();
  later();
  newWrites();
}

async function upgraded(inputs = {}, addons = ["kube-proxy"]): Promise<ClusterState> {
  const cluster = world.cluster("1.33", ["web"], addons);
  await world.upgrade.up(to("1.34", inputs));
  newWrites();
  return cluster;
}

async function assertHeld(inputs: Record<string, unknown>, warning = ROLLED_BACK): Promise<void> {
  const { details, refusals } = await world.upgrade.preview(inputs);
  assert.deepEqual([details.filter(({ action }) => action === "upgrade"), refusals], [[], []]);
  assert.match(world.upgrade.warnings.join("\n"), warning);
  const { steps, version } = await world.upgrade.up(inputs);
  assert.deepEqual([steps, version, newWrites()], [[], world.eks.all[0]!.version, []]);
  assert.match(world.upgrade.warnings.join("\n"), warning);
}

test("after a rollback no edit, refresh, failed run or later up takes a step, until triggers changes", async () => {
  const { upgrade, aws, clock } = world;
  const triggers = { a: 1, b: 2 };
  const cluster = await upgraded({ triggers });
  rollBack(cluster);
  await upgrade.refresh();
  await assertHeld(to("1.34", { triggers }));
  assert.deepEqual(await upgrade.refresh(), { gone: false, drift: [] });
  assert.equal((await upgrade.preview(to("1.34", { triggers }))).changed, false);
  aws.admin.deny = ["eks:ListAddons"];
  await assert.rejects(upgrade.up(to("1.34", { triggers, forceEviction: true })), /ListAddons/);
  aws.admin.deny = [];
  clock.skip(30 * 24 * HOUR);
  await assertHeld(to("1.34", { triggers: { b: 2, a: 1 }, stallTimeout: "5m", ignoreRollback: true }));

  await upgrade.up(to("1.34", { triggers: { a: 2 } }));
  assert.deepEqual([newWrites(), upgrade.warnings.filter((each) => /roll/.test(each))], [["control plane", "web"], []]);
  rollBack(cluster);
  await assertHeld(to("1.34", { triggers: { a: 2 } }));
});

test("a change of version or triggers counts in the first run after the rollback too", async () => {
  world.eks.catalogue.clusterVersions.push("1.35");
  for (const inputs of [to("1.35"), to("1.34", { triggers: 1 })]) {
    world.eks.all.length = 0;
    world.upgrade.state = undefined;
    rollBack(await upgraded({}, []));
    assert.equal((await world.upgrade.up(inputs)).version, inputs.version);
  }
});

for (const recorded of [true, false]) {
  test(`an upgrade that was asked for again and failed resumes, ${recorded ? "after" : "without"} a held run`, async () => {
    rollBack(await upgraded());
    if (recorded) await assertHeld(to("1.34"));
    world.eks.updates.onStart = (started) => started.fail();
    await assert.rejects(world.upgrade.up(to("1.34", { triggers: 1 })), /ended as Failed/);
    world.eks.updates.onStart = undefined;
    assert.equal((await world.upgrade.up(to("1.34", { triggers: 1 }))).version, "1.34");
  });
}

test("so does one that was asked for again, and then refused by a fresh insight", async () => {
  const cluster = await upgraded({}, []);
  rollBack(cluster);
  const removedApis = ["1.34"];
  world.eks.insights.follow(cluster, removedApis);
  await assert.rejects(world.upgrade.up(to("1.34", { triggers: 1 })), /Deprecated APIs/);
  assert.deepEqual((world.upgrade.state!.memory as any).released, [cluster.updates.at(-1)!.id]);
  removedApis.pop();
  assert.equal((await world.upgrade.up(to("1.34", { triggers: 1 }))).version, "1.34");
});

for (const ending of ["failed", "was killed"]) {
  for (const operation of ["a create", "an update"]) {
    test(`the rollback of ${operation} that ${ending} holds, although its version was never verified`, async () => {
      const { upgrade, eks } = world;
      const cluster = world.cluster("1.33", ["web"], ["kube-proxy"]);
      if (operation === "an update") await upgrade.up(to("1.33"));
      eks.updates.onStart = (started) => {
        if (started.part === "add-on") ending === "failed" ? started.fail() : upgrade.kill();
      };
      await assert.rejects(upgrade.up(to("1.34")), /Failed|killed/);
      eks.updates.onStart = undefined;
      rollBack(cluster);
      await assertHeld(to("1.34"));
      await assertHeld(to("1.34"));
      assert.equal((await upgrade.up(to("1.34", { triggers: 1 }))).version, "1.34");
    });
  }
}

test("a rollback that is still running is waited for, and then holds whatever the run was given", async () => {
  const cluster = await upgraded();
  rollBackGroup(cluster);
  startRollback(cluster).endsAt += MINUTE;
  await assertHeld(to("1.34", { triggers: 1 }));
  await assertHeld(to("1.34", { triggers: 1 }));
  assert.equal(cluster.version, "1.33");
});

test("a version that is lowered while the rollback runs waits for it", async () => {
  const cluster = await upgraded();
  startRollback(cluster).endsAt += MINUTE;
  assert.deepEqual((await world.upgrade.preview(to("1.33"))).refusals, []);
  assert.deepEqual([(await world.upgrade.up(to("1.33"))).version, newWrites()], ["1.33", []]);
  assert.match(world.upgrade.warnings.join(), /Node group web is at 1.34, ahead of the control plane/);
});

test("a rollback in the middle of an upgrade stops it, and holds the next run", async () => {
  const cluster = world.cluster("1.33", ["web"], ["kube-proxy"]);
  world.eks.updates.onStart = ({ part }) => part === "node group" && startRollback(cluster);
  await assert.rejects(world.upgrade.up(to("1.34")), ROLLED_BACK);
  newWrites();
  await assertHeld(to("1.34"));
});

test("a node group that is rolled back first, as EKS requires, stays there", async () => {
  const cluster = await upgraded();
  rollBackGroup(cluster);
  await assertHeld(to("1.34"), /node group web was rolled back to 1\.33/);
  startRollback(cluster).finish();
  await assertHeld(to("1.34"));
  await world.upgrade.up(to("1.34", { triggers: 1 }));
  assert.deepEqual(newWrites(), ["control plane", "web"]);
});

test("a pinned add-on that is rolled back stays there, until its pin is raised", async () => {
  const pinned = (coredns: string) => to("1.34", { addons: { coredns } });
  const cluster = await upgraded(pinned("v1.12.3-eksbuild.1"), ["coredns"]);
  later();
  world.eks.upgrades.addon(cluster, { addonName: "coredns", addonVersion: "v1.12.1-eksbuild.2" }).finish();
  await assertHeld(pinned("v1.12.3-eksbuild.1"), /add-on coredns was rolled back to v1.12.1/);
  await world.upgrade.up(pinned("v1.12.4-eksbuild.1"));
  assert.deepEqual(newWrites(), ["coredns"]);
});

test("a lowered version leaves a newer kube-proxy running, with a command that moves it down and keeps its settings", async () => {
  const cluster = await upgraded();
  cluster.addons[0]!.serviceAccountRoleArn = "arn:aws:iam::111122223333:role/proxy";
  rollBack(cluster);
  for (const inputs of [to("1.33"), to("1.33", { addons: { "kube-proxy": "v1.34.0-eksbuild.2" } })]) {
    assert.deepEqual([(await world.upgrade.up(inputs)).version, newWrites()], ["1.33", []]);
    const advice = world.upgrade.warnings.join("\n");
    assert.match(advice, /update-addon --cluster-name main --addon-name kube-proxy --addon-version v1.33.0-/);
    assert.match(advice, /--resolve-conflicts PRESERVE --service-account-role-arn \S+role\/proxy/);
    assert.doesNotMatch(advice, /Remove|rolled back/);
    assert.equal((await world.upgrade.preview(inputs)).changed, false);
  }
  await world.upgrade.up(to("1.34"));
  assert.deepEqual(newWrites(), ["control plane", "web"]);
});

test("a hold says how to stay, and warns of an add-on that is too new until it has been moved down", async () => {
  const cluster = await upgraded();
  rollBack(cluster);
  await assertHeld(to("1.34"), /To stay on 1\.33, lower "version".*kube-proxy .* too new for Kubernetes 1\.33/s);
  const [, addonVersion] = /--addon-version (\S+)/.exec(world.upgrade.warnings.join("\n"))!;
  later();
  world.eks.upgrades.addon(cluster, { addonName: "kube-proxy", addonVersion }).finish();
  later();
  await assertHeld(to("1.34"));
  assert.doesNotMatch(world.upgrade.warnings.join(), /too new/);
  await world.upgrade.up(to("1.34", { triggers: 1 }));
  assert.deepEqual(newWrites(), ["control plane", "web", "kube-proxy"]);
});

test("a rollback that failed holds nothing", async () => {
  const cluster = await upgraded();
  startRollback(cluster).fail();
  cluster.nodegroups.push({ nodegroupName: "late", version: "1.33" });
  await world.upgrade.up(to("1.34"));
  assert.deepEqual(newWrites(), ["late"]);
});

for (const way of ["ignoreRollback", "seven days"]) {
  test(`without state a rollback is refused, until ${way}`, async () => {
    const runtime = new Runtime(world.clock);
    const host = { runtime, signal: new AbortController().signal, progress() {}, warn() {} };
    const run = (inputs = {}) => applyOnce(eksClusterUpgrade, host, to("1.34", inputs));
    rollBack(await upgraded());
    world.clock.skip(6 * 24 * HOUR);
    const { refusals } = await previewOnce(eksClusterUpgrade, host, to("1.34"), "present");
    assert.match(refusals.join(), /rolled back to 1\.33.*set ignoreRollback: true/s);
    await assert.rejects(run(), /set ignoreRollback: true/);
    assert.deepEqual(newWrites(), []);
    if (way === "seven days") world.clock.skip(24 * HOUR);
    assert.equal((await run({ ...(way === "ignoreRollback" && { ignoreRollback: true }) })).version, "1.34");
  });
}

function openFixture(name: string) {
  const { state, updates } = JSON.parse(readFileSync(join(__dirname, "../../fixtures/formats/v1.2", name), "utf8"));
  const cluster = world.cluster("1.33", [], []);
  for (const update of updates) world.eks.addUpdate(cluster, { ...update, createdAt: new Date(update.createdAt) });
  world.upgrade.state = state;
  return state.inputs;
}

test("a stored hold still holds, and still ends when triggers changes", async () => {
  const inputs = openFixture("upgrade-held.json");
  assert.equal((await world.upgrade.preview(inputs)).changed, false);
  assert.match(world.upgrade.warnings.join(), ROLLED_BACK);
  const { changes } = await world.upgrade.preview({ ...inputs, triggers: { release: 8 } });
  assert.deepEqual(changes, ["upgrade control plane from 1.33 to 1.34"]);
});

test("a stored run that failed after the end of a hold still resumes", async () => {
  const { changes } = await world.upgrade.preview(openFixture("upgrade-released.json"));
  assert.deepEqual(changes, ["upgrade control plane from 1.33 to 1.34"]);
});
