import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { type Kubelet, startKubelet } from "../../sandbox/kubernetes/kubelet";
import { recipeCases } from "./recipes";
import { rolloutCases } from "./rollouts";
import { app, env, useWorld } from "./world";

const world = useWorld({ controllers: true });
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
    for (const cases of [recipeCases, rolloutCases]) cases(world, () => kubelet);
  });
});
