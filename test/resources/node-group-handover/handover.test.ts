import assert from "node:assert/strict";
import { test } from "node:test";
import { nodeGroupHandover } from "../../../provider/resources/node-group-handover";
import { commandLine } from "../../cli/support/command-line";
import { readPage } from "../../docs/support/pages";
import { Driver } from "../../support/driver";
import { until } from "../../support/until";
import { deployment } from "../../support/workloads";
import { EMPTIED, useCluster } from "./support/setup";
import { handoverSteps, listing } from "./support/steps";

const world = useCluster();
const { addBarePod, addGroup, evictions, holdNewPods, running } = handoverSteps(world);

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
