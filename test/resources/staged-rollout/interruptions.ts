import assert from "node:assert/strict";
import { it } from "node:test";
import type { Driver } from "../../support/driver";
import {
  type Cluster,
  createWorld,
  killWhileRunning,
  newDriver,
  step,
  until,
  untilWaitingFor,
  type World,
} from "./world";

/** Two to the Deployments, two to the record, and five for each Job: recorded, created, succeeded, released, forgotten. */
const WRITES = 14;

const vanishing = (world: World) =>
  world.inputs({
    before: [step("migrate", { ttlSecondsAfterFinished: 0 })],
    after: [step("backfill", { ttlSecondsAfterFinished: 0 })],
  });

/** Waits until the cluster has done all that it will do to the Jobs, which is the worst moment to resume. */
function untilJobsRest(world: World): Promise<void> {
  return until("the Jobs have ended, and those released are gone", async () => {
    const { items } = await world.send("GET", world.paths.jobs);
    return items.every(({ spec, status }: any) => status.completionTime && spec.ttlSecondsAfterFinished === undefined);
  });
}

async function assertDoneOnce(world: World, driver: Driver, writes = WRITES): Promise<void> {
  assert.deepEqual(world.ran(), ["migrate", "backfill"]);
  assert.deepEqual(await world.deploymentWrites(), ["web", "worker"]);
  assert.equal((await world.writes()).length, writes);
  assert.deepEqual((await driver.preview(vanishing(world))).changes, []);
  await untilJobsRest(world);
  assert.deepEqual((await world.send("GET", world.paths.jobs)).items, []);
}

export function interruptionCases(cluster: Cluster): void {
  it("repeats nothing when every run is killed as its first write leaves", async () => {
    const world = await createWorld(cluster);
    for (let write = 1; write <= WRITES; write++) {
      const driver = newDriver();
      driver.onWrite = () => void setImmediate(() => driver.kill());
      await assert.rejects(driver.up(vanishing(world)), /killed/);
      await until(`write ${write} has landed`, async () => (await world.writes()).length >= write);
    }
    const last = newDriver();
    await last.up(vanishing(world));
    // With nothing left to do, the last create only puts its instance in the record.
    await assertDoneOnce(world, last, WRITES + 1);
  });

  for (let fatal = 1; fatal <= WRITES; fatal++) {
    it(`repeats nothing when killed before write ${fatal}, with no state`, async () => {
      const world = await createWorld(cluster);
      const driver = newDriver();
      let writes = 0;
      driver.onWrite = () => ++writes === fatal && driver.kill();
      await assert.rejects(driver.up(vanishing(world)), /killed/);
      await untilJobsRest(world);
      assert.notDeepEqual((await newDriver().preview(vanishing(world))).changes, []);
      const resumed = newDriver();
      await resumed.up(vanishing(world));
      await assertDoneOnce(world, resumed);
    });
  }

  for (const [revision, outcome, ran] of [
    ["A", "succeeds", ["migrate"]],
    ["A", "fails", ["migrate"]],
    ["B", "succeeds", ["migrate", "migrate"]],
    ["B", "fails", ["migrate", "migrate"]],
  ] as const) {
    it(`revision ${revision} joins a running Job of revision A, which ${outcome}`, async () => {
      const world = await createWorld(cluster);
      const before = [step("migrate", { ttlSecondsAfterFinished: 3600 })];
      const { pod, release } = await killWhileRunning(world, world.inputs({ before }), "migrate");
      const driver = newDriver();
      const up = driver.up(world.inputs({ revision, before, after: [] }));
      await untilWaitingFor(driver, pod.job);
      assert.deepEqual(world.ran(), ["migrate"]);
      assert.deepEqual(await world.deploymentWrites(), []);
      if (outcome === "fails") cluster.kubelet.decide((each) => (each === pod ? { exitCode: 1 } : undefined));
      release();
      if (revision === "A" && outcome === "fails") await assert.rejects(up, /the Job failed/);
      else assert.equal((await up).revision, revision);
      assert.deepEqual(world.ran(), ran);
      assert.equal(driver.warnings.length, revision === "B" && outcome === "fails" ? 1 : 0);
      assert.equal((await world.send("GET", `${world.paths.jobs}/${pod.job}`)).spec.ttlSecondsAfterFinished, 3600);
    });
  }

  it("runs a Job again that failed while nobody watched", async () => {
    const world = await createWorld(cluster);
    const inputs = world.inputs({ after: [] });
    const { pod, release } = await killWhileRunning(world, inputs, "migrate");
    cluster.kubelet.decide((each) => (each === pod ? { exitCode: 1 } : undefined));
    release();
    await until("the Job has failed", async () => {
      const { status } = await world.send("GET", `${world.paths.jobs}/${pod.job}`);
      return status.conditions?.some(({ type }: any) => type === "Failed");
    });
    await newDriver().up(inputs);
    assert.deepEqual(world.ran(), ["migrate", "migrate"]);
  });

  it("stops a run that another revision has overtaken", async () => {
    const world = await createWorld(cluster);
    const release = world.fate("app:2", "run");
    const slow = newDriver();
    const inputs = world.inputs({ before: [] });
    const ended = assert.rejects(slow.up(inputs), /another run has begun a different revision/);
    await untilWaitingFor(slow, "web");
    const next = newDriver();
    const up = next.up({ ...inputs, revision: "B" });
    await untilWaitingFor(next, "web");
    release();
    await Promise.all([ended, up]);
    assert.deepEqual(world.ran(), ["backfill"]);
  });
}
