import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { digest } from "../../../provider/core/values";
import { kubernetesPatch } from "../../../provider/resources/kubernetes-patch";
import { Driver } from "../../support/driver";
import { followKubectl } from "../../support/printed-commands";
import { until } from "../../support/until";
import { clockWith, LEDGER } from "../kubernetes-patch/support/setup";
import { createWorld, newDriver, setImage, step, untilWaitingFor, useCluster, type World } from "./support/setup";

const cluster = useCluster();

const NO_JOBS = { before: [], after: [] };

function patchOf(world: World, patch: object, more: object = {}) {
  const target = { apiVersion: "apps/v1", kind: "Deployment", namespace: world.namespace, name: "web" };
  return { kubeconfig: world.inputs().kubeconfig, target, patch, waitForRollout: false, ...more };
}
const patchDriver = () => new Driver(kubernetesPatch, { owner: "pinner", clock: clockWith() });

describe("a release", { concurrency: 16 }, () => {
  for (const paused of [false, true]) {
    it(`writes each Deployment once, between the Jobs${paused ? ", when they start paused" : ""}`, async () => {
      const world = await createWorld(cluster);
      if (paused) for (const name of ["web", "worker"]) await world.edit(name, { spec: { paused } });
      const patch = setImage("app:2", { resources: { requests: { cpu: "1000m" } } });
      const inputs = world.inputs({ deployments: ["web", "worker"].map((name) => ({ name, patch })) });
      const driver = newDriver();
      const release = world.fate("app:2", "run");
      const up = driver.up(inputs);
      await untilWaitingFor(driver, "web");
      assert.deepEqual(world.ran(), ["migrate"]);
      release();
      assert.equal((await up).revision, "A");
      assert.deepEqual(
        world.pods().map(({ image }) => image),
        ["app:1", "app:1", "migrate", "app:2", "app:2", "backfill"],
      );
      assert.deepEqual(await world.deploymentWrites(), ["web", "worker"]);
      assert.ok(!(await world.get("web")).spec.paused);

      const writes = await world.writes();
      assert.equal((await driver.preview(inputs)).changed, false);
      assert.deepEqual(await driver.refresh(), { gone: false, drift: [] });
      await driver.up(inputs);
      assert.deepEqual(await world.writes(), writes, "a second up writes nothing");
      await newDriver().up(inputs);
      await driver.destroy();
      const since = (await world.writes()).slice(writes.length).map(({ resource }) => resource);
      assert.deepEqual(since, ["configmaps"], "a replacement only puts its instance in the record");
      assert.deepEqual(await world.images(), ["app:2", "app:2"]);
    });
  }

  it("runs the Jobs for revisions A, B and A again", async () => {
    const world = await createWorld(cluster);
    const driver = newDriver();
    for (const revision of ["A", "B", "A"]) await driver.up(world.inputs({ revision, after: [] }, `app:${revision}`));
    assert.deepEqual(world.ran(), ["migrate", "migrate", "migrate"]);
    assert.deepEqual(await world.deploymentWrites(), ["web", "web", "web", "worker", "worker", "worker"]);
  });

  it("repeats no Job when the list is reordered, with the state or without", async () => {
    const world = await createWorld(cluster);
    const inputs = (revision: string, ...names: string[]) =>
      world.inputs({ revision, after: [], deployments: names.map((name) => ({ name })) });
    await newDriver().up(inputs("A", "web", "worker"));
    await newDriver().up(inputs("A", "worker", "web"));
    assert.deepEqual(world.ran(), ["migrate"]);
    await newDriver().up(inputs("B", "worker", "web"));
    // The record under web is still at A.
    const driver = newDriver();
    await driver.up(inputs("B", "web", "worker"));
    await driver.up(inputs("B", "worker"));
    assert.deepEqual(world.ran(), ["migrate", "migrate"]);
    assert.deepEqual(await world.deploymentWrites(), []);
  });

  it("does not take another rollout's Jobs for its own", async () => {
    const world = await createWorld(cluster);
    await newDriver().up(world.inputs({ after: [], deployments: [{ name: "worker" }] }));
    await newDriver().up(world.inputs({ after: [] }));
    assert.deepEqual(world.ran(), ["migrate", "migrate"]);
  });

  it("rolls a changed patch, and heals drift, without Jobs", async () => {
    const world = await createWorld(cluster);
    const driver = newDriver();
    await driver.up(world.inputs());
    const inputs = world.inputs({}, "app:3");
    await driver.up(inputs);
    await world.edit("worker", setImage("app:9"));
    assert.deepEqual((await driver.preview(inputs)).changes, [
      'Deployment worker: ~ spec.template.spec.containers[name=main].image: "app:9" becomes "app:3"',
      "wait for the rollouts",
    ]);
    await driver.up(inputs);
    assert.deepEqual(await world.images(), ["app:3", "app:3"]);
    assert.deepEqual(await world.deploymentWrites(), ["web", "web", "worker", "worker", "worker"]);
    assert.deepEqual(world.ran(), ["migrate", "backfill"]);
  });

  it("leaves a rollback alone while someone keeps it paused, until the program asks for a rollout", async () => {
    const world = await createWorld(cluster);
    const driver = newDriver();
    const inputs = world.inputs(NO_JOBS);
    await driver.up(inputs);
    await world.edit("web", { spec: { paused: true } });
    await newDriver()
      .preview(inputs)
      .then(({ changes }) => assert.doesNotMatch(changes.join(), /paused/));
    await world.edit("web", setImage("app:1"));
    assert.equal((await driver.preview(inputs)).changed, false);
    await driver.up({ ...inputs, stallTimeout: "9m" });
    assert.match(driver.warnings.join(), /web was paused after this revision rolled out.*"triggers"/);
    assert.deepEqual([(await world.get("web")).spec.paused, await world.images()], [true, ["app:1", "app:2"]]);
    await driver.up({ ...inputs, triggers: "go on" });
    assert.deepEqual([(await world.get("web")).spec.paused, await world.images()], [undefined, ["app:2", "app:2"]]);

    await world.edit("web", { spec: { paused: true } });
    await driver.up({ ...inputs, triggers: "go on", stallTimeout: "9m" });
    await followKubectl(cluster.sandbox, driver.warnings.join());
    await driver.up({ ...inputs, triggers: "go on" });
    assert.deepEqual(driver.warnings, []);
  });

  it("runs only the Job that is added under the same revision", async () => {
    const world = await createWorld(cluster);
    const driver = newDriver();
    await driver.up(world.inputs({ before: [{ spec: step("unnamed").spec }], after: [] }));
    await driver.up(world.inputs({ before: [step("added"), { spec: step("edited").spec }], after: [] }));
    assert.deepEqual(world.ran(), ["unnamed", "added"]);
  });

  it("reaches an EKS cluster by name, and keeps secrets out of the preview and the record", async () => {
    const world = await createWorld(cluster);
    await cluster.sandbox.addCluster("main");
    cluster.sandbox.applyEnv();
    const { kubeconfig: _, ...inputs } = world.inputs({ clusterName: "main", revision: "hush-1", after: [] }, "hush:2");
    const driver = newDriver({ secretPaths: [["revision"], ["deployments", 0, "patch"]] });
    assert.equal((await driver.up(inputs)).clusterName, "main");
    assert.deepEqual(await world.images(), ["hush:2", "hush:2"]);
    await world.edit("web", setImage("hush:3"));
    const { changes } = await driver.preview(inputs);
    assert.match(changes.join(), /Deployment web: ~/);
    assert.doesNotMatch(
      JSON.stringify([changes, driver.progress, await world.send("GET", world.paths.record)]),
      /hush/,
    );
  });

  it("previews in words with read-only rights", async () => {
    const world = await createWorld(cluster);
    await world.edit("worker", { spec: { paused: true } });
    const driver = newDriver();
    const { changes } = await driver.preview(world.inputs({ kubeconfig: await world.reader() }));
    const image = '~ spec.template.spec.containers[name=main].image: "app:1" becomes "app:2"';
    assert.deepEqual(changes.toSorted(), [
      `Deployment web: ${image}`,
      "Deployment worker: ~ spec.paused: true becomes false",
      `Deployment worker: ${image}`,
      "run Job backfill",
      "run Job migrate",
      "wait for the rollouts",
    ]);
    assert.deepEqual(driver.warnings, []);
    assert.deepEqual(await world.writes(), []);
  });

  it("reads a record in the released format, keeps fields it does not know, and refuses a newer one", async () => {
    const world = await createWorld(cluster);
    const stored = {
      version: 1,
      revision: "559aead08264d579",
      succeeded: [digest("before/migrate"), digest("after/backfill")],
      rolledOut: false,
      deployments: ["web", "worker"],
      writtenAt: 1,
      later: "kept",
    };
    const data = { progress: JSON.stringify(stored) };
    const metadata = { name: "eks-converge-rollout-web" };
    await world.send("POST", `/api/v1/namespaces/${world.namespace}/configmaps`, { metadata, data });
    const driver = newDriver();
    await driver.up(world.inputs());
    const written = JSON.parse((await world.send("GET", world.paths.record)).data.progress);
    assert.deepEqual({ ...written, writtenAt: 1 }, { ...stored, rolledOut: true, instance: driver.state?.instance });
    await world.send("PATCH", world.paths.record, { data: { progress: '{"version":2}' } });
    await assert.rejects(newDriver().up(world.inputs()), /a newer eks-converge wrote the ConfigMap/);
    assert.deepEqual(world.ran(), []);
  });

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

  it("shows no diff for a release that recorded no claims until a patch claims its field, and its destroy writes nothing", async () => {
    const world = await createWorld(cluster);
    const inputs = world.inputs(NO_JOBS);
    const driver = newDriver();
    await driver.up(inputs);
    for (const name of ["web", "worker"]) await world.edit(name, { metadata: { annotations: { [LEDGER]: null } } });
    const { instance: _, ...progress } = JSON.parse((await world.send("GET", world.paths.record)).data.progress);
    await world.send("PATCH", world.paths.record, { data: { progress: JSON.stringify(progress) } });
    const { claimsAs: __, ...memory } = driver.state!.memory as any;
    driver.state = { ...driver.state!, memory };
    assert.deepEqual([(await driver.preview(inputs)).changed, driver.warnings], [false, []]);
    await patchDriver().up(patchOf(world, { ...setImage("app:2"), metadata: { labels: { a: "b" } } }));
    assert.deepEqual((await driver.preview(inputs)).changes, ["= record who owns the fields (in Deployment web)"]);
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
});
