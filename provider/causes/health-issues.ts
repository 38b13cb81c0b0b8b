import type { AddonIssueCode, ClusterIssueCode, NodegroupIssueCode } from "@aws-sdk/client-eks";
import type { HealthIssue } from "../aws/eks";
import { flag } from "../core/wording";
import { type ClusterPlace, ownCommand, quotedAws, quotedEks } from "./commands";
import { LOOSEN_BUDGET, UNREADY_PODS } from "./eviction";

/** The type checks the codes against the SDK's. A map is used because EKS may send any string. */
function fixes<Code extends string>(byCode: Partial<Record<Code, string>>): ReadonlyMap<string | undefined, string> {
  return new Map(Object.entries(byCode) as [string, string][]);
}

const UNKNOWN_ISSUE = "Do what the message says. EKS can take hours to clear an issue that is fixed.";
const FREE_ADDRESSES = "Free some addresses in the subnets, or use larger subnets.";
const UNREACHABLE =
  "Fix any other layer that fails, and check the security groups and routes between EKS and the nodes.";

/** What to do about a health issue of the cluster itself. The issue's own message names the resource. */
export function clusterIssueFix({ code, resourceIds }: HealthIssue, cluster: ClusterPlace, version: string): string {
  const { name, identity } = cluster;
  // For an issue of the key, EKS gives the key's ARN as the resource.
  const key = resourceIds?.[0] ? flag("keyId", resourceIds[0]) : `--key-id ${chosen("KEY_ARN")}`;
  const enableKey = quotedAws(identity, "kms enable-key", key);
  const update = (field: string, variable: string): string =>
    `Set ${variable} to their ids, with commas between, and run ${quotedAws(identity, "eks update-cluster-config", flag("name", name), `--resources-vpc-config ${field}=${chosen(variable)}`)}.`;
  const next = version.replace(/\d+$/, (minor) => String(Number(minor) + 1));
  const byCode = fixes<ClusterIssueCode>({
    AccessDenied: "Give the cluster's IAM role AmazonEKSClusterPolicy, and let eks.amazonaws.com assume it.",
    IamRoleNotFound: "Create the cluster's IAM role again, with the same name, trust policy and permissions.",
    Ec2SubnetNotFound: `Give the cluster subnets that exist, in the same zones. ${update("subnetIds", "SUBNETS")}`,
    Ec2SecurityGroupNotFound: `Give the cluster security groups that exist. ${update("securityGroupIds", "SECURITY_GROUPS")}`,
    InsufficientFreeAddresses: FREE_ADDRESSES,
    KmsKeyDisabled: `Enable the key again, with ${enableKey}.`,
    KmsKeyMarkedForDeletion: `Before the key is deleted, run ${quotedAws(identity, "kms cancel-key-deletion", key)} and then ${enableKey}.`,
    KmsKeyNotFound: "A deleted key cannot be restored. Contact AWS Support, and prepare to replace the cluster.",
    KmsGrantRevoked: "Contact AWS Support, and prepare to replace the cluster.",
    VpcNotFound: "A cluster cannot move to another VPC. Create a new cluster.",
    StsRegionalEndpointDisabled: "Activate this region's STS endpoint in IAM's account settings.",
    UnsupportedVersion: `Upgrade the cluster, with \`${ownCommand(identity, "upgrade", name, flag("to", next))}\`.`,
  });
  return byCode.get(code) ?? UNKNOWN_ISSUE;
}

/** A value that the user must choose. The shell refuses the command while the variable is empty. */
function chosen(variable: string): string {
  return `"\${${variable}:?}"`;
}

export const NODES_DO_NOT_JOIN =
  "Nodes that do not join usually have a node role that is not mapped, in aws-auth or by an access entry, or that lacks its policies, or a subnet with no route to the endpoint and ECR.";

