import { nodeGroupHandover } from "../../../../provider/resources/node-group-handover";
import { Driver } from "../../../support/driver";
import type { useCluster } from "./setup";

export const ONE_AT_A_TIME = { maxUnavailable: 1 };
export const listing = (...nodeGroups: string[]) => ({ clusterName: "main", nodeGroups });

/** What the tests that apply a handover without an engine do to the cluster. */
export function handoverSteps(world: ReturnType<typeof useCluster>) {
  const addGroup = (name: string, options: Parameters<typeof world.nodes.addGroup>[2] = {}) =>
    world.nodes.addGroup(world.cluster, name, options);
  const holdNewPods = () => world.nodes.kubelet.decide(({ fate }) => (fate === "ready" ? undefined : "hold"));
  const evictions = async () =>
    (await world.sandbox.kubernetes.requests()).filter(({ uri }) => uri.includes("/eviction"));
  const addBarePod = (name: string, nodeName: string) =>
    world.send("POST", "/api/v1/namespaces/default/pods", {
      metadata: { name },
      spec: { nodeName, containers: [{ name, image: "shell" }] },
    });

  /** A handover that has been applied to the group "old", on which an app with a budget runs. */
  async function running(replicas = 4, more: object = {}) {
    await addGroup("old");
    const app = await world.nodes.addApp("web", { replicas, budget: ONE_AT_A_TIME });
    const driver = new Driver(nodeGroupHandover);
    await driver.up({ ...listing("old"), ...more });
    return { app, driver };
  }
  return { addBarePod, addGroup, evictions, holdNewPods, running };
}
