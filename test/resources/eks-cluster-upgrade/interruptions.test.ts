import assert from "node:assert/strict";
import { test } from "node:test";
import { MINUTE, SECOND } from "../../../provider/core/duration";
import { failNext, randomFaults } from "../../sandbox";
import { to, useWorld, versionsOf, WHOLE_WAY } from "./support/setup";

const world = useWorld();

const RESUMED = { "at once": 0, "while the update shows": 1.5 * SECOND, "after the update has ended": MINUTE };
const cases = [
  ["a create", "at once"],
  ["a create", "while the update shows"],
  ["a create", "after the update has ended"],
  ["an update", "while the update shows"],
  ["an update", "after the update has ended"],
] as const;

for (const [operation, when] of cases) {
  test(`${operation} killed before and after each write, and resumed ${when}, repeats nothing`, async () => {
    const { upgrade, eks, clock } = world;
    const cluster = world.cluster("1.31");
    if (operation === "an update") await upgrade.up(to("1.31"));
    eks.upgrades.versionShowsEarly = operation === "an update";
    eks.updates.onStart = () => upgrade.kill();
    for (const [done] of WHOLE_WAY.entries()) {
      upgrade.onWrite = () => upgrade.kill();
      await assert.rejects(upgrade.up(to("1.34")), /killed/);
      assert.deepEqual(world.started(), WHOLE_WAY.slice(0, done));
      upgrade.onWrite = undefined;
      await assert.rejects(upgrade.up(to("1.34")), /killed/);
      clock.skip(RESUMED[when]);
    }
    assert.equal((await upgrade.up(to("1.34"))).version, "1.34");
    assert.deepEqual(world.started(), WHOLE_WAY);
    assert.equal(world.writes().length, WHOLE_WAY.length);
    assert.ok(eks.updates.started.every(({ update }) => update.status === "Successful"));
    assert.deepEqual(versionsOf(cluster), versionsOf(eks.at("1.34")));
    assert.equal((await upgrade.preview(to("1.34"))).changed, false);
  });
}

test("with 30% of calls failing, and the first reply to every write lost, no update is made twice", async () => {
  const cluster = world.cluster("1.31");
  const random = randomFaults(1, 0.3);
  const tokens = new Set([undefined]);
  world.aws.fault = (call) => {
    if (tokens.has(call.input.clientRequestToken)) return random(call);
    tokens.add(call.input.clientRequestToken);
    return "lost-reply";
  };
  const { steps } = await world.upgrade.up(to("1.34"));
  assert.deepEqual(world.started(), WHOLE_WAY);
  assert.equal(steps.length, WHOLE_WAY.length);
  assert.deepEqual(versionsOf(cluster), versionsOf(world.eks.at("1.34")));
});

test("an update whose reply was lost, and which failed at once, is reported and not made again", async () => {
  world.cluster("1.33", [], []);
  world.aws.fault = failNext("lost-reply", 1, "eks:UpdateClusterVersion");
  world.eks.updates.onStart = (started) => started.fail();
  await assert.rejects(world.upgrade.up(to("1.34")), /ended as Failed/);
  assert.equal(world.writes().length, 1);
});

test("an old version that EKS still shows after a successful update starts no second one", async () => {
  const cluster = world.cluster("1.33", [], []);
  world.eks.addUpdate(cluster, { status: "Successful", params: [{ type: "Version", value: "1.34" }] });
  world.clock.after(10 * SECOND, () => Object.assign(cluster, { version: "1.34" }));
  assert.equal((await world.upgrade.up(to("1.34"))).version, "1.34");
  assert.deepEqual(world.writes(), []);
});

test("a write that must be retried is not sent once the cluster has passed its version", async () => {
  const cluster = world.cluster("1.32", [], []);
  world.aws.fault = ({ action }) => {
    if (action !== "eks:UpdateClusterVersion" || cluster.version !== "1.32") return undefined;
    cluster.version = "1.34";
    return "5xx";
  };
  await assert.rejects(world.upgrade.up(to("1.33")), /would roll it back/);
  assert.deepEqual(world.started(), []);
});

test("a step that something undoes is not taken again", async () => {
  const cluster = world.cluster("1.33", [], ["coredns", "kube-proxy"]);
  const [dns] = cluster.addons;
  const old = dns!.addonVersion;
  world.eks.updates.onStart = ({ name }) => name === "kube-proxy" && Object.assign(dns!, { addonVersion: old });
  await assert.rejects(world.upgrade.up(to("1.34")), /something undid the step "upgrade add-on coredns/);
  assert.equal(world.started().length, 3);
});

for (const [wait, phase, inputs] of [
  ["the control plane's update", /upgrading control plane/, {}],
  ["a node group's update", /upgrading node group/, {}],
  ["an add-on's update", /upgrading add-on/, {}],
  ["the refresh of insights", /refreshing/, {}],
  ["a soak", /soaking/, { soak: "1h" }],
] as const) {
  test(`a cluster that is re-created during ${wait} is reported at once, and the new one is left alone`, async () => {
    const { upgrade, eks, clock } = world;
    const cluster = world.cluster("1.32", ["web"], ["kube-proxy"]);
    eks.updates.take(20 * SECOND);
    eks.insights.refreshMs = 20 * SECOND;
    let recreatedAt = Infinity;
    world.aws.fault = () => {
      if (recreatedAt < Infinity || !phase.test(upgrade.progress.at(-1) ?? "")) return undefined;
      eks.delete(cluster);
      world.cluster("1.32", ["web"], ["kube-proxy"]);
      recreatedAt = clock.now();
      return undefined;
    };
    // Without health checks a soak calls nothing, so the test looks by itself too.
    const stop = clock.after(3 * MINUTE, () => world.aws.fault?.({} as never));
    await assert.rejects(upgrade.up(to("1.34", inputs)), /the cluster was re-created during the upgrade/).finally(stop);
    assert.ok(clock.now() - recreatedAt <= 10 * SECOND);
    assert.deepEqual(eks.updates.inWords(eks.all[0]), []);
  });
}
