import assert from "node:assert/strict";
import { test } from "node:test";
import { nodeGroupHandover } from "../../../provider/resources/node-group-handover";
import { grant } from "../../permissions/support/rbac";
import { Driver } from "../../support/driver";
import { followKubectl } from "../../support/printed-commands";
import { until } from "../../support/until";
import { EMPTIED, useCluster } from "./support/setup";
import { handoverSteps, listing, ONE_AT_A_TIME } from "./support/steps";

const world = useCluster();
const { addBarePod, addGroup, evictions, holdNewPods, running } = handoverSteps(world);

test("it refuses before any write, naming each pod and budget, and forceEviction overrides all but placement", async () => {
  const { app, driver } = await running(2);
  await app.setBudget({ minAvailable: 2 });
  await addBarePod("debug", world.nodes.namesIn("old")[0]!);
  const pinned = await world.nodes.addApp("pinned", {
    replicas: 1,
    podSpec: { nodeSelector: { "eks.amazonaws.com/nodegroup": "old" } },
  });
  await addGroup("new");
  const writes = (await world.sandbox.kubernetes.writes()).filter(({ resource }) => resource === "nodes").length;

  const selector = /pod default\/pinned-\S+: no other Node fits.*selector eks.amazonaws.com\/nodegroup=old/;
  const reasons = [
    selector,
    /pod default\/debug: there is no controller/,
    /PodDisruptionBudget default\/web can never.*2 of 2/,
  ];
  const { refusals } = await driver.preview(listing("new"));
  const { message } = await driver.up(listing("new")).catch((error) => error);
  for (const reason of reasons) for (const text of [refusals.join("\n"), message]) assert.match(text, reason);
  const forced = { ...listing("new"), forceEviction: true };
  await assert.rejects(driver.up(forced), selector);
  assert.equal((await world.sandbox.kubernetes.writes()).filter(({ resource }) => resource === "nodes").length, writes);

  await pinned.remove();
  await driver.up(forced);
  assert.deepEqual([world.groupsOf(app), app.fewestReady], [["new"], 1]);
  assert.deepEqual(await world.nodes.deleteGroup(world.cluster, "old"), []);
});

test("budgets that overlap are refused, until each pod has only one as advised", async () => {
  const { app, driver } = await running(2);
  await addGroup("new");
  const budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
  await world.send("POST", budgets, { metadata: { name: "all" }, spec: { ...ONE_AT_A_TIME, selector: {} } });
  await assert.rejects(driver.up(listing("new")), /default\/all and default\/web overlap.*each pod has at most one/s);
  await world.send("DELETE", `${budgets}/all`);
  await driver.up(listing("new"));
  assert.deepEqual([world.groupsOf(app), app.fewestReady], [["new"], 1]);
});

