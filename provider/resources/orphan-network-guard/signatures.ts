import { isAutoModeResource } from "../../aws/drain-mark";
import type { NetworkInterface, SecurityGroup, SecurityGroupRule } from "../../aws/ec2-network";
import { CONTROLLER_TAG, EKS_CLUSTER_TAG, OWNERSHIP_TAG, type Tags } from "../../aws/tags";
import type { Item } from "./inventory";

export const EKS_TAG = "aws:eks:cluster-name";
const SERVICE_TAG = "kubernetes.io/service-name";
const CNI_CLUSTER_TAG = "cluster.k8s.amazonaws.com/name";
const KARPENTER_TAGS = [EKS_CLUSTER_TAG, "karpenter.sh/managed-by"];
/** The ALB Ingress Controller wrote it, before it became the load balancer controller. */
const OLD_CONTROLLER_TAG = "ingress.k8s.aws/cluster";
/** The tags whose value is a cluster's name. */
const NAME_TAGS = [
  EKS_TAG,
  CONTROLLER_TAG,
  OLD_CONTROLLER_TAG,
  CNI_CLUSTER_TAG,
  ...KARPENTER_TAGS,
  "eks:cluster-name",
  "KubernetesCluster",
];
const STACK_TAGS = ["ingress.k8s.aws", "service.k8s.aws", "gateway.k8s.aws.alb", "gateway.k8s.aws.nlb"].map(
  (prefix) => `${prefix}/stack`,
);
const AUTO_MODE_STACK_TAGS = ["ingress.eks.amazonaws.com/stack", "service.eks.amazonaws.com/stack"];

type GroupById = (id: string) => SecurityGroup | undefined;

/** What a CNI has written on an interface that it made. */
export interface CniMarks {
  readonly maker: "the VPC CNI" | "Cilium" | "EKS Auto Mode";
  /** The instance that it was made for. */
  readonly instanceId: string | undefined;
  readonly cluster: string | undefined;
}

/** The Service, Ingress or Gateway that the item was made for, as `namespace/name`, or its Ingress group. */
export function objectOf(tags: Tags): string | undefined {
  return [SERVICE_TAG, ...STACK_TAGS, ...AUTO_MODE_STACK_TAGS].map((key) => tags[key]).find(Boolean);
}

/** Every cluster that the tags mention. */
export function clustersOf(tags: Tags): string[] {
  return Object.entries(tags).flatMap(([key, value]) => {
    if (key.startsWith(OWNERSHIP_TAG)) return [key.slice(OWNERSHIP_TAG.length)];
    return NAME_TAGS.includes(key) ? [value] : [];
  });
}

/**
 * Whether the item has its signature: every tag, name and description that its controller gives this cluster's
 * resources. The ownership tag counts here with any value, so that a `shared` item is reported as kept. Rules have no
 * signature, and are judged by what they refer to.
 */
export function hasSignature(
  item: Exclude<Item, SecurityGroupRule>,
  cluster: string,
  groupById: GroupById = () => undefined,
): boolean {
  const { tags } = item;
  const has = (key: string): boolean => Object.hasOwn(tags, key);
  const tagged = has(OWNERSHIP_TAG + cluster);
  const byController =
    (tags[CONTROLLER_TAG] === cluster && STACK_TAGS.some(has)) ||
    (tags[EKS_CLUSTER_TAG] === cluster && isAutoModeResource(tags));
  const byKarpenter = tagged && KARPENTER_TAGS.some((key) => tags[key] === cluster);
  switch (item.type) {
    case "instance":
      return byKarpenter && has("karpenter.sh/nodepool");
    case "launch-template":
      return byKarpenter && has("karpenter.k8s.aws/ec2nodeclass");
    case "load-balancer":
    case "target-group":
      return byController || (tagged && has(SERVICE_TAG));
    case "security-group":
      return (
        byController ||
        (tags[CONTROLLER_TAG] === cluster && tags["elbv2.k8s.aws/resource"] === "backend-sg") ||
        (tagged &&
          item.name.startsWith("k8s-elb-") &&
          item.description.startsWith("Security group for Kubernetes ELB")) ||
        isClusterGroup(item, cluster)
      );
    case "network-interface": {
      const cni = cniMarksOf(item);
      if (!cni) {
        const forPods = ["aws-k8s-trunk-eni", "aws-k8s-branch-eni"].includes(item.description);
        return forPods && tagged && tags["eks:eni:owner"] === "eks-vpc-resource-controller";
      }
      return isKnownByGroups(item) ? clustersOfGroups(item, groupById).includes(cluster) : cni.cluster === cluster;
    }
  }
}

