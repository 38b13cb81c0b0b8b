import assert from "node:assert/strict";
import { test } from "node:test";
import { SECOND } from "../../../provider/core/duration";
import { eksClusterUpgrade } from "../../../provider/resources/eks-cluster-upgrade";
import { seededRandom } from "../../sandbox/random";
import { Driver } from "../../support/driver";
import { to, useWorld } from "./support/setup";

const world = useWorld();
const issue = (code: string): any => ({ status: "DEGRADED", health: { issues: [{ code }] } });

test("what EKS would refuse after the control plane has moved is refused before it, in the preview too", async () => {
  const cases: [(cluster: any) => unknown, RegExp][] = [
    [({ nodegroups }) => Object.assign(nodegroups[1], { amiType: "AL2_x86_64" }), /web runs Amazon Linux 2/],
    [({ nodegroups }) => Object.assign(nodegroups[1], issue("Ec2LaunchTemplateNotFound")), /Ec2LaunchTemplateNotFound/],
    [({ addons }) => Object.assign(addons[0], { status: "CREATE_FAILED" }), /coredns is CREATE_FAILED/],
    [(cluster) => world.eks.insights.follow(cluster, ["1.34"]), /"Deprecated APIs .*" is failing .* for 1.34/],
  ];
  for (const [spoil, message] of cases) {
    const cluster = world.cluster("1.32");
    spoil(cluster);
    assert.match((await world.upgrade.preview(to("1.34"))).refusals.join(), message);
    await assert.rejects(world.upgrade.up(to("1.34")), message);
    world.eks.delete(cluster);
  }
  assert.deepEqual(world.writes(), []);
});

test("a health issue that EKS updates despite is no obstacle", async () => {
  Object.assign(world.cluster("1.33", ["web"], []).nodegroups[0]!, issue("AsgInstanceLaunchFailures"));
  await world.upgrade.up(to("1.34"));
  assert.deepEqual(world.started(), ["control plane 1.34", "node group web 1.34"]);
  assert.match(world.upgrade.warnings.join(), /self-managed and are left behind: coredns, kube-proxy, vpc-cni/);
});

test("an insight that the plan's own steps clear blocks only the control plane, and those steps go first", async () => {
  const cluster = world.cluster("1.33", ["web"], ["coredns"]);
  cluster.nodegroups[0]!.version = "1.30";
  world.eks.insights.follow(cluster);
  world.eks.upgrades.enforceInsights = true;
  assert.equal(cluster.insights.filter(({ insightStatus }) => insightStatus!.status === "ERROR").length, 2);
  const { changes } = await world.upgrade.preview(to("1.34"));
  assert.deepEqual((await world.upgrade.up(to("1.34"))).steps, changes);
  assert.deepEqual(world.started(), [
    "node group web 1.33",
    "add-on coredns v1.12.3-eksbuild.1",
    "control plane 1.34",
    "node group web 1.34",
  ]);
});

test("stale insights are refreshed, whether they hide a problem or show one that is fixed", async () => {
  const cluster = world.cluster("1.33", ["web"], []);
  cluster.nodegroups[0]!.version = "1.32";
  const removedApis: string[] = [];
  world.eks.insights.refreshMs = 20 * SECOND;
  world.eks.insights.follow(cluster, removedApis);
  removedApis.push("1.34");
  await assert.rejects(world.upgrade.up(to("1.34")), /Deprecated APIs/);
  assert.deepEqual([world.writes(), world.upgrade.state?.outputs], [[], undefined]);
  removedApis.pop();
  assert.match((await world.upgrade.preview(to("1.34"))).refusals.join(), /An up refreshes the insights first/);
  assert.equal((await world.upgrade.up(to("1.34"))).version, "1.34");
});

test("without the right to refresh insights the upgrade goes on, with a warning", async () => {
  world.cluster("1.33", [], []);
  world.aws.admin.deny = ["eks:StartInsightsRefresh"];
  await world.upgrade.up(to("1.34"));
  assert.match(world.upgrade.warnings.join(), /could not be refreshed.*eks:StartInsightsRefresh/);
});

test("a group or an add-on that is deleted during its update is planned around, and a DEGRADED add-on warns", async () => {
  const cluster = world.cluster("1.33", ["system", "web"], ["coredns", "kube-proxy"]);
  cluster.addons[1]!.health = { issues: [{ code: "InsufficientNumberOfReplicas" }] };
  world.eks.updates.onStart = ({ name }) => {
    if (name === "system") world.clock.after(SECOND, () => cluster.nodegroups.shift());
    if (name === "coredns") world.clock.after(SECOND, () => cluster.addons.shift());
  };
  const { steps } = await world.upgrade.up(to("1.34", { nodeGroups: ["system", "web"], stallTimeout: "1m" }));
  assert.deepEqual(
    steps.map((step) => step.split(" from ")[0]),
    ["upgrade control plane", "upgrade node group web", "upgrade add-on kube-proxy"],
  );
  assert.match(world.upgrade.warnings.join("\n"), /no node group "system".*add-on kube-proxy is DEGRADED/s);
});

