import type * as sdk from "@aws-sdk/client-eks";
import { CLUSTER_ADMIN_POLICY, type ClusterState, type Clusters, type StoredAccessEntry } from "./clusters";
import type { Routes } from "./rest-json";
import { AwsError } from "./service";

const MODES: sdk.AuthenticationMode[] = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"];

/** When access entries are turned on, EKS makes them for the creator, managed node groups and Fargate profiles alone. */
function migratedEntries({ arn, implicitAdmin, nodegroups, fargateProfiles }: ClusterState): StoredAccessEntry[] {
  const policyArn = `arn:${arn.split(":")[1]}:eks::aws:${CLUSTER_ADMIN_POLICY}`;
  const entries = [
    { principalArn: implicitAdmin, policies: [{ policyArn, accessScope: { type: "cluster" as const } }] },
    ...nodegroups.map(({ nodeRole, amiType }) => ({
      principalArn: nodeRole,
      type: amiType?.startsWith("WINDOWS") ? "EC2_WINDOWS" : "EC2_LINUX",
    })),
    ...fargateProfiles.map(({ podExecutionRoleArn }) => ({ principalArn: podExecutionRoleArn, type: "FARGATE_LINUX" })),
  ];
  const byPrincipal = new Map(entries.map((entry) => [entry.principalArn, entry]));
  return [...byPrincipal].flatMap(([principalArn, entry]) => (principalArn ? [{ ...entry, principalArn }] : []));
}

/** A health issue about a missing subnet or group ends once the cluster no longer has that one. */
function changeNetwork(cluster: ClusterState, { subnetIds, securityGroupIds }: sdk.VpcConfigRequest): void {
  if (subnetIds && subnetIds.length < 2) {
    throw new AwsError(400, "InvalidParameterException", "Subnets specified must be in at least two different AZs");
  }
  const config = Object.assign(
    cluster.resourcesVpcConfig,
    subnetIds && { subnetIds },
    securityGroupIds && { securityGroupIds },
  );
  const used = [...(config.subnetIds ?? []), ...(config.securityGroupIds ?? [])];
  const lasts = ({ code = "Other", resourceIds = [] }: sdk.ClusterIssue): boolean =>
    !/^Ec2\w+NotFound$/.test(code) || resourceIds.some((id) => used.includes(id));
  cluster.health = { issues: cluster.health?.issues?.filter(lasts) ?? [] };
}

/** It changes the subnets, the security groups, or the authentication mode by one step forward. The update ends at once. */
export function clusterConfigRoutes(clusters: Clusters): Routes {
  return {
    UpdateClusterConfig: [
      "POST /clusters/{name}/update-config",
      (input: sdk.UpdateClusterConfigRequest, context): sdk.UpdateClusterConfigResponse => {
        const cluster = clusters.find(input.name, context);
        if (input.resourcesVpcConfig) {
          changeNetwork(cluster, input.resourcesVpcConfig);
          return { update: clusters.addUpdate(cluster, { type: "VpcConfigUpdate", status: "Successful" }) };
        }
        const [from, to] = [cluster.authenticationMode, input.accessConfig?.authenticationMode];
        if (!to || to !== MODES[MODES.indexOf(from) + 1]) {
          const message = `Unsupported authentication mode update from ${from} to ${to}`;
          throw new AwsError(400, "InvalidParameterException", message);
        }
        if (from === "CONFIG_MAP") cluster.accessEntries.push(...migratedEntries(cluster));
        Object.assign(cluster, { authenticationMode: to, implicitAdmin: undefined });
        const params = [{ type: "AuthenticationMode" as const, value: to }];
        return { update: clusters.addUpdate(cluster, { type: "AccessConfigUpdate", status: "Successful", params }) };
      },
    ],
  };
}