/**
 * Why an item that lacks a signature still seems to have been made by this cluster's controllers. Such an item is named
 * and never deleted. A cluster's tag alone is no such sign, because people put those on their own resources.
 */
export function whyUnconfirmed(item: Item, cluster: string, groupById: GroupById): string | undefined {
  const { tags, name } = item;
  const tagged = clustersOf(tags).includes(cluster);
  if (item.type === "instance") {
    if (tagged && item.operator) return `it is managed by ${item.operator}`;
    return tagged && isOldKarpenterNode(tags)
      ? "it has the tags of Karpenter before v0.32, which are not swept"
      : undefined;
  }
  if (item.type === "network-interface") {
    const cni = cniMarksOf(item);
    // Cilium's name for a cluster need not be EKS's. The other makers' tags settle whose the interface is.
    if (!cni || (cni.cluster !== undefined && cni.maker !== "Cilium")) return undefined;
    if (!clustersOfGroups(item, groupById).includes(cluster)) return undefined;
    return `${cni.maker} made it and it has the cluster's security group, but no tag of its own names the cluster`;
  }
  if (tags[OLD_CONTROLLER_TAG] === cluster) return "it has the tags of the ALB Ingress Controller, which are not swept";
  if (item.type !== "security-group" || !tagged || !/^k8s-(traffic-|.+-[\da-f]{10}$)/.test(name)) return undefined;
  return "it is named like a controller's group, but lacks the tags that would confirm that";
}

export function isOldKarpenterNode(tags: Tags): boolean {
  return Object.hasOwn(tags, "karpenter.sh/provisioner-name");
}

export function clustersOfGroups({ groupIds }: NetworkInterface, groupById: GroupById): string[] {
  return groupIds.flatMap((id) => clustersOf(groupById(id)?.tags ?? {}));
}

/** Whether it is the group that EKS itself made for the cluster. */
export function isClusterGroup({ tags, name }: SecurityGroup, cluster: string): boolean {
  return tags[EKS_TAG] === cluster && name.startsWith(`eks-cluster-sg-${cluster}-`);
}

/** Unset if no CNI made the interface. */
export function cniMarksOf({ tags, description }: NetworkInterface): CniMarks | undefined {
  const instanceId = tags["node.k8s.amazonaws.com/instance_id"];
  if (instanceId && description === `aws-K8S-${instanceId}`) {
    return { maker: "the VPC CNI", instanceId, cluster: tags[CNI_CLUSTER_TAG] };
  }
  const ofCilium = /^Cilium-CNI \((i-[\da-f]+)\)$/.exec(description)?.[1];
  if (ofCilium) {
    // Cilium writes "default" if it was given no name and could not detect the cluster's.
    const named = tags["io.cilium/cluster-name"];
    return { maker: "Cilium", instanceId: ofCilium, cluster: named === "default" ? undefined : named };
  }
  const node = tags["eks:kubernetes-cni-node-name"];
  if (node === undefined) return undefined;
  return { maker: "EKS Auto Mode", instanceId: /^i-[\da-f]+$/.exec(node)?.[0], cluster: tags[EKS_CLUSTER_TAG] };
}

/** A VPC CNI that was not told the cluster's name does not tag it, so only the interface's groups tell the cluster. */
export function isKnownByGroups(eni: NetworkInterface): boolean {
  const cni = cniMarksOf(eni);
  return cni?.maker === "the VPC CNI" && cni.cluster === undefined;
}

/** The trunk interface that carries this branch interface. */
export function trunkOf({ tags }: NetworkInterface): string | undefined {
  return tags["vpcresources.k8s.aws/trunk-eni-id"];
}

/**
 * The name of the network balancer that the cloud provider added this rule for. The `mtu` rule is shared by all of
 * them, so it does not match.
 */
export function balancerOfRule({ description }: Pick<SecurityGroupRule, "description">): string | undefined {
  return /^kubernetes\.io\/rule\/nlb\/(?:client|health)=(.+)$/.exec(description)?.[1];
}
