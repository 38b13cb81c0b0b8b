import assert from "node:assert/strict";
import { test } from "node:test";
import { DRAIN_ANNOTATION, EXCLUDE_LABEL } from "../../../provider/kubernetes/eviction/node-record";
import { nodeGroupHandover } from "../../../provider/resources/node-group-handover";
import { commandLine } from "../../cli/support/command-line";
import { readPage } from "../../docs/support/pages";
import { grant } from "../../permissions/support/rbac";
import { seededRandom } from "../../sandbox/random";
import { Driver } from "../../support/driver";
import { followKubectl } from "../../support/printed-commands";
import { until } from "../../support/until";
import { deployment } from "../../support/workloads";
import { EMPTIED, useCluster } from "./support/setup";

const world = useCluster();
const ONE_AT_A_TIME = { maxUnavailable: 1 };
const listing = (...nodeGroups: string[]) => ({ clusterName: "main", nodeGroups });
const addGroup = (name: string, options: Parameters<typeof world.nodes.addGroup>[2] = {}) =>
  world.nodes.addGroup(world.cluster, name, options);
const holdNewPods = () => world.nodes.kubelet.decide(({ fate }) => (fate === "ready" ? undefined : "hold"));
const evictions = async () =>
  (await world.sandbox.kubernetes.requests()).filter(({ uri }) => uri.includes("/eviction"));
const addBarePod = (name: string, nodeName: string) =>
  world.send("POST", "/api/v1/namespaces/default/pods", {
    metadata: { name },
    spec: { nodeName, containers: [{ name, image: "shell" }] },
  });

/** A handover that has been applied to the group "old", on which an app with a budget runs. */
async function running(replicas = 4, more: object = {}) {
  await addGroup("old");
  const app = await world.nodes.addApp("web", { replicas, budget: ONE_AT_A_TIME });
  const driver = new Driver(nodeGroupHandover);
  await driver.up({ ...listing("old"), ...more });
  return { app, driver };
}

test("it empties a group that is no longer listed, within budgets, and then the next one", async () => {
  const { app, driver } = await running();
  const { nodes } = world;
  const db = await nodes.addApp("db", { kind: "StatefulSet", replicas: 3, budget: { minAvailable: 2 } });
  const noBudget = await nodes.addApp("plain", { replicas: 2 });
  const { replicas: _, ...spec } = deployment("agent").spec as any;
  await world.send("POST", "/apis/apps/v1/namespaces/default/daemonsets", { metadata: { name: "agent" }, spec });
  await nodes.kubelet.waitForPod(({ name }) => name.startsWith("agent"));
  await addGroup("new");
  const before = (await evictions()).length;

  const [, promised] = /```text\n(.*)\n```/.exec(readPage("node-group-handover.md"))!;
  assert.deepEqual((await driver.preview(listing("new"))).changes, [promised]);
  const { emptiedNodes } = await driver.up(listing("new"));
  assert.deepEqual(emptiedNodes.sort(), nodes.namesIn("old").sort());
  assert.deepEqual(driver.warnings, []);
  assert.deepEqual(
    [await world.marksOn("old"), await world.marksOn("new")],
    [
      [EMPTIED, EMPTIED],
      ["", ""],
    ],
  );
  const accepted = (await evictions()).slice(before).filter(({ code }) => code === 201);
  assert.deepEqual([accepted.length, accepted.filter(({ uri }) => uri.includes("agent"))], [9, []]);
  assert.deepEqual(await nodes.deleteGroup(world.cluster, "old"), []);
  assert.equal((await driver.preview(listing("new"))).changed, false);

  await addGroup("third", { size: 1 });
  await driver.up({ ...listing("third"), maxUnavailable: 2 });
  assert.deepEqual([app, db, noBudget].map(world.groupsOf), [["third"], ["third"], ["third"]]);
  assert.deepEqual([app.fewestReady, db.fewestReady, noBudget.fewestReady], [3, 2, 1]);
});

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

