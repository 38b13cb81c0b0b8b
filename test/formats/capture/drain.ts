import { drainConfirmedBy } from "../../../provider/resources/cluster-drain";
import { startSandbox } from "../../sandbox";
import * as k from "../../sandbox/kubernetes/controller-objects";
import { Controllers, installControllerKinds, pathOf } from "../../sandbox/kubernetes/controllers";
import { Driver } from "../../support/driver";
import { runningCluster } from "../../teardown/support/running-cluster";
import type { Save } from "../support/fixtures";

/** The marks of a drain that keeps one thing for each cause. */
export async function captureDrain(save: Save): Promise<void> {
  const sandbox = await startSandbox();
  sandbox.applyEnv();
  const { admin } = sandbox.kubernetes;
  await installControllerKinds(admin);
  const running = runningCluster(sandbox, await sandbox.addCluster("main"));
  await running.addObjects(new Controllers(admin));
  await admin.request("PATCH", pathOf(k.nodePool("default")), {
    metadata: { labels: { "eks-converge-keep": "true" } },
  });
  running.shop.balancer.tags["eks-converge-keep"] = "true";

  const driver = new Driver(drainConfirmedBy(() => false));
  await driver.up({ clusterName: "main", exclude: [{ apiVersion: "v1", kind: "Service", name: "web" }] });
  const { memory } = driver.state!;
  await driver.destroy();
  const tags = {
    label: running.nodes[0]!.tags,
    exclude: running.classic.balancer.tags,
    tag: running.shop.balancer.tags,
  };
  save("drain-marks.json", { memory, tags });
  await sandbox.stop();
}
