import type { Addon, EKS, Cluster as EksCluster, Nodegroup, Update } from "@aws-sdk/client-eks";
import { SECOND } from "../core/duration";
import { Obstacle } from "../core/errors";
import { allPages } from "../core/paging";
import { digest } from "../core/values";
import type { Aws } from "./connection";
import { isNotFound, unlessRefused } from "./errors";
import type { AwsRequest, AwsService } from "./service";

export const eks: AwsService<EKS> = {
  prefix: "eks",
  create: (config) => new (require("@aws-sdk/client-eks") as Sdk).EKS(config),
};

export const NOT_FOUND = "ResourceNotFoundException";
const WATCH_INTERVAL = 9 * SECOND;

type Sdk = typeof import("@aws-sdk/client-eks");
type Action = { [Name in keyof Sdk]: Name extends `${infer Call}Command` ? Call : never }[keyof Sdk] &
  Capitalize<keyof EKS>;
type Command<A extends Action> = InstanceType<Sdk[`${A}Command`]>;
type Input<A extends Action> = Command<A>["input"];
type Reply<A extends Action> = Awaited<ReturnType<ReturnType<Command<A>["resolveMiddleware"]>>>["output"];

/** A call that may be repeated. With `maxAgeMs` the process shares it, and a reply of that age will do. */
export function callEks<A extends Action>(aws: Aws, action: A, input: Input<A>, maxAgeMs?: number): Promise<Reply<A>> {
  const request = requestOf(action, input);
  return maxAgeMs === undefined
    ? aws.read(eks, action, request)
    : aws.sharedRead(eks, action, [input], request, maxAgeMs);
}

export function writeEks<A extends Action>(aws: Aws, action: A, input: Input<A>): Promise<Reply<A>> {
  return aws.write(eks, action, requestOf(action, input));
}

function requestOf<A extends Action>(action: A, input: Input<A>): AwsRequest<EKS, Reply<A>> {
  const method = action.replace(/^./, (first) => first.toLowerCase()) as "describeCluster";
  return (api, options) => api[method](input as never, options);
}

export function listEks<A extends Action, Item>(
  aws: Aws,
  action: A,
  input: Input<A>,
  itemsOf: (page: Reply<A>) => readonly Item[] | undefined,
  maxAgeMs?: number,
): Promise<Item[]> {
  return allPages(
    (nextToken) => callEks(aws, action, { ...input, nextToken }, maxAgeMs),
    (page) => [itemsOf(page), (page as { readonly nextToken?: string }).nextToken],
  );
}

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
    incarnation: incarnationOf(reply),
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

function incarnationOf({ arn, createdAt }: Pick<EksCluster, "arn" | "createdAt">): string {
  return digest(`${arn} ${createdAt?.getTime()}`);
}

/**
 * Reports the cluster's incarnation at intervals, or `undefined` once it is gone, until the returned function is called.
 * It is no part of any wait, so its calls are not progress and their errors are ignored.
 */
export function watchCluster(aws: Aws, name: string, report: (incarnation: string | undefined) => void): () => void {
  const look = (): void => {
    stop = aws.run.runtime.clock.after(WATCH_INTERVAL, look);
    aws
      .attempt(eks, "DescribeCluster", (api, options) => api.describeCluster({ name }, options), aws.run.signal)
      .then(({ cluster }) => cluster && report(incarnationOf(cluster)))
      .catch((error: unknown) => isNotFound(error) && report(undefined));
  };
  let stop = aws.run.runtime.clock.after(WATCH_INTERVAL, look);
  return () => stop();
}

/** A cluster's control plane, or one of its node groups or add-ons. Each has updates of its own. */
export interface UpdateScope {
  readonly name: string;
  readonly nodegroupName?: string;
  readonly addonName?: string;
}

/** The ids of both finished and running updates, in no particular order. */
export async function listUpdateIds(aws: Aws, scope: UpdateScope): Promise<string[]> {
  const ids = listEks(aws, "ListUpdates", scope, (page) => page.updateIds, aws.maxAgeMs);
  return (await unlessRefused(NOT_FOUND, ids)) ?? [];
}

export async function describeUpdate(aws: Aws, scope: UpdateScope, updateId: string): Promise<Update | undefined> {
  return (await unlessRefused(NOT_FOUND, callEks(aws, "DescribeUpdate", { ...scope, updateId }, aws.maxAgeMs)))?.update;
}

export async function describeNodeGroup(aws: Aws, clusterName: string, name: string): Promise<Nodegroup | undefined> {
  const request = callEks(aws, "DescribeNodegroup", { clusterName, nodegroupName: name });
  return (await unlessRefused(NOT_FOUND, request))?.nodegroup;
}

export function listNodeGroups(aws: Aws, clusterName: string): Promise<string[]> {
  return listEks(aws, "ListNodegroups", { clusterName }, (page) => page.nodegroups);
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
  return listEks(aws, "ListAddons", { clusterName }, (page) => page.addons);
}

export async function describeAddon(aws: Aws, clusterName: string, addonName: string): Promise<Addon | undefined> {
  return (await unlessRefused(NOT_FOUND, callEks(aws, "DescribeAddon", { clusterName, addonName })))?.addon;
}

/** The IAM roles that node groups and Fargate profiles run as, each with what uses it. */
export async function rolesInUse(aws: Aws, clusterName: string): Promise<{ roleArn: string; usedBy: string }[]> {
  const roles = (await describeNodeGroups(aws, clusterName)).map((group) => ({
    roleArn: group.nodeRole ?? "",
    usedBy: `node group "${group.nodegroupName}"`,
  }));
  const profiles = await listEks(aws, "ListFargateProfiles", { clusterName }, (page) => page.fargateProfileNames);
  for (const fargateProfileName of profiles) {
    const request = callEks(aws, "DescribeFargateProfile", { clusterName, fargateProfileName });
    const roleArn = (await unlessRefused(NOT_FOUND, request))?.fargateProfile?.podExecutionRoleArn;
    if (roleArn) roles.push({ roleArn, usedBy: `Fargate profile "${fargateProfileName}"` });
  }
  return roles;
}

/** The principals that have an access entry. */
export function listAccessEntries(aws: Aws, clusterName: string, maxAgeMs: number = aws.maxAgeMs): Promise<string[]> {
  return listEks(aws, "ListAccessEntries", { clusterName }, (page) => page.accessEntries, maxAgeMs);
}