test("a run that is killed at each write in turn resumes, and evicts no pod twice", async () => {
  const { app, driver } = await running();
  await addGroup("new");
  const before = (await evictions()).length;
  let kills = 0;
  for (let done = false; !done; ) {
    let writes = 0;
    driver.onWrite = async () => {
      if (++writes < 2) return;
      // Writes may run side by side, and the first must get through for the runs to advance.
      await new Promise((resolve) => setTimeout(resolve, 50));
      driver.kill();
    };
    done = await driver.up(listing("new")).then(
      () => true,
      (error) => {
        assert.match(error.message, /killed/);
        return ++kills > 50;
      },
    );
  }
  assert.ok(kills >= 5 && kills <= 50, `${kills} kills`);
  assert.deepEqual([world.groupsOf(app), app.fewestReady], [["new"], 3]);
  assert.deepEqual(await world.marksOn("old"), [EMPTIED, EMPTIED]);
  assert.equal((await evictions()).slice(before).filter(({ code }) => code === 201).length, 4);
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

test("a Node's damaged record is refused, until the printed command has removed it", async () => {
  await addGroup("old");
  await addGroup("new");
  const metadata = { annotations: { [DRAIN_ANNOTATION]: "{" } };
  await world.send("PATCH", `/api/v1/nodes/${world.nodes.namesIn("old")[0]}`, { metadata });
  const up = () => new Driver(nodeGroupHandover).up({ ...listing("new"), from: ["old"] });
  await followKubectl(world.sandbox, up());
  await up();
  assert.deepEqual(await world.marksOn("old"), [EMPTIED, EMPTIED]);
});

test("listed again after a kill, a group gets back only what was changed, and the group that took its pods is emptied", async () => {
  const asStored = { ...listing("old"), onDrift: "warn" };
  const { app, driver } = await running(4, asStored);
  await addGroup("new");
  const [, second] = world.nodes.namesIn("old").sort((a, b) => a.localeCompare(b));
  await world.send("PATCH", `/api/v1/nodes/${second}`, {
    metadata: { labels: { [EXCLUDE_LABEL]: "mine" } },
    spec: { unschedulable: true },
  });
  const killedWhen = async (group: string, isDue: (marks: string[]) => boolean) => {
    let killed = false;
    driver.onWrite = async () => {
      if (!isDue(await world.marksOn("old")) || killed) return;
      killed = true;
      driver.kill();
    };
    await assert.rejects(driver.up(listing(group)), /killed/);
    driver.onWrite = undefined;
  };
  await killedWhen("new", (marks) => marks.every((each) => each === EMPTIED));
  assert.ok(world.groupsOf(app).includes("new"));

  // The inputs are the stored ones again, so only the Nodes can say that "new" was ever listed. That is no drift.
  const { changes } = await driver.preview(asStored);
  assert.match(changes.join("\n"), /^restore 2 Nodes of node group old, .*\n~ move \d pods from node group new/);
  await killedWhen("old", (marks) => marks.includes("recorded"));
  await driver.up(listing("old"));
  assert.deepEqual([world.groupsOf(app), app.fewestReady], [["old"], 3]);
  assert.deepEqual((await world.marksOn("old")).sort(), ["", "cordoned,excluded"]);
  assert.equal((await world.send("GET", `/api/v1/nodes/${second}`)).metadata.labels[EXCLUDE_LABEL], "mine");
  assert.deepEqual(await world.marksOn("new"), [EMPTIED, EMPTIED]);
});

test("a group that only a refused run listed is emptied later, and so is one that has the tags", async () => {
  const { app, driver } = await running(2);
  await addGroup("refused", { size: 1 });
  await app.setBudget({ maxUnavailable: 0 });
  await assert.rejects(driver.up(listing("refused")), /can never allow/);
  await addGroup("second", { size: 1 });
  await assert.rejects(driver.up(listing("second")), /can never allow/);
  await app.setBudget(ONE_AT_A_TIME);
  const tags = { stack: "prod" };
  await addGroup("unseen", { size: 1, tags });
  await addGroup("foreign", { size: 1, tags: { stack: "test" }, taints: [{ key: "test", effect: "NO_SCHEDULE" }] });
  await addGroup("last", { size: 1, tags });

  await driver.up({ ...listing("last"), fromTags: tags });
  const marks = await Promise.all(["refused", "second", "unseen", "foreign", "last"].map(world.marksOn));
  assert.deepEqual([marks.flat(), world.groupsOf(app)], [[EMPTIED, EMPTIED, EMPTIED, "", ""], ["last"]]);
});

test("without the Nodes, a diff is a change only if EKS has a group that a killed run may have left", async (t) => {
  const tags = { stack: "prod" };
  await addGroup("earlier", { size: 0, createdAt: new Date("2025-01-01") });
  await addGroup("old", { size: 0, tags });
  await addGroup("retired", { size: 0, tags });
  const inputs = { ...listing("old"), from: ["retired"], onDrift: "warn", stallTimeout: "0.2s" };
  const diffs: (() => Promise<unknown>)[] = [];
  for (const each of [inputs, { ...inputs, fromTags: tags }, { ...inputs, fromTags: { legacy: "true" } }]) {
    const driver = new Driver(nodeGroupHandover);
    await driver.up(each);
    diffs.push(async () => {
      const { observed, changed } = await driver.preview(each);
      assert.equal(observed, false);
      return changed && /because node group (\S+) is not listed/.exec(driver.warnings.join())?.[1];
    });
  }
  const byFromTags = () => Promise.all(diffs.map((diff) => diff()));
  world.cluster.fault = () => "reset";
  t.after(() => Object.assign(world.cluster, { fault: undefined }));
  assert.deepEqual(await byFromTags(), [false, false, false]);
  const later = await addGroup("later", { size: 0, tags: { stack: "test" } });
  assert.deepEqual(await byFromTags(), ["later", false, "later"]);
  later.tags = tags;
  assert.deepEqual(await byFromTags(), ["later", "later", "later"]);
  later.status = "DELETING";
  assert.deepEqual(await byFromTags(), [false, false, false]);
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

test("a Node and a pod that arrive during the handover are seen, and a late pod without a controller is kept", async () => {
  const { driver } = await running(2);
  await addGroup("new");
  const release = holdNewPods();
  const up = driver.up(listing("new"));
  await until("it has begun", () => /ContainerCreating/.test(driver.progress.join()));
  const old = world.cluster.nodegroups[0]!;
  old.scalingConfig!.desiredSize = 3;
  await world.nodes.sync(old);
  await addBarePod("late", world.nodes.namesIn("old")[2]!);
  release();
  await until("it names the pod", () => /pod default\/late: there is no controller/.test(driver.progress.join()));
  await world.send("DELETE", "/api/v1/namespaces/default/pods/late");
  await up;
  assert.deepEqual(await world.marksOn("old"), [EMPTIED, EMPTIED, EMPTIED]);
});

test("a pod that tolerates the cordon and keeps coming back is left, and one stuck on a dead Node is not waited for", async () => {
  const { nodes } = world;
  await addGroup("old");
  const tolerant = await nodes.addApp("tolerant", { replicas: 1, podSpec: { tolerations: [{ operator: "Exists" }] } });
  const stuck = await nodes.addApp("stuck", { replicas: 1 });
  await nodes.setReady(stuck.nodeNames()[0]!, false);
  await addGroup("new", { size: 1, allocatable: { pods: "1" } });
  // The scheduler must find the live old Node the only one for the tolerant pod.
  await world.send("PATCH", `/api/v1/nodes/${stuck.nodeNames()[0]}/status`, { status: { allocatable: { pods: "0" } } });
  const driver = new Driver(nodeGroupHandover);
  const inputs = { ...listing("new"), from: ["old"] };
  await driver.up(inputs);
  assert.match(driver.warnings.join("\n"), /keeps bringing pod default\/tolerant-\S+ back/);
  assert.deepEqual([world.groupsOf(tolerant), world.groupsOf(stuck)], [["old"], ["new", "old"]]);
  assert.equal((await driver.preview(inputs)).changed, false);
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

test("it keeps every budget while a third of its requests fail or lose their reply", async () => {
  const { app, driver } = await running();
  await addGroup("new");
  const random = seededRandom(1);
  const faults = ["throttle", "5xx", "reset", "lost-reply"] as const;
  world.cluster.fault = () => faults[Math.floor(random() * 12)];
  await driver.up(listing("new")).finally(() => Object.assign(world.cluster, { fault: undefined }));
  assert.deepEqual([world.groupsOf(app), app.fewestReady, driver.warnings], [["new"], 3, []]);
  assert.deepEqual(await world.marksOn("old"), [EMPTIED, EMPTIED]);
});

test("the command refuses in its own words, hands over, and turns back with its flags swapped", async () => {
  const { app } = await running(2);
  await addGroup("new");
  const { exits, json } = commandLine(world.sandbox);
  await addBarePod("debug", world.nodes.namesIn("old")[0]!);
  assert.match((await exits(1, "handover main --from old --to new --dry-run")).output, /debug.*pass --force-eviction/s);
  assert.equal((await json(0, "handover main --from old --to new --force-eviction")).emptiedNodes.length, 2);
  assert.deepEqual(world.groupsOf(app), ["new"]);
  assert.doesNotMatch((await exits(0, "handover main --from new --to old")).output, /warning/i);
  assert.deepEqual([world.groupsOf(app), await world.marksOn("old"), app.fewestReady], [["old"], ["", ""], 1]);
});
