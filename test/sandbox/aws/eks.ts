import { createHash } from "node:crypto";
import type * as sdk from "@aws-sdk/client-eks";
import type { ClusterState, Clusters } from "./clusters";
import { type Routes, restJson } from "./rest-json";
import { AwsError, type Service } from "./service";

function describe(cluster: ClusterState): sdk.Cluster {
  const { name, arn, createdAt, status, version, resourcesVpcConfig, authenticationMode } = cluster;
  const provisioned = status !== "CREATING" && status !== "PENDING" && status !== "FAILED";
  return {
    name,
    arn,
    createdAt,
    status,
    version,
    resourcesVpcConfig,
    platformVersion: "eks.1",
    accessConfig: { authenticationMode },
    endpoint: provisioned ? cluster.endpoint : undefined,
    certificateAuthority: provisioned ? { data: cluster.certificateAuthority } : {},
  };
}

function found<T>(item: T | undefined, what: string): T {
  if (!item) throw new AwsError(404, "ResourceNotFoundException", `No ${what}.`);
  return item;
}

/** One page, in an order that is stable but has nothing to do with age or name. */
export function page(ids: (string | undefined)[], input: { nextToken?: string; maxResults?: number }, size: number) {
  const rank = (id: string) => createHash("sha256").update(id).digest("hex");
  const all = ids.map((id) => ({ id: id!, rank: rank(id!) })).sort((a, b) => (a.rank < b.rank ? -1 : 1));
  const rest = all.filter((item) => item.rank > (input.nextToken ?? ""));
  const items = rest.slice(0, Math.min(Number(input.maxResults ?? size), size));
  return { items: items.map(({ id }) => id), nextToken: rest.length > items.length ? items.at(-1)?.rank : undefined };
}

function readRoutes(clusters: Clusters): Routes {
  return {
    DescribeCluster: [
      "GET /clusters/{name}",
      (input: sdk.DescribeClusterRequest, context): sdk.DescribeClusterResponse => ({
        cluster: describe(clusters.find(input.name, context)),
      }),
    ],
    ListUpdates: [
      "GET /clusters/{name}/updates",
      (input: sdk.ListUpdatesRequest, context): sdk.ListUpdatesResponse => {
        const ids = clusters.find(input.name, context).updates.map((update) => update.id);
        const { items, nextToken } = page(ids, input, clusters.pageSize);
        return { updateIds: items, nextToken };
      },
    ],
    DescribeUpdate: [
      "GET /clusters/{name}/updates/{updateId}",
      ({ name, updateId }: sdk.DescribeUpdateRequest, context): sdk.DescribeUpdateResponse => {
        const update = clusters.find(name, context).updates.find(({ id }) => id === updateId);
        return { update: found(update, `update found for ID: ${updateId}`) };
      },
    ],
    ListNodegroups: [
      "GET /clusters/{clusterName}/node-groups",
      (input: sdk.ListNodegroupsRequest, context): sdk.ListNodegroupsResponse => {
        const names = clusters.find(input.clusterName, context).nodegroups.map((group) => group.nodegroupName);
        const { items, nextToken } = page(names, input, clusters.pageSize);
        return { nodegroups: items, nextToken };
      },
    ],
    DescribeNodegroup: [
      "GET /clusters/{clusterName}/node-groups/{nodegroupName}",
      ({ clusterName, nodegroupName }: sdk.DescribeNodegroupRequest, context): sdk.DescribeNodegroupResponse => {
        const { nodegroups, version } = clusters.find(clusterName, context);
        const group = nodegroups.find((each) => each.nodegroupName === nodegroupName);
        const fields = found(group, `node group found for name: ${nodegroupName}`);
        return { nodegroup: { clusterName, version, status: "ACTIVE", ...fields } };
      },
    ],
    ListFargateProfiles: [
      "GET /clusters/{clusterName}/fargate-profiles",
      (input: sdk.ListFargateProfilesRequest, context): sdk.ListFargateProfilesResponse => {
        const names = clusters.find(input.clusterName, context).fargateProfiles.map((each) => each.fargateProfileName);
        const { items, nextToken } = page(names, input, clusters.pageSize);
        return { fargateProfileNames: items, nextToken };
      },
    ],
    DescribeFargateProfile: [
      "GET /clusters/{clusterName}/fargate-profiles/{fargateProfileName}",
      (input: sdk.DescribeFargateProfileRequest, context): sdk.DescribeFargateProfileResponse => {
        const { clusterName, fargateProfileName: name } = input;
        const profile = clusters
          .find(clusterName, context)
          .fargateProfiles.find((each) => each.fargateProfileName === name);
        const fields = found(profile, `Fargate Profile found with name: ${name}`);
        return { fargateProfile: { clusterName, status: "ACTIVE", ...fields } };
      },
    ],
    ListAccessEntries: [
      "GET /clusters/{clusterName}/access-entries",
      (input: sdk.ListAccessEntriesRequest, context): sdk.ListAccessEntriesResponse => {
        const cluster = clusters.find(input.clusterName, context);
        if (cluster.authenticationMode === "CONFIG_MAP") {
          const message = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]";
          throw new AwsError(400, "InvalidRequestException", `${message} to perform this operation.`);
        }
        const arns = cluster.accessEntries.map((entry) => entry.principalArn);
        const { items, nextToken } = page(arns, input, clusters.pageSize);
        return { accessEntries: items, nextToken };
      },
    ],
  };
}

export function eksService(clusters: Clusters): Service {
  return {
    name: "eks",
    failures: {
      unknownKey: [403, "UnrecognizedClientException"],
      badSignature: [403, "InvalidSignatureException"],
      expired: [403, "ExpiredTokenException"],
      denied: [403, "AccessDeniedException"],
      throttled: [429, "TooManyRequestsException"],
      unavailable: [503, "ServiceUnavailableException"],
    },
    ...restJson(readRoutes(clusters)),
  };
}
