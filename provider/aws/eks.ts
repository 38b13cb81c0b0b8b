import type { Addon, EKS, Nodegroup, Update } from "@aws-sdk/client-eks";
import { Obstacle } from "../core/errors";
import { allPages } from "../core/paging";
import { digest } from "../core/values";
import type { Aws } from "./connection";
import { unlessRefused } from "./errors";
import type { AwsService } from "./service";

export const eks: AwsService<EKS> = {
  prefix: "eks",
  create: (config) => new (require("@aws-sdk/client-eks") as typeof import("@aws-sdk/client-eks")).EKS(config),
};

export const NOT_FOUND = "ResourceNotFoundException";

export interface Cluster {
  readonly name: string;
  readonly arn: string;
  /** An id that differs each time a cluster of this name is created. */
  readonly incarnation: string;
  readonly status: string;
  readonly version: string;
  /** This and `certificateAuthority` are empty until the cluster has first been ACTIVE. */
  readonly endpoint: string;
  /** The CA certificate, as PEM in base64. */
  readonly certificateAuthority: string;
  readonly authenticationMode: string;
  /** The role of Auto Mode's built-in node pools. */
  readonly autoModeNodeRole?: string | undefined;
  readonly deletionProtection?: boolean | undefined;
  readonly vpcId?: string | undefined;
  readonly publicAccess: boolean;
  readonly publicAccessCidrs: readonly string[];
  readonly healthIssues: readonly HealthIssue[];
}

/** Clusters, node groups and add-ons all report their health in this shape. */
export interface HealthIssue {
  readonly code?: string | undefined;
  readonly message?: string | undefined;
  readonly resourceIds?: readonly string[] | undefined;
}

export function issueInWords({ code = "Unknown", message, resourceIds = [] }: HealthIssue): string {
  return `${code}${message ? `: ${message}` : ""}${resourceIds.length > 0 ? ` (${resourceIds.join(", ")})` : ""}`;
}

/** Returns `undefined` only when EKS itself says that there is no such cluster. */
export async function describeCluster(aws: Aws, name: string, maxAgeMs?: number): Promise<Cluster | undefined> {
  const reply = await aws.sharedRead(
    eks,
    "DescribeCluster",
    [name],
    async (api, options) => {
      const { cluster } = await api.describeCluster({ name }, options).catch((error: Error) => {
        // "Not found" is returned and not thrown, so that it is shared like any other reply.
        if (error.name === NOT_FOUND) return { cluster: null };
        throw error;
      });
      if (cluster !== null && !cluster?.status) throw new Obstacle("eks:DescribeCluster: the reply holds no cluster");
      return cluster;
    },
    maxAgeMs,
  );
  if (!reply) {
    // Without a state nothing records where the resource was created, so a wrong region looks like a deleted cluster.
    if (aws.run.goal === "absent" && !aws.run.pinned) {
      aws.run.warn(
        `EKS has no cluster "${name}" in account ${aws.account} and region ${aws.region}, so it counts as deleted. ` +
          "If it is somewhere else, nothing there has been destroyed: set the region or the credentials, and run again.",
      );
    }
    return undefined;
  }
  return {
    name,
    arn: reply.arn ?? "",
    incarnation: digest(`${reply.arn} ${reply.createdAt?.getTime()}`),
    status: reply.status ?? "",
    version: reply.version ?? "",
    endpoint: reply.endpoint ?? "",
    certificateAuthority: reply.certificateAuthority?.data ?? "",
    authenticationMode: reply.accessConfig?.authenticationMode ?? "CONFIG_MAP",
    autoModeNodeRole: reply.computeConfig?.enabled ? reply.computeConfig.nodeRoleArn : undefined,
    deletionProtection: reply.deletionProtection,
    vpcId: reply.resourcesVpcConfig?.vpcId,
    publicAccess: reply.resourcesVpcConfig?.endpointPublicAccess ?? true,
    publicAccessCidrs: reply.resourcesVpcConfig?.publicAccessCidrs ?? [],
    healthIssues: reply.health?.issues ?? [],
  };
}

/** A cluster's control plane, or one of its node groups or add-ons. Each has updates of its own. */
export interface UpdateScope {
  readonly name: string;
  readonly nodegroupName?: string;
  readonly addonName?: string;
}

