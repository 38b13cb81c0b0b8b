import assert from "node:assert/strict";
import { it } from "node:test";
import { kubernetesPatch } from "../../../provider/resources/kubernetes-patch";
import { Driver } from "../../support/driver";
import { clockWith, LEDGER } from "../kubernetes-patch/world";
import { type Cluster, createWorld, newDriver, setImage, step, until, type World } from "./world";

const NO_JOBS = { before: [], after: [] };

function patchOf(world: World, patch: object, more: object = {}) {
  const target = { apiVersion: "apps/v1", kind: "Deployment", namespace: world.namespace, name: "web" };
  return { kubeconfig: world.inputs().kubeconfig, target, patch, waitForRollout: false, ...more };
}
const patchDriver = () => new Driver(kubernetesPatch, { owner: "pinner", clock: clockWith() });

export function guardCases(cluster: Cluster): void {
  it("previews a Job that the server would refuse", async () => {
    const world = await createWorld(cluster);
    const inputs = world.inputs({ after: [step("backfill", { backofLimit: 1 })] });
    assert.match((await newDriver().preview(inputs)).refusals.join(), /after\[0\].*backofLimit/);
    await assert.rejects(newDriver().preview({ ...inputs, onRefusal: "fail" }), /backofLimit/);
    assert.deepEqual(await world.writes(), []);
  });

  it("warns of an autoscaler that is added later, which stops no refresh or destroy", async () => {
    const world = await createWorld(cluster);
    const kubeconfig = cluster.sandbox.kubernetes.adminKubeconfig;
    const deployments = [{ name: "web", patch: { spec: { replicas: 2 } } }];
    const inputs = world.inputs({ ...NO_JOBS, kubeconfig, deployments });
    const driver = newDriver();
    await driver.up(inputs);
    await world.send("POST", `/apis/autoscaling/v2/namespaces/${world.namespace}/horizontalpodautoscalers`, {
      metadata: { name: "scaler" },
      spec: { maxReplicas: 9, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } },
    });
    for (const look of [() => driver.refresh(), () => driver.preview(inputs)]) {
      await look();
      assert.match(driver.warnings.join(), /in Deployment web, the HorizontalPodAutoscaler "scaler"/);
    }
    await assert.rejects(driver.up(inputs), /"scaler" sets spec.replicas/);
    await driver.destroy();
    assert.equal((await world.get("web")).spec.replicas, 2);
  });

  it("disputes a field with a KubernetesPatch, before any Job, until one takes over", async () => {
    const world = await createWorld(cluster);
    const [rollout, patch] = [newDriver(), patchDriver()];
    const pinned = patchOf(world, setImage("app:pinned"));
    const owner = `"StagedRollout ${world.namespace}/web"`;
    await patch.up(pinned);
    await assert.rejects(rollout.up(world.inputs()), new RegExp(`${owner} and "pinner" disagree about .*image`));
    assert.deepEqual(world.ran(), []);
    await rollout.up(world.inputs({ ...NO_JOBS, takeOverFrom: ["pinner"] }));
    await assert.rejects(patch.up(pinned), new RegExp(`takeOverFrom: \\[${owner}\\]`));
    await patch.destroy();
    assert.deepEqual(await world.images(), ["app:2", "app:2"]);
  });

  it("does not unpause a Deployment that a KubernetesPatch pauses", async () => {
    const world = await createWorld(cluster);
    await patchDriver().up(patchOf(world, { spec: { paused: true } }));
    await assert.rejects(newDriver().up(world.inputs()), /disagree about spec.paused/);
  });

  it("keeps its claims through a replacement and a reordering, and releases them when dropped or destroyed", async () => {
    const world = await createWorld(cluster);
    const inputs = (image: string, ...names: string[]) =>
      world.inputs({ ...NO_JOBS, deployments: names.map((name) => ({ name, patch: setImage(image) })) });
    const claimed = async (name: string) => LEDGER in (await world.get(name)).metadata.annotations;
    const [old, successor] = [newDriver(), newDriver()];
    await old.up(inputs("app:2", "worker", "web"));
    await successor.up(inputs("app:2", "worker", "web"));
    await old.preview(inputs("app:2", "worker", "web"));
    assert.match(old.warnings.join(), /both have the owner/);
    await old.destroy();
    await assert.rejects(patchDriver().up(patchOf(world, setImage("app:pinned"))), /disagree/);

    await successor.up(inputs("app:3", "web", "worker"));
    await successor.up(inputs("app:3", "web"));
    assert.deepEqual([await claimed("web"), await claimed("worker")], [true, false]);
    assert.deepEqual((await successor.previewDestroy()).changes, [
      "= record that the fields are no longer claimed (in Deployment web)",
    ]);
    await successor.destroy();
    assert.deepEqual([await claimed("web"), await world.images()], [false, ["app:3", "app:3"]]);
  });

  it("is destroyed with a warning if the cluster no longer lets it release its claims", async () => {
    const world = await createWorld(cluster);
    const driver = newDriver();
    await driver.up(world.inputs(NO_JOBS));
    await world.send(
      "DELETE",
      `/apis/rbac.authorization.k8s.io/v1/namespaces/${world.namespace}/rolebindings/deployer`,
    );
    const refused = () => driver.previewDestroy().then(({ observed }) => !observed);
    driver.state = { ...driver.state!, inputs: { ...driver.state!.inputs, stallTimeout: "1s" } };
    await until("the rights are gone", refused);
    await driver.destroy();
    assert.match(driver.warnings.join(), /counts as destroyed.*forbidden.*claims.*takeOverFrom/is);
    assert.ok(LEDGER in (await world.get("web")).metadata.annotations);
  });

  it("shows no diff for a release that recorded no claims, and its destroy writes nothing", async () => {
    const world = await createWorld(cluster);
    const inputs = world.inputs(NO_JOBS);
    const driver = newDriver();
    await driver.up(inputs);
    for (const name of ["web", "worker"]) await world.edit(name, { metadata: { annotations: { [LEDGER]: null } } });
    const { instance: _, ...progress } = JSON.parse((await world.send("GET", world.paths.record)).data.progress);
    await world.send("PATCH", world.paths.record, { data: { progress: JSON.stringify(progress) } });
    const { claimsAs: __, ...memory } = driver.state!.memory as any;
    driver.state = { ...driver.state!, memory };
    await patchDriver().up(patchOf(world, { ...setImage("app:2"), metadata: { labels: { a: "b" } } }));
    assert.deepEqual([(await driver.preview(inputs)).changed, driver.warnings], [false, []]);
    const requests = async () =>
      (await cluster.sandbox.kubernetes.writes()).filter(({ namespace }) => namespace === world.namespace).length;
    const before = await requests();
    await driver.destroy();
    assert.equal(await requests(), before);
  });

  it("keeps all of a long secret out of a Job's termination message", async () => {
    const world = await createWorld(cluster);
    const secret = Array.from({ length: 120 }, (_, at) => `zq${at}`).join("");
    world.fate("migrate", { exitCode: 1, message: `cannot log in with ${secret}\n` });
    const inputs = world.inputs({ triggers: secret });
    await assert.rejects(newDriver({ secretPaths: [["triggers"]] }).up(inputs), ({ message }) => {
      assert.match(message, /cannot log in with \[secret\]/);
      return !message.includes("zq");
    });
  });
}
