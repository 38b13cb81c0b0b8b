import assert from "node:assert/strict";
import { test } from "node:test";
import { DRAIN_ANNOTATION, EXCLUDE_LABEL } from "../../../provider/kubernetes/eviction/node-record";
import { nodeGroupHandover } from "../../../provider/resources/node-group-handover";
import { seededRandom } from "../../sandbox/random";
import { Driver } from "../../support/driver";
import { followKubectl } from "../../support/printed-commands";
import { EMPTIED, useCluster } from "./support/setup";
import { handoverSteps, listing, ONE_AT_A_TIME } from "./support/steps";

const world = useCluster();
const { addGroup, evictions, running } = handoverSteps(world);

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
