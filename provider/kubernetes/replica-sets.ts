import { isDeepStrictEqual } from "node:util";
import type { V1PodTemplateSpec } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import type { KubeClient } from "./client";
import type { KubeObject } from "./objects";

/** Whether the Deployment has moved on from this ReplicaSet. */
export async function isSuperseded(client: KubeClient, deployment: KubeObject, replicaSet: string): Promise<boolean> {
  const collection = `/apis/apps/v1/namespaces/${deployment.metadata.namespace}/replicasets`;
  const found = await client.find<KubeObject>(`${collection}/${encodeURIComponent(replicaSet)}`);
  return !found || !isDeepStrictEqual(templateOf(found), templateOf(deployment));
}

function templateOf(workload: KubeObject): V1PodTemplateSpec {
  const template = (workload as { spec?: { template?: V1PodTemplateSpec } }).spec?.template;
  const { "pod-template-hash": _, ...labels } = template?.metadata?.labels ?? {};
  return { ...template, metadata: { ...template?.metadata, labels } };
}
