import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { type Sandbox, startSandbox } from "../../sandbox";
import { addDefinition } from "../../sandbox/kubernetes/admission";
import { inNamespace, kubeconfig } from "../../sandbox/kubernetes/kubeconfig";
import { type Kubelet, startKubelet } from "../../sandbox/kubernetes/kubelet";
import { followKubectl } from "../../support/printed-commands";
import { deployment, job } from "../../support/workloads";
import { eventually, subject } from "./support/subject";

describe("RolloutReady with the real controllers", { concurrency: true }, () => {
  let sandbox: Sandbox;
  let kubelet: Kubelet;
  before(async () => {
    sandbox = await startSandbox({ controllers: true });
    sandbox.applyEnv();
    kubelet = await startKubelet(sandbox.kubernetes);
    await Promise.all(["a", "b"].map((name) => kubelet.addNode(name)));
    kubelet.decide(({ image }) => (image === "missing" ? { waiting: "ImagePullBackOff" } : undefined));
  });
  after(async () => {
    await kubelet.stop();
    await sandbox.stop();
  });

  async function kubectlSays({ target }: ReturnType<typeof subject>) {
    const args = ["rollout", "status", `${target.kind}/${target.name}`, "--watch=false"];
    const { code, stdout } = await sandbox.kubectl(args);
    if (code !== 0) return "failed";
    return /successfully rolled out|complete/.test(stdout) ? "done" : "pending";
  }
  const workload = (kind: string, name: string, spec = {}) => subject(sandbox, { ...deployment(name, { spec }), kind });

  const partition = { replicas: 3, updateStrategy: { rollingUpdate: { partition: 2 } } };
  for (const [kind, name, spec] of [
    ["Deployment", "rolling", { replicas: 3 }],
    ["Deployment", "recreate", { replicas: 2, strategy: { type: "Recreate" } }],
    ["StatefulSet", "ordered", { replicas: 2 }],
    ["StatefulSet", "partitioned", partition],
    ["DaemonSet", "everywhere", {}],
  ] as const) {
    test(`agrees with kubectl through the update of a ${name} ${kind}`, async () => {
      const it = workload(kind, name, spec);
      const appearing = await it.waiting();
      await it.create();
      await appearing.result;
      assert.equal(await kubectlSays(it), "done");
      assert.equal((await it.driver.preview(it.inputs())).changed, false);

      const release = kubelet.decide(({ image }) => (image === `${name}:2` ? "run" : undefined));
      await it.setImage(`${name}:2`);
      assert.equal((await it.driver.preview(it.inputs())).changed, true);
      const { result } = await it.waiting();
      await kubelet.waitForPod(({ image }) => image === `${name}:2`);
      assert.equal(await Promise.race([kubectlSays(it), result]), "pending");
      release();
      await result;
      assert.equal(await kubectlSays(it), "done");
    });
  }

  test("an exceeded deadline fails with the pods' reasons, and does not count against the rollback", async () => {
    const it = workload("Deployment", "overdue");
    await it.create();
    await it.up();
    await it.setImage("missing");
    await kubelet.waitForPod(({ labels, image }) => labels.app === "overdue" && image === "missing");
    const { result } = await it.waiting();
    const failure = assert.rejects(result, /deadline was exceeded.*\n.*pod overdue-\S+ main: ImagePullBackOff/);
    await it.patch({ spec: { progressDeadlineSeconds: 1 } });
    await failure;
    assert.equal(await kubectlSays(it), "failed");
    await it.patch({ spec: { progressDeadlineSeconds: 600 } });
    await it.setImage("app:1");
    assert.equal((await it.up()).status, "1 of 1 updated, 0 old, 1 available");
  });

  test("a deadline that passed before the wait began is only a stall", async () => {
    const it = workload("Deployment", "no-nodes", { progressDeadlineSeconds: 1 });
    const addNodes = kubelet.decide(({ labels }) => (labels.app === "no-nodes" ? "hold" : undefined));
    await it.create();
    // The deadline can pass before the pod is counted, and the count then starts a new one.
    const isOverdue = /^(?=.*"updatedReplicas":1).*ProgressDeadlineExceeded/;
    await eventually(async () => isOverdue.test(JSON.stringify((await it.read()).status)));
    await assert.rejects(it.up({ stallTimeout: "1s" }), /no progress.*deadline was exceeded/);
    const { result } = await it.waiting();
    addNodes();
    assert.equal((await result).status, "1 of 1 updated, 0 old, 1 available");
  });

  test("a paused Deployment fails only with work pending", async () => {
    const it = workload("Deployment", "paused", { replicas: 0 });
    await it.create();
    await it.up();
    // The pods are held, because an `up` that finds them ready does not wait, and keeps the earlier status.
    const release = kubelet.decide(({ labels }) => (labels.app === "paused" ? "hold" : undefined));
    await it.patch({ spec: { paused: true, replicas: 2 } });
    const { result } = await it.waiting();
    release();
    assert.match((await result).status, /2 available/);
    await it.setImage("app:2");
    await assert.rejects(it.up(), /paused with work pending.*kubectl rollout resume/);
    await followKubectl(sandbox, it.up());
    await it.up();

    const unborn = workload("Deployment", "born-paused", { paused: true });
    await unborn.create();
    await assert.rejects(unborn.up(), /paused with work pending/);
  });

  for (const kind of ["StatefulSet", "DaemonSet"]) {
    test(`an OnDelete ${kind} is ready until it has old pods`, async () => {
      const it = workload(kind, `manual-${kind.toLowerCase()}`, { updateStrategy: { type: "OnDelete" } });
      await it.create();
      await it.up();
      await it.setImage("app:2");
      await assert.rejects(it.up(), /OnDelete/);
    });
  }

  test("a failed Job gives its pod's exit code and message", async () => {
    const it = subject(sandbox, job("crash"));
    kubelet.decide((pod) => (pod.job === "crash" ? { exitCode: 3, message: "no such column" } : undefined));
    await it.create();
    await assert.rejects(it.up(), /BackoffLimitExceeded.*\n.*main exited with 3: Error: no such column/);
  });

  test("a Job that is cleaned up at once stays done, but not in a cluster made anew", async () => {
    const cluster = await sandbox.addCluster("main");
    const byName = { kubeconfig: undefined, clusterName: "main" };
    const it = subject(sandbox, job("brief", { spec: { ttlSecondsAfterFinished: 0 } }));
    const { result } = await it.waiting(byName);
    await it.create();
    assert.equal((await result).clusterName, "main");
    await eventually(async () => !(await it.exists()));
    assert.equal((await it.driver.preview(it.inputs(byName))).changed, false);
    for (const triggers of [1, 2]) assert.match((await it.up({ ...byName, triggers })).status, /cleaned up/);

    await cluster.recreate();
    await assert.rejects(it.up({ ...byName, stallTimeout: "1s" }), /Job default\/brief does not exist/);
  });

  for (const seen of [true, false]) {
    test(`a later Job that failed ${seen ? "in a run" : "unseen"} and was removed does not pass for the earlier one`, async () => {
      const name = seen ? "again-seen" : "again-unseen";
      const { admin } = sandbox.kubernetes;
      const first = subject(sandbox, job(name));
      const later = subject(sandbox, job(name, { image: "failing", spec: { backoffLimit: 0 } }));
      const events = `/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=${name}`;
      const removeAfter = async (reason: string) => {
        await eventually(async () => JSON.stringify((await admin.request("GET", events)).body).includes(`"${reason}"`));
        await first.patch({ spec: { ttlSecondsAfterFinished: 0 } });
        await eventually(async () => !(await first.exists()));
      };
      kubelet.decide(({ image }) => (image === "failing" ? { exitCode: 1 } : undefined));
      await first.create();
      await first.up();
      await removeAfter("Completed");
      assert.equal((await first.driver.preview(first.inputs())).changed, false);

      await later.create();
      if (seen) await assert.rejects(first.up(), /the Job failed/);
      await removeAfter("BackoffLimitExceeded");
      if (!seen) await assert.rejects(first.up(), /a later Job of this name failed \(BackoffLimitExceeded/);
      // Events expire, and the failure must outlast them.
      await admin.request("DELETE", events);
      await assert.rejects(first.up({ stallTimeout: "1s" }), /does not exist/);
    });
  }

  test("a missing namespace is refused if the context names another, also for a kind that is served late", async () => {
    const it = subject(sandbox, { apiVersion: "late.example.com/v1", kind: "Gadget", metadata: { name: "g" } });
    const kubeconfig = inNamespace(sandbox.kubernetes.adminKubeconfig, "staging");
    const refusal = /target\.namespace: is required.*ambiguous/;
    const target = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
    await assert.rejects(it.driver.preview({ kubeconfig, target }), refusal);
    const late = { kubeconfig, target: { ...it.target, namespace: undefined }, condition: "Ready", stallTimeout: "1m" };
    const { result } = await it.waiting(late);
    await Promise.all([
      assert.rejects(result, refusal),
      addDefinition(sandbox.kubernetes, { group: "late.example.com", kind: "Gadget" }),
    ]);
  });

  test("a Job's running pod is progress only while the cluster answers", async () => {
    const balancer = await sandbox.kubernetes.startBalancer();
    const { token } = JSON.parse(sandbox.kubernetes.adminKubeconfig).users[0].user;
    const through = kubeconfig({ server: `https://127.0.0.1:${balancer.port}`, ca: sandbox.kubernetes.ca, token });
    const it = subject(sandbox, job("long"));
    kubelet.decide((pod) => (pod.job === "long" ? "run" : undefined));
    await it.create();
    await kubelet.waitForPod((pod) => pod.job === "long");
    await assert.rejects(it.up({ stallTimeout: "1s", timeout: "3s" }), /timed out after 3s/);

    const { result } = await it.waiting({ kubeconfig: through, stallTimeout: "2s" });
    balancer.policy = () => "hang";
    balancer.disconnect();
    await assert.rejects(result, /no progress/);
  });

  test("a condition on a custom resource counts only for the current generation", async () => {
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const it = subject(sandbox, { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "w" } });
    await assert.rejects(it.up(), /condition.*is required/);
    const { result } = await it.waiting({ condition: "Ready" });
    const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    const { admin } = sandbox.kubernetes;
    await admin.request("POST", definitions, {
      metadata: { name: "widgets.example.com" },
      spec: {
        group: "example.com",
        scope: "Namespaced",
        names: { kind: "Widget", plural: "widgets" },
        versions: [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }],
      },
    });
    await eventually(async () => (await admin.request("GET", "/apis/example.com/v1/widgets")).status === 200);
    await it.create();
    await it.setStatus({ conditions: [{ type: "Ready", status: "True", observedGeneration: 1 }] });
    assert.equal((await result).status, "Ready is True");

    await it.patch({ spec: { size: 2 } });
    await assert.rejects(it.up({ condition: "Ready", stallTimeout: "1s" }), /has not seen the latest change/);
    await it.setStatus({ conditions: [{ type: "Degraded", status: "False" }] });
    assert.equal((await it.up({ condition: "Degraded=False" })).status, "Degraded is False");
  });
});
