import type { V1Pod, V1PodSpec, V1PodStatus } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { mapFewAtOnce } from "../../core/paging";
import { blockingBudgets } from "../../kubernetes/eviction/budgets";
import { BUDGETS, type BudgetSummary, NODES, summarizePod } from "../../kubernetes/eviction/summaries";
import { POD } from "./kinds";
import { type ClusterApi, type Drainable, isTerminating, type ListedObject, listAll } from "./objects";

export type Pod = ListedObject<V1PodSpec, V1PodStatus>;

const DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt";
export const BY_ANNOTATION = `its annotation ${DO_NOT_DISRUPT}`;
/** Karpenter taints a node before it evicts its pods. The second key is that of its releases before v1. */
const DRAIN_TAINTS = ["karpenter.sh/disrupted", "karpenter.sh/disruption"];
const KARPENTER_NODES = { ...NODES, query: { labelSelector: "karpenter.sh/nodepool" } };
const NODES_AT_ONCE = 10;

/** A pod that must leave its node before Karpenter terminates that node. */
export interface Eviction {
  readonly pod: Pod;
  /** What keeps Karpenter from evicting it. */
  readonly blockedBy: string | undefined;
  /** Karpenter has begun to drain the node. A pod that is deleted from any other node may be scheduled there again. */
  readonly draining: boolean;
}

export function nodesOf(objects: readonly Drainable[]): string[] {
  return objects.flatMap(({ type, status }) => (type.kind === "NodeClaim" && status?.nodeName) || []);
}

/** Nodes are read only with `force`, so without it none counts as draining. */
export async function readEvictions(api: ClusterApi, nodes: string[], force: boolean): Promise<Eviction[]> {
  const podsOn = (node: string): Promise<Pod[]> => listAll(api, [POD], { fieldSelector: `spec.nodeName=${node}` });
  const pods = (await mapFewAtOnce(nodes, NODES_AT_ONCE, podsOn)).flat();
  if (pods.length === 0) return [];
  const budgets = (await api.call((client) => client.listSummaries(BUDGETS))).items;
  const listed = force ? (await api.call((client) => client.listSummaries(KARPENTER_NODES))).items : [];
  const tainted = listed.filter(({ taints }) => taints.some(({ key }) => DRAIN_TAINTS.includes(key)));
  const draining = new Set(tainted.map(({ name }) => name));
  return pods
    .filter(needsEviction)
    .map((pod) => ({ pod, blockedBy: blockerOf(pod, budgets), draining: draining.has(pod.spec?.nodeName ?? "") }));
}

/** Karpenter does not wait for a pod that has ended, a static pod, or one that tolerates its taint. */
function needsEviction({ metadata, spec, status }: Pod): boolean {
  if (status?.phase === "Succeeded" || status?.phase === "Failed") return false;
  if (metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined) return false;
  return !spec?.tolerations?.some(
    ({ key, operator, effect }) =>
      (key ? DRAIN_TAINTS.includes(key) : operator === "Exists") && (!effect || effect === "NoSchedule"),
  );
}

function blockerOf(pod: Pod, budgets: readonly BudgetSummary[]): string | undefined {
  if (isTerminating(pod)) return undefined;
  if ((pod.metadata.annotations?.[DO_NOT_DISRUPT] ?? "false") !== "false") return BY_ANNOTATION;
  const blocking = blockingBudgets(summarizePod(pod as unknown as V1Pod), budgets);
  return blocking.map(({ namespace, name }) => `PodDisruptionBudget ${namespace}/${name}`).join(" and ") || undefined;
}
