import assert from "node:assert/strict";
import { kubernetesPatch } from "../../../provider/resources/kubernetes-patch";
import { rolloutReady } from "../../../provider/resources/rollout-ready";
import { stagedRollout } from "../../../provider/resources/staged-rollout";
import { Driver } from "../../support/driver";
import { until } from "../../support/until";
import { deployment, job } from "../../support/workloads";
import { WEB } from "./rbac";
import type { Scenario, Trial } from "./trial";

const running = (image: string, spec = {}) => ({
  spec: { template: { spec: { containers: [{ name: "main", image }] } }, ...spec },
});
/** With `replicas`, which makes a patch look for autoscalers. */
const GOOD = running("app:2", { replicas: 1 });
/** An exceeded deadline is a failure that reads the pods too. */
const BROKEN = running("broken", { progressDeadlineSeconds: 1 });
const FAILURE = /progress deadline was exceeded/;

async function addWorkload(trial: Trial) {
  const namespace = trial.name;
  const collection = `/apis/apps/v1/namespaces/${namespace}/deployments`;
  const { name: clusterName } = await trial.addCluster();
  trial.kubelet.decide(({ image }) => (image === "broken" ? { waiting: "ImagePullBackOff" } : undefined));
  return {
    clusterName,
    target: { apiVersion: "apps/v1", kind: "Deployment", namespace, name: WEB.name },
    create: () => trial.send("POST", collection, deployment(WEB.name)),
    edit: (patch: object) => trial.send("PATCH", `${collection}/${WEB.name}`, patch),
  };
}

export const patch: Scenario = async (trial) => {
  const { clusterName, target, create, edit } = await addWorkload(trial);
  await create();
  const driver = new Driver(kubernetesPatch);
  const inputs = { clusterName, target, patch: GOOD };
  await Promise.all([trial.holdUntilWatched("app:2", "deployments"), trial.create(driver, inputs)]);
  await edit(running("app:3"));
  await trial.preview(driver, inputs, "changes");
  await assert.rejects(trial.up(driver, { ...inputs, patch: BROKEN }), FAILURE);
  await trial.destroy(driver);
};

export const rollout: Scenario = async (trial) => {
  const { clusterName, target, create, edit } = await addWorkload(trial);
  const driver = new Driver(rolloutReady);
  const inputs = { clusterName, target };
  await Promise.all([
    trial.holdUntilWatched("app:1", "deployments"),
    create().then(() => trial.create(driver, inputs)),
  ]);
  await edit(BROKEN);
  await trial.preview(driver, inputs, "changes");
  // The deadline may have passed before the wait begins, and is then only a stall.
  await assert.rejects(trial.up(driver, { ...inputs, stallTimeout: "5s" }), FAILURE);
  await edit(running("app:3", { paused: true }));
  await until("the preview is refused", async () => /paused/.test(await trial.refusals(driver, inputs)));
  await trial.destroy(driver);

  const jobs = `/apis/batch/v1/namespaces/${target.namespace}/jobs`;
  const ofJob = { clusterName, target: { ...target, apiVersion: "batch/v1", kind: "Job" } };
  await trial.send("POST", jobs, job(WEB.name));
  await trial.up(driver, ofJob);
  await trial.send("DELETE", `${jobs}/${WEB.name}?propagationPolicy=Background`);
  await trial.preview(driver, ofJob, "no changes");
};

export const staged: Scenario = async (trial) => {
  const { clusterName, target, create, edit } = await addWorkload(trial);
  await create();
  const driver = new Driver(stagedRollout);
  const inputs = {
    clusterName,
    namespace: target.namespace,
    revision: "A",
    before: [job("migrate", { spec: { ttlSecondsAfterFinished: 3600 } })],
    deployments: [{ name: target.name, patch: GOOD }],
  };
  await Promise.all([
    trial.holdUntilWatched("job:1", "jobs"),
    trial.holdUntilWatched("app:2", "deployments"),
    trial.create(driver, inputs),
  ]);
  await edit(running("app:3"));
  await trial.preview(driver, inputs, "changes");
  await assert.rejects(trial.up(driver, { ...inputs, deployments: [{ name: target.name, patch: BROKEN }] }), FAILURE);
  await trial.destroy(driver);
};
