import type { Refusal } from "../../core/plan";
import type { KubeClient } from "../client";
import type { Location } from "../discovery";
import type { KubeObject } from "../objects";
import type { PatchedField } from "./fields";
import { isSamePath } from "./path";

interface Autoscaler extends KubeObject {
  readonly spec: { readonly scaleTargetRef: { readonly kind: string; readonly name: string } };
}

export async function autoscalerRefusals(
  client: KubeClient,
  { target, namespace }: Location,
  fields: readonly PatchedField[],
): Promise<Refusal[]> {
  if (!namespace || !fields.some(({ path }) => isSamePath(path, ["spec", "replicas"]))) return [];
  const all = await client.list<Autoscaler>(`/apis/autoscaling/v2/namespaces/${namespace}/horizontalpodautoscalers`);
  return all
    .filter(({ spec: { scaleTargetRef: ref } }) => ref.kind === target.kind && ref.name === target.name)
    .map(({ metadata }) => ({
      message:
        `the HorizontalPodAutoscaler "${metadata.name}" sets spec.replicas, and would undo the patch. ` +
        "Leave replicas out, and patch the autoscaler's minReplicas instead.",
    }));
}
