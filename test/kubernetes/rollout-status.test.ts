import assert from "node:assert/strict";
import { test } from "node:test";
import { isDoingJob } from "../../provider/kubernetes/pods";
import { rolloutVerdict } from "../../provider/kubernetes/rollout-status";

function verdict(kind: string, spec: object, status: object, condition?: string) {
  const object = { apiVersion: "apps/v1", kind, metadata: { name: "a", generation: 2 }, spec };
  return rolloutVerdict({ ...object, status: { observedGeneration: 2, ...status } } as typeof object, condition).is;
}

test("the status of an earlier generation is neither success nor failure", () => {
  const counts = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  const conditions = [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }];
  assert.equal(verdict("Deployment", {}, counts), "pending");
  assert.equal(verdict("Deployment", {}, { ...counts, conditions }), "pending");
});

test("a StatefulSet is not done on the strength of updated pods that it is about to remove", () => {
  const spec = { replicas: 1, updateStrategy: { rollingUpdate: { partition: 0 } } };
  const status = { replicas: 2, readyReplicas: 2, updatedReplicas: 1, currentRevision: "a", updateRevision: "b" };
  assert.equal(verdict("StatefulSet", spec, status), "pending");
});

test("a custom resource's odd conditions are no crash", () => {
  assert.equal(verdict("Widget", {}, { conditions: { Ready: true } }, "Ready"), "pending");
  assert.equal(verdict("Widget", {}, { conditions: [null, {}, { type: "Ready", status: true }] }, "Ready"), "done");
});

test("a condition's own generation counts before the status's, and a current False gives its reason", () => {
  const judge = (observedGeneration: number, condition: object) => {
    const status = { observedGeneration, conditions: [{ type: "Ready", status: "True", ...condition }] };
    const widget = { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "a", generation: 2 }, status };
    const { is, message } = rolloutVerdict(widget, "Ready");
    return `${is}: ${message}`;
  };
  const unseen = "pending: its controller has not seen the latest change";
  assert.equal(judge(1, { observedGeneration: 2 }), "done: Ready is True");
  assert.deepEqual([judge(2, { observedGeneration: 1 }), judge(1, {})], [unseen, unseen]);
  assert.equal(
    judge(1, { observedGeneration: 2, status: "False", reason: "NoIssuer", message: "it is missing" }),
    "pending: Ready is False (NoIssuer: it is missing)",
  );
});

test("a sidecar alone is not a Job at work, whether it is native, declared or injected", () => {
  const works = (template: object, ...running: string[]) => {
    const containerStatuses = ["setup", "main", "proxy"].map((name) => ({
      name,
      state: running.includes(name) ? { running: {} } : { terminated: { exitCode: 0 } },
    }));
    return isDoingJob({ status: { containerStatuses } } as never, { spec: { template } } as never);
  };
  const [main, proxy] = [{ name: "main" }, { name: "proxy" }];
  const withInit = (restartPolicy?: string) => ({
    spec: { containers: [main], initContainers: [{ name: "setup", restartPolicy }] },
  });
  assert.deepEqual([works(withInit(), "setup"), works(withInit("Always"), "setup")], [true, false]);
  for (const containers of [[main], [main, proxy], [proxy, main]]) {
    const template = { spec: { containers } };
    assert.deepEqual([works(template, "main", "proxy"), works(template, "proxy")], [true, false]);
  }
  const metadata = { annotations: { "kubectl.kubernetes.io/default-container": "main" } };
  assert.equal(works({ metadata, spec: { containers: [proxy, main] } }, "main"), true);
});
