import type {
  V1NodeSpec,
  V1PodDisruptionBudgetSpec,
  V1PodDisruptionBudgetStatus,
  V1PodSpec,
  V1PodStatus,
} from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { mapFewAtOnce } from "../../core/paging";
import { selects } from "../../kubernetes/objects";
import { DISRUPTION_BUDGET, type Kind, NODE, POD } from "./kinds";
import { type ClusterApi, type Drainable, isTerminating, type ListedObject, listAll, nameOf } from "./objects";

export type Pod = ListedObject<Kind, V1PodSpec, V1PodStatus>;
export type Budget = ListedObject<Kind, V1PodDisruptionBudgetSpec, V1PodDisruptionBudgetStatus>;

const DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt";
/** Karpenter taints a node before it evicts its pods. The second key is that of its releases before v1. */
const DRAIN_TAINTS = ["karpenter.sh/disrupted", "karpenter.sh/disruption"];
const OF_KARPENTER = { labelSelector: "karpenter.sh/nodepool" };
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
  const budgets: Budget[] = pods.length > 0 ? await listAll(api, [DISRUPTION_BUDGET]) : [];
  const listed = force && pods.length > 0 ? await listAll<Kind, V1NodeSpec>(api, [NODE], OF_KARPENTER) : [];
  const tainted = listed.filter(({ spec }) => spec?.taints?.some(({ key }) => DRAIN_TAINTS.includes(key)));
  const draining = new Set(tainted.map(({ metadata }) => metadata.name));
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

export function blockerOf(pod: Pod, budgets: readonly Budget[]): string | undefined {
  const { annotations = {}, labels = {}, namespace } = pod.metadata;
  if (isTerminating(pod)) return undefined;
  if ((annotations[DO_NOT_DISRUPT] ?? "false") !== "false") return `its annotation ${DO_NOT_DISRUPT}`;
  // The API server ignores disruption budgets for a pod that has not started.
  if (pod.status?.phase === "Pending") return undefined;
  const covering = budgets.filter(
    ({ metadata, spec }) => metadata.namespace === namespace && spec?.selector && selects(spec.selector, labels),
  );
  // The API server evicts no pod that has several budgets, whatever they allow.
  const blocks = covering.length > 1 || covering.some(({ status }) => !status?.disruptionsAllowed);
  return blocks ? covering.map(nameOf).join(" and ") : undefined;
}
