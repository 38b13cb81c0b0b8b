import type { NetworkInterface, SecurityGroup, SecurityGroupRule } from "../../aws/ec2-network";
import type { Tags } from "../../aws/tags";
import type { Item } from "./inventory";

export const OWNERSHIP_TAG = "kubernetes.io/cluster/";
export const EKS_TAG = "aws:eks:cluster-name";
const CONTROLLER_TAG = "elbv2.k8s.aws/cluster";
const SERVICE_TAG = "kubernetes.io/service-name";
const CNI_CLUSTER_TAG = "cluster.k8s.amazonaws.com/name";
/** Karpenter writes the first from v1 on, and the second before that. */
const KARPENTER_TAGS = ["eks:eks-cluster-name", "karpenter.sh/managed-by"];
/** The tags whose value is a cluster's name. */
const NAME_TAGS = [
  EKS_TAG,
  CONTROLLER_TAG,
  CNI_CLUSTER_TAG,
  ...KARPENTER_TAGS,
  "eks:cluster-name",
  "KubernetesCluster",
];
const STACK_TAGS = ["ingress.k8s.aws", "service.k8s.aws", "gateway.k8s.aws.alb", "gateway.k8s.aws.nlb"].map(
  (prefix) => `${prefix}/stack`,
);

/** The Service, Ingress or Gateway that the item was made for, as `namespace/name`, or its Ingress group. */
export function objectOf(tags: Tags): string | undefined {
  return [SERVICE_TAG, ...STACK_TAGS].map((key) => tags[key]).find(Boolean);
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
  groupById: (id: string) => SecurityGroup | undefined = () => undefined,
): boolean {
  const { tags } = item;
  const has = (key: string): boolean => Object.hasOwn(tags, key);
  const tagged = has(OWNERSHIP_TAG + cluster);
  const byController = tags[CONTROLLER_TAG] === cluster && STACK_TAGS.some(has);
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
    case "network-interface":
      if (cniInstanceOf(item) === undefined) {
        const forPods = ["aws-k8s-trunk-eni", "aws-k8s-branch-eni"].includes(item.description);
        return forPods && tagged && tags["eks:eni:owner"] === "eks-vpc-resource-controller";
      }
      // A CNI that was not told the cluster's name does not tag it, so only the interface's groups tell the cluster.
      if (has(CNI_CLUSTER_TAG)) return tags[CNI_CLUSTER_TAG] === cluster;
      return item.groupIds.some((id) => clustersOf(groupById(id)?.tags ?? {}).includes(cluster));
  }
}

/** Whether it is the group that EKS itself made for the cluster. */
export function isClusterGroup({ tags, name }: SecurityGroup, cluster: string): boolean {
  return tags[EKS_TAG] === cluster && name.startsWith(`eks-cluster-sg-${cluster}-`);
}

/** The instance that the VPC CNI made this interface for. */
export function cniInstanceOf({ tags, description }: NetworkInterface): string | undefined {
  const id = tags["node.k8s.amazonaws.com/instance_id"];
  return id && description === `aws-K8S-${id}` ? id : undefined;
}

/** Whether only its groups tell which cluster the interface is for. */
export function isKnownByGroups(eni: NetworkInterface): boolean {
  return cniInstanceOf(eni) !== undefined && !Object.hasOwn(eni.tags, CNI_CLUSTER_TAG);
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
