import assert from "node:assert/strict";
import { test } from "node:test";
import { isRunning } from "../../provider/kubernetes/pods";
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

test("a sidecar alone is not a Job at work", () => {
  const running = { name: "first", state: { running: {} } };
  const pod = (restartPolicy?: string): any => ({
    spec: { initContainers: [{ name: "first", restartPolicy }] },
    status: { initContainerStatuses: [running] },
  });
  assert.deepEqual([isRunning(pod()), isRunning(pod("Always"))], [true, false]);
});
