import assert from "node:assert/strict";
import { describe, it } from "node:test";
import type { Driver } from "../../support/driver";
import { followKubectl } from "../../support/printed-commands";
import { until } from "../../support/until";
import {
  createWorld,
  killWhileRunning,
  newDriver,
  setImage,
  step,
  untilWaitingFor,
  useCluster,
  type World,
} from "./support/setup";

const cluster = useCluster();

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

describe("a release that fails or is killed", { concurrency: 16 }, () => {
  it("under the engine, joins the migration of a run that was killed", async () => {
    const world = await createWorld(cluster);
    const inputs = world.inputs();
    const project = cluster.sandbox.project().write(`
      const { StagedRollout } = require("eks-converge");
      exports.revision = new StagedRollout("release", ${JSON.stringify(inputs)}).revision;
    `);
    const release = world.fate("migrate", "run");
    const killed = project.start("up");
    const { job } = await world.podOf("migrate");
    await killed.kill();

    const resumed = project.start("up");
    await resumed.waitForOutput(new RegExp(`waiting for Job ${world.namespace}/${job}`));
    release();
    const { code, output } = await resumed.result;
    assert.equal(code, 0, output);
    assert.deepEqual(await project.outputs(), { revision: "A" });
    assert.deepEqual(world.ran(), ["migrate", "backfill"]);
    assert.deepEqual(await world.deploymentWrites(), ["web", "worker"]);
    assert.ok(!JSON.stringify(project.exportState()).includes(JSON.parse(inputs.kubeconfig).users[0].user.token));
    assert.deepEqual((await project.preview()).changes, { same: 2 });
  });

  it("leaves the old pods serving when a migration fails, says why, and retries from that Job", async () => {
    const world = await createWorld(cluster);
    const inputs = world.inputs({ before: [step("backup"), step("migrate", { ttlSecondsAfterFinished: 0 })] });
    const mend = world.fate("migrate", { exitCode: 3, message: "column users.email already exists" });
    const driver = newDriver();
    await assert.rejects(driver.up(inputs), /migrate-\w+: the Job failed.*exited with 3.*users\.email.*again resumes/s);
    assert.deepEqual(await world.deploymentWrites(), []);
    for (const name of ["web", "worker"]) assert.equal((await world.get(name)).status.availableReplicas, 1);
    assert.equal((await driver.preview(inputs)).changes[0], "run Job migrate");
    mend();
    await driver.up(inputs);
    assert.deepEqual(world.ran(), ["backup", "migrate", "migrate", "backfill"]);
    assert.deepEqual(await world.deploymentWrites(), ["web", "worker"]);
  });

  it("retries only a failed after Job, and can be destroyed meanwhile", async () => {
    const world = await createWorld(cluster);
    const mend = world.fate("backfill", { exitCode: 1 });
    const driver = newDriver();
    await assert.rejects(driver.up(world.inputs()), /backfill-\w+: the Job failed/);
    await driver.destroy();
    const writes = await world.deploymentWrites();
    assert.deepEqual(writes, ["web", "web", "worker", "worker"], "the patches, and the release of their claims");
    assert.deepEqual(await world.images(), ["app:2", "app:2"]);
    mend();
    await driver.up(world.inputs());
    assert.deepEqual(world.ran(), ["migrate", "backfill", "backfill"]);
    assert.deepEqual(await world.deploymentWrites(), writes);
  });

  it("writes nothing when any step is bad", async () => {
    const world = await createWorld(cluster);
    const worker = (patch: object) => ({
      deployments: [
        { name: "web", patch: setImage("app:2") },
        { name: "worker", patch },
      ],
    });
    const cases: [object, RegExp][] = [
      [{ after: [step("backfill", { backofLimit: 1 })] }, /after\[0\].*backofLimit/],
      [{ after: [step("backfill", { ttlSecondsAfterFinished: -1 })] }, /after\[0\].*ttlSecondsAfterFinished/],
      [{ after: [step("backfill"), step("backfill")] }, /after\[1\]: has the same name/],
      [{ before: [{ ...step("migrate"), kind: "Pod" }] }, /before\[0\]: must be the manifest of a batch\/v1 Job/],
      [worker({ spec: { minReadySeconds: -1 } }), /worker.*minReadySeconds/],
      [worker({ spec: { minReady: 1 } }), /worker.*minReady/],
      [worker({ spec: { paused: true } }), /must not pause/],
      [{ deployments: [{ name: "web" }, { name: "absent" }], stallTimeout: "1s" }, /absent does not exist/],
    ];
    for (const [overrides, why] of cases) await assert.rejects(newDriver().up(world.inputs(overrides)), why);
    assert.deepEqual(await world.writes(), []);
  });

  it("runs no after Job while a rollout has failed, however often it is run", async () => {
    const world = await createWorld(cluster);
    await world.edit("worker", { spec: { progressDeadlineSeconds: 1 } });
    world.fate("app:typo", { waiting: "ImagePullBackOff" });
    const inputs = world.inputs({ deployments: [{ name: "web" }, { name: "worker", patch: setImage("app:typo") }] });
    const driver = newDriver();
    await assert.rejects(driver.up(inputs), /worker: its progress deadline was exceeded/);
    await until("the controller has given up on the new pod", async () => {
      const { status } = await world.get("worker");
      return status.updatedReplicas === 1 && JSON.stringify(status).includes("ProgressDeadlineExceeded");
    });
    const stalled = /no progress.*worker\. Last seen: its progress deadline was exceeded/;
    await assert.rejects(driver.up({ ...inputs, stallTimeout: "1s" }), stalled);
    assert.deepEqual(world.ran(), ["migrate"]);
    assert.deepEqual(await world.deploymentWrites(), ["worker"]);
  });

  for (const undone of ["web", "worker"]) {
    it(`fails, and does not write again, when ${undone} is put back while worker rolls`, async () => {
      const world = await createWorld(cluster);
      const release = world.fate("app:slow", "run");
      const deployments = [
        { name: "web", patch: setImage("app:2") },
        { name: "worker", patch: setImage("app:slow") },
      ];
      const driver = newDriver();
      const ended = assert.rejects(
        driver.up(world.inputs({ deployments, before: [] })),
        new RegExp(`in Deployment ${undone}, .*image was changed back by the manager "sandbox"`),
      );
      await untilWaitingFor(driver, "worker");
      await world.edit(undone, setImage("app:1"));
      release();
      await ended;
      assert.deepEqual(world.ran(), []);
      assert.deepEqual(await world.deploymentWrites(), ["web", "worker"]);
    });
  }

  it("says how to get past a Job that can never end, and that works", async () => {
    const world = await createWorld(cluster);
    const { pod } = await killWhileRunning(world, world.inputs(), "migrate");
    world.fate("migrate", { waiting: "ImagePullBackOff" });
    const mended = { before: [{ ...step("mended"), metadata: { name: "migrate" } }], after: [] };
    const deleted = await followKubectl(
      cluster.sandbox,
      newDriver().up(world.inputs({ ...mended, stallTimeout: "1s" })),
    );
    assert.ok(deleted.includes(`"${pod.job}" deleted`), deleted);
    await newDriver().up(world.inputs(mended));
    assert.deepEqual(world.ran(), ["migrate", "mended"]);
  });

  it("repeats nothing when every run is killed as its first write leaves", async () => {
    const world = await createWorld(cluster);
    for (let write = 1; write <= WRITES; write++) {
      const driver = newDriver();
      let writes = 0;
      driver.onWrite = () => (++writes === 1 ? void setImmediate(() => driver.kill()) : driver.kill());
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
});
