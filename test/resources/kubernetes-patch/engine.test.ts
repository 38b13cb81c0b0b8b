import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { type Kubelet, type PodFate, startKubelet } from "../../sandbox/kubernetes/kubelet";
import { until } from "../../support/until";
import { awsNode, coredns, gp2 } from "./support/eks-defaults";
import { app, env, main, useWorld } from "./support/setup";

const world = useWorld({ controllers: true });
const { add, driver } = world;
const COMPUTE_TYPE = "eks.amazonaws.com/compute-type";
const IS_DEFAULT = "storageclass.kubernetes.io/is-default-class";

const PROGRAM = `
  const pulumi = require("@pulumi/pulumi");
  const { KubernetesPatch } = require("eks-converge");
  const workload = (kind, name) => ({ apiVersion: "apps/v1", kind, namespace: "kube-public", name });
  new KubernetesPatch("coredns", {
    clusterName: "main",
    target: workload("Deployment", "coredns"),
    patch: { spec: { template: { metadata: { annotations: { "${COMPUTE_TYPE}": null } } } } },
  });
  new KubernetesPatch("gp2", {
    clusterName: "main",
    target: { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", name: "old-gp2" },
    patch: { metadata: { annotations: { "${IS_DEFAULT}": "false" } } },
  });
  new KubernetesPatch("aws-node", {
    clusterName: "main",
    target: workload("DaemonSet", "aws-node"),
    patch: { spec: { template: { spec: { containers: [{ name: "main", env: [{ name: "B", value: "true" }] }] } } } },
  });
  new KubernetesPatch("login", {
    clusterName: "main",
    target: { apiVersion: "v1", kind: "Secret", name: "login" },
    patch: { stringData: { password: "swordfish" } },
    restoreOnDelete: false,
  });
`;

const PAGE = readFileSync(join(__dirname, "../../../docs/kubernetes-patch.md"), "utf8");
const [, RECIPES] = /^## Recipes\n.*?^```ts\n(.*?)^```/ms.exec(PAGE)!;
const PRELUDE = `
  const pulumi = require("@pulumi/pulumi");
  const { KubernetesPatch } = require("eks-converge");
  const cluster = { name: "main" };
  const fargateProfile = { id: pulumi.output("main:system") };
`;

const WAIT = { waitForRollout: true };