test("a stall names the budget and the pending pod, and later runs still wait for that replacement", async () => {
  const { app, driver } = await running();
  await addGroup("new");
  const release = holdNewPods();
  const killed = assert.rejects(driver.up(listing("new")), /killed/);
  await until("it waits", () => /allows no eviction.*ContainerCreating/.test(driver.progress.at(-1) ?? ""));
  driver.kill();
  await killed;
  const inputs = { ...listing("new"), stallTimeout: "1s" };
  const stall = await driver.up(inputs).catch(String);
  assert.match(
    stall,
    /PodDisruptionBudget default\/web allows no eviction.*pod default\/web-\S+: .*ContainerCreating.*running again resumes/s,
  );
  assert.doesNotMatch(stall, /Loosen/, "the budget only waits for the replacement");
  await followKubectl(world.sandbox, stall);
  // Without the budget the first Node is soon empty, and only its record says that replacements are due.
  await world.send("DELETE", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web");
  await assert.rejects(driver.up(inputs), /ContainerCreating/);
  await until("the first Node is empty", () => app.nodeNames().filter((name) => name.startsWith("old")).length === 2);
  await assert.rejects(driver.up(inputs), /ContainerCreating/);
  assert.deepEqual(await world.marksOn("old"), ["cordoned,recorded", "cordoned,recorded"]);
  release();
  await driver.up(listing("new"));
  assert.deepEqual(world.groupsOf(app), ["new"]);
});

test("a stall behind a budget that waits for none of the moved pods advises loosening it, which works", async (t) => {
  const { app, driver } = await running();
  await addGroup("new");
  t.after(world.nodes.kubelet.decide(({ name }) => (name === "stray" ? "hold" : undefined)));
  await world.send("POST", "/api/v1/namespaces/default/pods", {
    metadata: { name: "stray", labels: { app: "web" } },
    spec: { nodeName: world.nodes.namesIn("new")[0], containers: [{ name: "main", image: "shell" }] },
  });
  await app.setBudget({ minAvailable: 4 });
  const budget = () => world.send("GET", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web");
  await until("the budget counts that pod", async () => (await budget()).status.expectedPods === 5);
  const advice = /default\/web allows no eviction.*Loosen the PodDisruptionBudget/s;
  await assert.rejects(driver.up({ ...listing("new"), stallTimeout: "1s" }), advice);
  await app.setBudget({ minAvailable: 3 });
  await driver.up(listing("new"));
  assert.deepEqual(world.groupsOf(app), ["new"]);
});

test("nothing is cordoned until the new Nodes are Ready, and a group that fails meanwhile ends the run", async () => {
  const { app, driver } = await running(2);
  let hasCni = false;
  const group = await addGroup("new", { status: "CREATING", canBeReady: () => hasCni });
  const failing = assert.rejects(driver.up(listing("new")), /new has failed.*have no CNI.*pulumi up --replace/s);
  await until("it waits", () => /new \(CREATING; 0 of 2 Nodes are Ready/.test(driver.progress.join()));
  group.status = "CREATE_FAILED";
  await failing;
  assert.match((await driver.preview(listing("new"))).refusals.join(), /new has failed/);

  group.status = "ACTIVE";
  await assert.rejects(driver.up({ ...listing("new"), stallTimeout: "1s" }), /0 of 2 Nodes are Ready.*have no CNI/s);
  assert.deepEqual(await world.marksOn("old"), ["", ""]);
  const up = driver.up(listing("new"));
  hasCni = true;
  await up;
  assert.deepEqual([world.groupsOf(app), driver.warnings], [["new"], []]);
});

test("a start-up taint holds up only a handover that has pods to move", async () => {
  const { app, driver } = await running(1);
  await addGroup("new", { size: 1, taints: [{ key: "ebs.csi.aws.com/agent-not-ready", effect: "NO_EXECUTE" }] });
  // What removes the taint may be installed only after this run.
  await driver.up(listing("old", "new"));
  assert.equal((await driver.preview(listing("old", "new"))).changed, false);
  await assert.rejects(
    driver.up({ ...listing("new"), stallTimeout: "1s" }),
    /still has the taint ebs.csi.aws.com\/agent-not-ready.*waits for the handover, make it with kubectl first/s,
  );
  await world.send("PATCH", `/api/v1/nodes/${world.nodes.namesIn("new")[0]}`, { spec: { taints: null } });
  await driver.up(listing("new"));
  assert.deepEqual(world.groupsOf(app), ["new"]);
});

test("health checks must hold before the first cordon and after each Node", async () => {
  const { driver } = await running(2);
  await addGroup("new");
  const path = "/api/v1/namespaces/default/configmaps";
  await world.send("POST", path, { metadata: { name: "health" }, data: { state: "red" } });
  const setState = (state: string) => world.send("PATCH", `${path}/health`, { data: { state } });
  const target = { apiVersion: "v1", kind: "ConfigMap", name: "health" };
  const inputs = { ...listing("new"), healthChecks: [{ target, until: [{ path: ".data.state", equals: "green" }] }] };
  await assert.rejects(driver.up({ ...inputs, stallTimeout: "1s" }), /health.*red/s);
  assert.deepEqual(await world.marksOn("old"), ["", ""]);

  await setState("green");
  driver.onWrite = () => setState("red");
  const before = (await evictions()).length;
  const up = driver.up(inputs);
  await until("it waits for the check", () => /red/.test(driver.progress.at(-1) ?? ""));
  assert.deepEqual(await world.marksOn("old"), ["cordoned,recorded", "cordoned,recorded"]);
  assert.equal((await evictions()).length - before, 1);
  driver.onWrite = undefined;
  await setState("green");
  await up;
  assert.deepEqual(await world.marksOn("old"), [EMPTIED, EMPTIED]);
});

test("a misspelt name in from is refused, and a group that was emptied and deleted may stay there", async () => {
  await addGroup("old", { size: 1 });
  await addGroup("new", { size: 1 });
  await addGroup("other", { size: 1 });
  const driver = new Driver(nodeGroupHandover);
  await assert.rejects(driver.up({ ...listing("new"), from: ["odl"] }), /no node group odl to empty.*are old, other/);
  const inputs = { ...listing("new"), from: ["old"] };
  await driver.up(inputs);
  await world.nodes.deleteGroup(world.cluster, "old");
  assert.equal((await driver.preview(inputs)).changed, false);
});

test("a caller who could cordon but not evict is stopped before the first cordon", async () => {
  const { driver } = await running(1);
  await addGroup("new", { size: 1 });
  const { sandbox, cluster } = world;
  const { arn, name } = sandbox.aws.iam.addUser("cordoner");
  cluster.authenticationMode = "API_AND_CONFIG_MAP";
  cluster.accessEntries.push({ principalArn: arn, username: name });
  const rules = ["get", "list", "watch", "patch"].map((verb) => ({ verb, resource: "*.*", clusterWide: true }));
  await grant(sandbox.kubernetes, name, "default", rules);
  const restore = sandbox.applyEnv(sandbox.envFor(arn));
  await assert.rejects(
    driver.up({ ...listing("new"), stallTimeout: "1s" }).finally(restore),
    /may not.*: create pods\/eviction/,
  );
  assert.deepEqual(await world.marksOn("old"), ["", ""]);
});
