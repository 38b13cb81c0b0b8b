import { after, before, describe } from "node:test";
import { startSandbox } from "../../sandbox";
import { startKubelet } from "../../sandbox/kubernetes/kubelet";
import { engineCases } from "./engine";
import { failureCases } from "./failures";
import { guardCases } from "./guards";
import { interruptionCases } from "./interruptions";
import { releaseCases } from "./releases";
import type { Cluster } from "./world";

// One control plane serves every case, each in its own namespace, because starting one takes seconds.
describe("StagedRollout", { concurrency: 16 }, () => {
  const cluster = {} as Cluster;
  before(async () => {
    cluster.sandbox = await startSandbox({ controllers: true });
    cluster.kubelet = await startKubelet(cluster.sandbox.kubernetes);
  });
  after(async () => {
    await cluster.kubelet.stop();
    await cluster.sandbox.stop();
  });

  for (const cases of [engineCases, releaseCases, failureCases, interruptionCases, guardCases]) cases(cluster);
});
