import { CONTROLLER_TAG, EKS_CLUSTER_TAG, OWNERSHIP_TAG, type Tags } from "./tags";

/**
 * Why a drain has kept a resource, from the weakest cause to the strongest. A later drain can see for itself whether a
 * `label` is still there. It may have another `exclude`, and the controller may have removed a `tag` since.
 */
export const CAUSES = ["label", "exclude", "tag"] as const;

export type Cause = (typeof CAUSES)[number];

const PREFIX = "kept-by-drain ";
/** The tags by which a controller names the object that it made a resource for, with that object's kind. */
const OBJECT_TAGS = {
  "ingress.k8s.aws/stack": "Ingress",
  "service.k8s.aws/stack": "Service",
  "kubernetes.io/service-name": "Service",
  "gateway.k8s.aws.alb/stack": "Gateway",
  "gateway.k8s.aws.nlb/stack": "Gateway",
  "ingress.eks.amazonaws.com/stack": "Ingress",
  "service.eks.amazonaws.com/stack": "Service",
  "karpenter.sh/nodepool": "NodePool",
};

/** Whether the load balancer controller made the resource, and so removes the tags that it does not know. */
export function losesForeignTags(tags: Tags): boolean {
  return Object.hasOwn(tags, CONTROLLER_TAG);
}

/**
 * Whether EKS Auto Mode made the resource for an Ingress or a Service. AmazonEKSLoadBalancingPolicy allows it only these
 * keys and the cluster's, and no removal of tags, so any other tag makes its next reconcile fail.
 */
export function isAutoModeResource(tags: Tags): boolean {
  return Object.keys(tags).some((key) => /^(ingress|service)\.eks\.amazonaws\.com\/(stack|resource)$/.test(key));
}

/**
 * The key of the mark on a resource with these tags. The load balancer controller neither writes nor removes the
 * cluster's ownership tag, which its predecessor used. The cloud provider and Karpenter need that tag, but remove no other.
 */
export function markKey(tags: Tags): string {
  return losesForeignTags(tags) ? OWNERSHIP_TAG + tags[CONTROLLER_TAG] : "eks-converge/drain";
}

export function markValue(cause: Cause): string {
  return `${PREFIX}v1 ${cause}`;
}

/** Unset if no drain has marked the resource. A mark of another version counts as the strongest. */
export function markedCause(tags: Tags): Cause | undefined {
  const value = tags[markKey(tags)];
  return value?.startsWith(PREFIX) ? (CAUSES.find((cause) => value === markValue(cause)) ?? "tag") : undefined;
}

/** The object that a controller made the resource for, as `Kind namespace/name`. An Ingress group has only a name. */
export function madeFor(tags: Tags): string | undefined {
  const [key = "", kind] = Object.entries(OBJECT_TAGS).find(([each]) => Object.hasOwn(tags, each)) ?? [];
  return kind && `${kind} ${tags[key]}`;
}

export function isOfCluster(tags: Tags, cluster: string): boolean {
  if (isAutoModeResource(tags)) return tags[EKS_CLUSTER_TAG] === cluster;
  return losesForeignTags(tags) ? tags[CONTROLLER_TAG] === cluster : `${OWNERSHIP_TAG}${cluster}` in tags;
}
