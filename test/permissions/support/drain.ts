import assert from "node:assert/strict";
import { drainConfirmedBy } from "../../../provider/resources/cluster-drain";
import * as k from "../../sandbox/kubernetes/controller-objects";
import { Controllers, installControllerKinds } from "../../sandbox/kubernetes/controllers";
import { Driver } from "../../support/driver";
import type { Scenario } from "./trial";

export const drain: Scenario = async (trial) => {
  const { kubernetes, aws } = trial.sandbox;
  await installControllerKinds(kubernetes.admin);
  const cluster = await trial.addCluster({ rewriteVersion: true });
  const controllers = new Controllers(kubernetes.admin);
  controllers.serve(cluster);
  const { name } = aws.network.addBalancer([aws.network.addSubnet(aws.network.addVpc())], { kind: "application" });
  const objects = [
    k.gateway("edge"),
    { ...k.ingress("shop"), status: { loadBalancer: { ingress: [{ hostname: `${name}.elb.test` }] } } },
    k.service("web"),
    k.binding("mine"),
    k.binding("autos", k.stackOf("shop", "ingress.eks.amazonaws.com"), "eks.amazonaws.com/v1"),
    k.nodePool("pool"),
    k.nodeClaim("karpenter-node", "pool"),
    k.runningPod("batch", "karpenter-node", { annotations: { "karpenter.sh/do-not-disrupt": "true" } }),
    k.nodeClass(),
    k.nodeClass("custom", k.AUTO_CLASS),
  ];
  for (const object of objects) await controllers.add(object);

  const driver = new Driver(drainConfirmedBy(() => true));
  await trial.create(driver, { clusterName: cluster.name, forceEviction: true });
  await trial.previewDestroy(driver);
  await trial.destroy(driver);
  assert.deepEqual(await controllers.remaining(), []);
};