export const NODE_GROUP_FIXES = fixes<NodegroupIssueCode>({
  AccessDenied:
    "Map the node role again, in aws-auth or with an access entry, and check the eks:node-manager RBAC objects.",
  NodeCreationFailure: NODES_DO_NOT_JOIN,
  AsgInstanceLaunchFailures: "Read the Auto Scaling group's activity history, which says why EC2 refused the launch.",
  AutoScalingGroupNotFound: "Create a new node group, and delete this one.",
  ClusterUnreachable: UNREACHABLE,
  Ec2LaunchTemplateNotFound: "Create a new node group, and delete this one.",
  Ec2LaunchTemplateVersionMismatch: "Set the Auto Scaling group back to the launch template version that EKS created.",
  Ec2SubnetInvalidConfiguration:
    "Let a public subnet assign public addresses (MapPublicIpOnLaunch), or use private subnets.",
  IamInstanceProfileNotFound: "Create the instance profile again with the same settings, or replace the node group.",
  IamNodeRoleNotFound: "Create the node role again with the same settings, or replace the node group.",
  InstanceLimitExceeded: "Ask for a higher EC2 quota in Service Quotas.",
  InsufficientFreeAddresses: FREE_ADDRESSES,
  PodEvictionFailure: `${LOOSEN_BUDGET}, and update again.`,
});

export function nodeGroupIssueFix({ code }: HealthIssue): string {
  return NODE_GROUP_FIXES.get(code) ?? UNKNOWN_ISSUE;
}

const ADDON_FIXES = fixes<AddonIssueCode>({
  AccessDenied: "Restore the eks:addon-manager RBAC objects, through which EKS manages add-ons.",
  AddonPermissionFailure: "Give the add-on's IAM role the permissions that it needs, through Pod Identity or IRSA.",
  AddonSubscriptionNeeded: "Subscribe to the add-on in AWS Marketplace.",
  AdmissionRequestDenied: "Repair the webhook that the message names, or exempt the add-on from it.",
  ClusterUnreachable: UNREACHABLE,
  ConfigurationConflict: "Put the settings that conflict in the add-on's configuration values.",
  InsufficientNumberOfReplicas: UNREADY_PODS,
});

/** EKS refuses to update an add-on in these statuses. */
export const FAILED_ADDON_STATUSES: readonly (string | undefined)[] = ["CREATE_FAILED", "DELETE_FAILED"];

export interface AddonFacts {
  readonly name: string;
  readonly status?: string | undefined;
  readonly roleArn?: string | undefined;
}

export function addonIssueFix({ code }: HealthIssue, cluster: ClusterPlace, addon: AddonFacts): string {
  const fix = ADDON_FIXES.get(code) ?? UNKNOWN_ISSUE;
  if (FAILED_ADDON_STATUSES.includes(addon.status)) {
    // Without `--preserve`, deleting an add-on also deletes its software, which may be the cluster's network or DNS.
    const remove = quotedEks(cluster, "delete-addon", flag("addonName", addon.name), "--preserve");
    return `${fix} Then run ${remove}, which leaves its software running, and create it again.`;
  }
  if (code !== "ConfigurationConflict") return fix;
  const update = updateAddon(cluster, addon, "OVERWRITE", `--configuration-values ${chosen("VALUES")}`);
  return `${fix} Set VALUES to all of those values, and run ${update}.`;
}

/** Unless the role is sent again, the add-on falls back on the node's. */
export function updateAddon(
  cluster: ClusterPlace,
  { name, roleArn }: AddonFacts,
  conflicts: "OVERWRITE" | "PRESERVE",
  change: string,
): string {
  const role = roleArn ? [flag("serviceAccountRoleArn", roleArn)] : [];
  return quotedEks(
    cluster,
    "update-addon",
    flag("addonName", name),
    change,
    flag("resolveConflicts", conflicts),
    ...role,
  );
}

/** What to do about a cluster in a status from which it never becomes usable. */
export const UNUSABLE_STATUS: ReadonlyMap<string | undefined, string> = new Map([
  ["FAILED", "It cannot recover: delete it and create it again."],
  ["DELETING", "Create it again once it is gone."],
]);