test("on random clusters, an upgrade takes the previewed steps to the end, or is refused before its first write", async () => {
  const { eks, clock } = world;
  const outcomes = { finished: 0, refused: 0 };
  eks.updates.take(0);
  eks.upgrades.enforceInsights = true;
  for (let seed = 0; seed < Number(process.env.SEEDS ?? 30); seed++) {
    const random = seededRandom(seed);
    const pick = <T>(all: T[]) => all[Math.floor(random() * all.length)]!;
    const rarely = <T>(usual: T, ...odd: T[]) => (random() < 0.1 ? pick(odd) : usual);
    const minor = pick([30, 31, 32, 33]);
    const version = `1.${minor}`;
    const cluster = eks.add("main", eks.at(version));
    eks.insights.follow(cluster, []);
    for (const group of cluster.nodegroups) {
      group.version = `1.${Math.max(30, minor - pick([0, 0, 1, 3]))}`;
      group.amiType = rarely("AL2023_x86_64_STANDARD", "AL2_x86_64", "AL2_ARM_64", "CUSTOM", "BOTTLEROCKET_x86_64");
      Object.assign(
        group,
        rarely({}, issue("AccessDenied"), issue("InstanceLimitExceeded"), { status: "CREATE_FAILED" }),
      );
    }
    for (const addon of cluster.addons) {
      const running = eks.catalogue
        .releasesOf(addon.addonName)
        .filter(({ compatibleWith }) => compatibleWith.includes(version));
      addon.addonVersion = pick(running).version;
      addon.status = rarely("ACTIVE", "CREATE_FAILED", "DELETE_FAILED", "UPDATE_FAILED", "DEGRADED");
    }
    eks.insights.follow(cluster, rarely([], ["1.32"], ["1.33"], ["1.34"]));
    const inputs = to(`1.${Math.min(34, minor + pick([1, 2, 3]))}`, {
      nodeGroups: rarely<unknown>("all", ["web"], []),
      addons: rarely<unknown>("all", ["coredns"], { coredns: "v1.12.1-eksbuild.2" }),
      nodeGroupConcurrency: pick([1, 2]),
    });

    const upgrade = new Driver(eksClusterUpgrade, { clock, seed });
    const { changes, refusals } = await upgrade.preview(inputs);
    const result = await upgrade.up(inputs).catch((error) => error);
    const context = `seed ${seed}: ${result.message}`;
    assert.equal(result instanceof Error, refusals.length > 0, context);
    if (result instanceof Error) assert.deepEqual(world.writes(), [], context);
    else assert.deepEqual([result.steps.toSorted(), cluster.version], [changes.toSorted(), inputs.version], context);
    outcomes[result instanceof Error ? "refused" : "finished"]++;
    eks.delete(cluster);
    world.aws.calls.length = 0;
  }
  assert.ok(outcomes.finished >= 5 && outcomes.refused >= 5, JSON.stringify(outcomes));
});

test("a pin may come before its add-on, unless EKS offers no such add-on or version", async () => {
  world.cluster("1.33", [], []);
  const pinning = (addons: object) => world.upgrade.up(to("1.34", { addons }));
  await assert.rejects(pinning({ "vpc-cin": "v1.20.1-eksbuild.3" }), /there is no add-on "vpc-cin"/);
  await assert.rejects(pinning({ "vpc-cni": "v1.18.6-eksbuild.1" }), /does not offer for Kubernetes 1.34/);
  assert.deepEqual(world.writes(), []);
  await pinning({ "vpc-cni": "v1.20.1-eksbuild.3" });
  assert.deepEqual(world.started(), ["control plane 1.34"]);
  assert.match(world.upgrade.warnings.join(), /vpc-cni is not installed yet/);
});

test("a cluster with only Auto Mode's nodes leaves no default add-on behind", async () => {
  world.cluster("1.33", [], []).computeConfig = { enabled: true, nodeRoleArn: "arn:aws:iam::111122223333:role/auto" };
  await world.upgrade.up(to("1.34"));
  assert.doesNotMatch(world.upgrade.warnings.join(), /left behind/);
});