describe("with the real controllers", () => {
  let kubelet: Kubelet;
  before(async () => {
    kubelet = await startKubelet(world.sandbox.kubernetes);
    await kubelet.addNode("node");
  });
  after(() => kubelet.stop());

  test("patches of an older cluster, on objects that appear late: up, no-op, destroy", async () => {
    const { sandbox, handle } = world;
    const inSystem = (object: any) => ({ ...object, metadata: { ...object.metadata, namespace: "kube-public" } });
    const dns = app("coredns");
    Object.assign(dns.spec.template.metadata, { annotations: { [COMPUTE_TYPE]: "ec2" } });
    const coredns = handle(inSystem(dns));
    const awsNode = handle(inSystem({ ...app("aws-node", { env: env("A=1", "B=false") }), kind: "DaemonSet" }));
    const gp2 = handle({
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: "old-gp2", annotations: { [IS_DEFAULT]: "true" } },
      provisioner: "kubernetes.io/aws-ebs",
    });
    const login = handle({ apiVersion: "v1", kind: "Secret", metadata: { name: "login" } });
    const objects = [coredns, awsNode, gp2, login];
    const values = async () => [
      (await coredns.get()).spec.template.metadata.annotations?.[COMPUTE_TYPE],
      (await awsNode.container()).env,
      (await gp2.get()).metadata.annotations[IS_DEFAULT],
    ];
    // A controller's status update can make the server refuse a write, which then changes nothing.
    const stored = async () => {
      const writes = (await sandbox.kubernetes.writes()).filter(({ dryRun, code }) => !dryRun && code === 200);
      return writes.map(({ name }) => name).sort();
    };

    const project = sandbox.project().write(PROGRAM);
    const up = project.start("up");
    await up.waitForOutput(/does not exist/);
    await Promise.all(objects.map((object) => object.create()));
    const { code, output } = await up.result;
    assert.equal(code, 0, output);
    assert.deepEqual(await values(), [undefined, env("A=1", "B=true"), "false"]);
    const { metadata, status } = await coredns.get();
    assert.deepEqual([status.observedGeneration, status.updatedReplicas, status.replicas], [metadata.generation, 1, 1]);
    assert.doesNotMatch(output + JSON.stringify(project.exportState()), new RegExp(`swordfish|${btoa("swordfish")}`));

    await project.up("--expect-no-changes");
    assert.deepEqual(await stored(), ["aws-node", "coredns", "login", "old-gp2"]);

    await project.destroy();
    assert.deepEqual(await values(), ["ec2", env("A=1", "B=false"), "true"]);
  });

  describe("rollouts and recipes", { concurrency: true }, () => {
    test("every recipe in the docs works on a new cluster's objects, and is given back", async (t) => {
      // As on a cluster with Fargate alone, the first pods of CoreDNS never start.
      t.after(
        kubelet.decide(({ labels, object }) =>
          labels["k8s-app"] === "kube-dns" && !object.metadata.annotations?.["fargate-profile"] ? "hold" : undefined,
        ),
      );
      const [dns, cni, storage] = [await world.add(coredns), await world.add(awsNode), await world.add(gp2)];
      const account = world.handle({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default" } });
      await until(
        "the service account exists",
        async () => (await world.sandbox.kubernetes.admin.request("GET", account.path)).status === 200,
        60_000,
      );
      await account.edit({ imagePullSecrets: [{ name: "theirs" }] });
      const contents = async () => {
        const all = await Promise.all([dns, cni, storage, account].map((each) => each.content()));
        // The controllers keep annotations of their own on the workloads.
        return all.map(({ annotations = {}, ...rest }) => ({
          ...rest,
          annotations: Object.keys(annotations).filter((name) => !/^(deployment|deprecated)\./.test(name)),
        }));
      };
      const original = await contents();

      const project = world.sandbox.project().write(PRELUDE + RECIPES);
      await project.up();
      const { spec, status } = await dns.get();
      assert.deepEqual([status.updatedReplicas, status.availableReplicas], [2, 2]);
      assert.deepEqual(
        spec.template.spec.tolerations.map(({ key }: any) => key),
        ["node-role.kubernetes.io/control-plane", "CriticalAddonsOnly", "dedicated"],
      );
      const [{ env }] = (await cni.get()).spec.template.spec.containers;
      assert.deepEqual([env.length, env[0]], [3, { name: "ENABLE_PREFIX_DELEGATION", value: "true" }]);
      assert.equal((await storage.get()).metadata.annotations["storageclass.kubernetes.io/is-default-class"], "true");
      assert.deepEqual((await account.get()).imagePullSecrets, [{ name: "theirs" }, { name: "registry" }]);
      assert.deepEqual((await project.preview()).changes, { same: 6 });

      await project.destroy();
      assert.deepEqual(await contents(), original);
    });

    const fate = (name: string, given: PodFate) =>
      kubelet.decide(({ labels }) => (labels.app === name ? given : undefined));

    test("a patch that starts no rollout succeeds on a Deployment with no nodes", async () => {
      fate("nodeless", "hold");
      const web = await add(app("nodeless"));
      const labelled = web.args({ metadata: { labels: { team: "a" } }, spec: { revisionHistoryLimit: 3 } }, WAIT);
      assert.deepEqual(
        (await driver().preview(labelled)).details.map(({ action }) => action),
        ["add", "update"],
      );
      assert.equal((await driver().up(labelled)).applied, true);
      assert.equal((await driver({ owner: "other" }).up(web.args(main({ image: "app:1" }), WAIT))).applied, true);
    });

    test("it waits for its rollout until that has ended, with its state or without, and not afterwards", async () => {
      const web = await add(app("carried"));
      const release = fate("carried", "hold");
      const args = web.args(main({ image: "app:2" }), WAIT);
      const patch = driver();
      for (const each of [driver(), patch, patch]) {
        await assert.rejects(each.up({ ...args, stallTimeout: "2s" }), /no progress.*waiting for Deployment carried/);
      }
      release();
      await patch.up(args);

      fate("carried", "run");
      await until("no pod is available", async () => !(await web.get()).status.availableReplicas, 60_000);
      assert.equal((await patch.preview(args)).changed, false);
      await patch.up({ ...args, triggers: 1 });
      await driver().up(args);
    });

    test("a heal that was killed during its rollout is finished by the next run", async () => {
      const web = await add(app("healed"));
      const args = web.args(main({ image: "app:2" }), WAIT);
      const patch = driver();
      await patch.up(args);
      const { state } = patch;
      fate("healed", "hold");
      await web.edit(main({ image: "app:2", args: ["new"] }));
      await web.edit(main({ image: "app:9" }));
      await assert.rejects(patch.up({ ...args, stallTimeout: "2s" }), /no progress/);
      patch.state = state;
      assert.deepEqual((await patch.preview(args)).changes, ["wait for the rollout"]);
    });

    test("a template that the pods of a paused or OnDelete workload would not get is refused, and a label succeeds", async () => {
      const rolled = async (object: any) => {
        const workload = await add(object);
        await until("it has a pod", async () => {
          const { status } = await workload.get();
          return status.updatedReplicas || status.updatedNumberScheduled;
        });
        return workload;
      };
      const pausedLater = await rolled(app("paused-later"));
      await pausedLater.edit({ spec: { paused: true } });
      const onDelete = (kind: string) =>
        rolled({ ...app(kind.toLowerCase(), {}, { updateStrategy: { type: "OnDelete" } }), kind });
      for (const [workload, why] of [
        [await add(app("held", {}, { paused: true })), /paused with work pending/],
        [pausedLater, /paused with work pending/],
        [await onDelete("StatefulSet"), /OnDelete/],
        [await onDelete("DaemonSet"), /OnDelete/],
      ] as const) {
        const args = workload.args(main({ image: "app:2" }), WAIT);
        for (const login of [{}, await world.asReader()]) {
          assert.match((await driver().preview({ ...args, ...login })).refusals.join(), why);
        }
        await assert.rejects(driver().up(args), why);
        assert.equal(await workload.writes(), 0);
        await driver({ owner: "other" }).up(workload.args({ metadata: { labels: { team: "a" } } }, WAIT));
      }
      await driver().up(pausedLater.args({ spec: { ...main({ image: "app:2" }).spec, paused: false } }, WAIT));
    });
  });
});
