import assert from "node:assert/strict";
import { it } from "node:test";
import {
  type Cluster,
  createWorld,
  killWhileRunning,
  newDriver,
  setImage,
  step,
  until,
  untilWaitingFor,
} from "./world";

export function failureCases(cluster: Cluster): void {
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
    assert.deepEqual(writes, ["web", "worker", "web", "worker"], "the patches, and the release of their claims");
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
    await assert.rejects(
      newDriver().up(world.inputs({ ...mended, stallTimeout: "1s" })),
      new RegExp(`kubectl delete job ${pod.job} -n ${world.namespace}`),
    );
    await world.send("DELETE", `${world.paths.jobs}/${pod.job}?propagationPolicy=Background`);
    await newDriver().up(world.inputs(mended));
    assert.deepEqual(world.ran(), ["migrate", "mended"]);
  });
}