test("the cluster's own health issue refuses a move of the control plane, unless its code is ignored", async () => {
  const cluster = world.cluster("1.33", ["web"], []);
  const issues = [{ code: "InsufficientFreeAddresses" as const, resourceIds: ["subnet-1"] }];
  cluster.health = { issues: [...issues, { code: "UnsupportedVersion" }] };
  const { refusals } = await world.upgrade.preview(to("1.34"));
  assert.equal(refusals.length, 1);
  await assert.rejects(world.upgrade.up(to("1.34")), /health issue.*InsufficientFreeAddresses \(subnet-1\)/);
  assert.deepEqual(world.writes(), []);
  const ignoring = to("1.34", { ignoreInsights: ["InsufficientFreeAddresses"] });
  await assert.rejects(world.upgrade.up(ignoring), /ended as Failed.*IpNotAvailable/s);
  cluster.nodegroups[0]!.version = "1.32";
  assert.deepEqual((await world.upgrade.up(to("1.33"))).steps, ["upgrade node group web from 1.32 to 1.33"]);
});

test("configuration values that some release on the way does not take are refused first, and never shown", async () => {
  const { upgrade, eks } = world;
  world.cluster("1.32", [], ["coredns"]).addons[0]!.configurationValues = "replicaCount: 3\nlegacy: hunter2";
  eks.catalogue.find("coredns", "v1.12.3-eksbuild.1")!.settings = ["replicaCount"];
  const says = /add-on coredns do not fit v1.12.3-eksbuild.1: legacy is no longer a setting/;
  const refusal = (await upgrade.preview(to("1.34"))).refusals.join();
  assert.match(refusal, says);
  assert.match(await world.follow(refusal), /replicaCount/);
  await assert.rejects(upgrade.up(to("1.34")), ({ message }: Error) => says.test(message) && !/hunter/.test(message));
  assert.deepEqual(world.writes(), []);
  const pinned = to("1.34", { addons: { coredns: "v1.12.1-eksbuild.2" } });
  assert.deepEqual((await upgrade.preview(pinned)).refusals, []);

  world.aws.admin.deny = ["eks:DescribeAddonConfiguration"];
  await assert.rejects(upgrade.up(to("1.34")), /could not upgrade add-on coredns .*Json schema validation failed/);
  assert.match(upgrade.warnings.join(), /coredns could not be checked.*Allow eks:DescribeAddonConfiguration/);
});

test("a release that needs a later platform version than the upgrade gives is passed over, or refused if pinned", async () => {
  const { upgrade, eks } = world;
  world.cluster("1.33", [], ["kube-proxy", "coredns"]).platformVersion = "eks.20";
  eks.catalogue.platformVersion = "eks.9";
  eks.catalogue.find("coredns", "v1.12.3-eksbuild.1")!.lowestPlatform = 10;
  eks.catalogue.find("kube-proxy", "v1.34.0-eksbuild.2")!.lowestPlatform = 9;
  const pinned = to("1.34", { addons: { coredns: "v1.12.3-eksbuild.1" } });
  await assert.rejects(upgrade.up(pinned), /does not offer for Kubernetes 1.34 on this cluster's platform version/);
  assert.deepEqual(world.writes(), []);
  const { changes } = await upgrade.preview(to("1.34"));
  assert.match(upgrade.warnings.join(), /coredns does not move to EKS's default, v1.12.3/);
  assert.deepEqual((await upgrade.up(to("1.34"))).steps, changes);
  assert.deepEqual(world.started().slice(1), [
    "add-on coredns v1.12.1-eksbuild.2",
    "add-on kube-proxy v1.34.0-eksbuild.2",
  ]);
});

test("the last refresh of the insights does not count for one that has yet to begin", async () => {
  const { upgrade, eks, clock } = world;
  const cluster = world.cluster("1.33", [], []);
  for (const earlierTakesMs of [0, 20 * SECOND]) {
    const removedApis: string[] = [];
    eks.insights.follow(cluster, removedApis);
    Object.assign(eks.insights, { refreshMs: earlierTakesMs, beginsAfterMs: 0 });
    eks.insights.startRefresh(cluster);
    clock.skip(5 * SECOND);
    clock.after(earlierTakesMs + SECOND, () => removedApis.push("1.34"));
    eks.insights.beginsAfterMs = 10 * SECOND;
    await assert.rejects(upgrade.up(to("1.34")), /Deprecated APIs/);
  }
  assert.deepEqual(world.writes(), []);

  eks.insights.follow(cluster, []);
  eks.insights.beginsAfterMs = Infinity;
  await upgrade.up(to("1.34"));
  assert.match(upgrade.warnings.join(), /may be a day old: EKS did not begin within 5m/);
});