/** The ids of both finished and running updates, in no particular order. */
export async function listUpdateIds(aws: Aws, scope: UpdateScope): Promise<string[]> {
  const ids = allPages(
    (nextToken) =>
      aws.sharedRead(eks, "ListUpdates", [scope, nextToken], (api, options) =>
        api.listUpdates({ ...scope, nextToken }, options),
      ),
    (page) => [page.updateIds, page.nextToken],
  );
  return (await unlessRefused(NOT_FOUND, ids)) ?? [];
}

export async function describeUpdate(aws: Aws, scope: UpdateScope, updateId: string): Promise<Update | undefined> {
  const request = aws.sharedRead(eks, "DescribeUpdate", [scope, updateId], (api, options) =>
    api.describeUpdate({ ...scope, updateId }, options),
  );
  return (await unlessRefused(NOT_FOUND, request))?.update;
}

export async function describeNodeGroup(
  aws: Aws,
  clusterName: string,
  nodegroupName: string,
): Promise<Nodegroup | undefined> {
  const request = aws.read(eks, "DescribeNodegroup", (api, options) =>
    api.describeNodegroup({ clusterName, nodegroupName }, options),
  );
  return (await unlessRefused(NOT_FOUND, request))?.nodegroup;
}

export function listNodeGroups(aws: Aws, clusterName: string): Promise<string[]> {
  return allPages(
    (nextToken) =>
      aws.read(eks, "ListNodegroups", (api, options) => api.listNodegroups({ clusterName, nextToken }, options)),
    (page) => [page.nodegroups, page.nextToken],
  );
}

export async function describeNodeGroups(aws: Aws, clusterName: string): Promise<Nodegroup[]> {
  const groups: Nodegroup[] = [];
  for (const name of await listNodeGroups(aws, clusterName)) {
    const group = await describeNodeGroup(aws, clusterName, name);
    if (group) groups.push(group);
  }
  return groups;
}

export function listAddons(aws: Aws, clusterName: string): Promise<string[]> {
  return allPages(
    (nextToken) => aws.read(eks, "ListAddons", (api, options) => api.listAddons({ clusterName, nextToken }, options)),
    (page) => [page.addons, page.nextToken],
  );
}

export async function describeAddon(aws: Aws, clusterName: string, addonName: string): Promise<Addon | undefined> {
  const request = aws.read(eks, "DescribeAddon", (api, options) =>
    api.describeAddon({ clusterName, addonName }, options),
  );
  return (await unlessRefused(NOT_FOUND, request))?.addon;
}

/** The IAM roles that node groups and Fargate profiles run as, each with what uses it. */
export async function rolesInUse(aws: Aws, clusterName: string): Promise<{ roleArn: string; usedBy: string }[]> {
  const roles = (await describeNodeGroups(aws, clusterName)).map((group) => ({
    roleArn: group.nodeRole ?? "",
    usedBy: `node group "${group.nodegroupName}"`,
  }));
  const profiles = await allPages(
    (nextToken) =>
      aws.read(eks, "ListFargateProfiles", (api, options) =>
        api.listFargateProfiles({ clusterName, nextToken }, options),
      ),
    (page) => [page.fargateProfileNames, page.nextToken],
  );
  for (const fargateProfileName of profiles) {
    const request = aws.read(eks, "DescribeFargateProfile", (api, options) =>
      api.describeFargateProfile({ clusterName, fargateProfileName }, options),
    );
    const roleArn = (await unlessRefused(NOT_FOUND, request))?.fargateProfile?.podExecutionRoleArn;
    if (roleArn) roles.push({ roleArn, usedBy: `Fargate profile "${fargateProfileName}"` });
  }
  return roles;
}

/** The principals that have an access entry. */
export function listAccessEntries(aws: Aws, clusterName: string, maxAgeMs?: number): Promise<string[]> {
  return allPages(
    (nextToken) =>
      aws.sharedRead(
        eks,
        "ListAccessEntries",
        [clusterName, nextToken],
        (api, options) => api.listAccessEntries({ clusterName, nextToken }, options),
        maxAgeMs,
      ),
    (page) => [page.accessEntries, page.nextToken],
  );
}
