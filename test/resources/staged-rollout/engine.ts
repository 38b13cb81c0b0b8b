import assert from "node:assert/strict";
import { it } from "node:test";
import { type Cluster, createWorld } from "./world";

export function engineCases(cluster: Cluster): void {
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
}
