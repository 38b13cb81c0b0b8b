export interface Kind {
  readonly kind: string;
  /** Empty for the core group. */
  readonly group: string;
  readonly plural: string;
  readonly namespaced: boolean;
}

export interface DrainedKind extends Kind {
  /** A wave is deleted only once the one before it is gone. */
  readonly wave: "Gateways" | "Ingresses and Services" | "target group bindings" | "nodes" | "node classes";
}

export const AUTO_MODE_GROUP = "eks.amazonaws.com";
const CONTROLLER_GROUP = "elbv2.k8s.aws";
const GATEWAY_GROUP = "gateway.networking.k8s.io";

const clusterScoped = (kind: string, group: string, plural: string): Kind => {
  return { kind, group, plural, namespaced: false };
};
const namespaced = (kind: string, group: string, plural: string): Kind => ({ kind, group, plural, namespaced: true });

/** In the order of deletion. The controllers may run on Karpenter's nodes, so those come after every load balancer. */
export const DRAINED_KINDS: readonly DrainedKind[] = [
  { ...namespaced("Gateway", GATEWAY_GROUP, "gateways"), wave: "Gateways" },
  { ...namespaced("Ingress", "networking.k8s.io", "ingresses"), wave: "Ingresses and Services" },
  { ...namespaced("Service", "", "services"), wave: "Ingresses and Services" },
  { ...namespaced("TargetGroupBinding", CONTROLLER_GROUP, "targetgroupbindings"), wave: "target group bindings" },
  { ...namespaced("TargetGroupBinding", AUTO_MODE_GROUP, "targetgroupbindings"), wave: "target group bindings" },
  { ...clusterScoped("NodePool", "karpenter.sh", "nodepools"), wave: "nodes" },
  { ...clusterScoped("NodeClaim", "karpenter.sh", "nodeclaims"), wave: "nodes" },
  { ...clusterScoped("EC2NodeClass", "karpenter.k8s.aws", "ec2nodeclasses"), wave: "node classes" },
  { ...clusterScoped("NodeClass", AUTO_MODE_GROUP, "nodeclasses"), wave: "node classes" },
];

/** These are read but never deleted. They can turn on deletion protection for the load balancers of a whole class. */
export const SETTINGS_KINDS: readonly Kind[] = [
  clusterScoped("IngressClass", "networking.k8s.io", "ingressclasses"),
  clusterScoped("IngressClassParams", CONTROLLER_GROUP, "ingressclassparams"),
  clusterScoped("IngressClassParams", AUTO_MODE_GROUP, "ingressclassparams"),
  clusterScoped("GatewayClass", GATEWAY_GROUP, "gatewayclasses"),
  namespaced("LoadBalancerConfiguration", "gateway.k8s.aws", "loadbalancerconfigurations"),
];

export function settingsFor(kinds: readonly Kind[]): readonly Kind[] {
  return kinds.some(({ kind }) => kind === "Ingress" || kind === "Gateway") ? SETTINGS_KINDS : [];
}

export const POD = namespaced("Pod", "", "pods");
export const NODE = clusterScoped("Node", "", "nodes");
export const DISRUPTION_BUDGET = namespaced("PodDisruptionBudget", "policy", "poddisruptionbudgets");
