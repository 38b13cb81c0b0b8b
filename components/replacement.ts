import { isDeepStrictEqual } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { type Values, valueAt } from "../provider/core/values";
import type { ClusterContext } from "./context";
import { lateError, settled } from "./inputs";
import { CLUSTER_TYPE, NODE_GROUP_TYPE, type Stored } from "./stored";

/** For each argument that the AWS provider cannot change in place, whether going from one value to another replaces. */
type Rules = Readonly<Record<string, (stored: unknown, wanted: unknown) => boolean>>;

const sorted = (value: unknown): unknown => (Array.isArray(value) ? value.toSorted() : value);

/** An argument that is left out keeps its value. One that a preview does not know is checked by the update. */
const differs: Rules[string] = (stored, wanted) =>
  wanted != null && !pulumi.containsUnknowns(wanted) && !isDeepStrictEqual(sorted(stored), sorted(wanted));

/** The ARN of a role that exists is known, so an unknown one is a new role's. */
const isOtherRole: Rules[string] = (stored, wanted) => pulumi.isUnknown(wanted) || differs(stored, wanted);

const CLUSTER_RULES: Rules = {
  name: differs,
  region: (stored, wanted) => stored != null && differs(stored, wanted),
  "clusterArgs.roleArn": isOtherRole,
  "clusterArgs.kubernetesNetworkConfig.ipFamily": (stored, wanted) => differs(stored ?? "ipv4", wanted),
  "clusterArgs.kubernetesNetworkConfig.serviceIpv4Cidr": differs,
  "clusterArgs.encryptionConfig": (stored, wanted) => stored != null && wanted == null,
  "clusterArgs.outpostConfig.controlPlaneInstanceType": differs,
  "clusterArgs.computeConfig": (stored, wanted) => {
    const [before, after] = [stored, wanted].map((config) => valueAt(config, ["nodeRoleArn"]));
    return Boolean(before) && valueAt(wanted, ["enabled"]) === true && (after == null || isOtherRole(before, after));
  },
};

const NODE_GROUP_RULES: Rules = {
  nodeGroupName: differs,
  amiType: differs,
  capacityType: differs,
  diskSize: differs,
  instanceTypes: differs,
  subnetIds: differs,
  nodeRoleArn: isOtherRole,
  "launchTemplate.id": differs,
  "launchTemplate.name": differs,
  "remoteAccess.ec2SshKey": (stored, wanted) => differs(stored ?? "", wanted ?? ""),
  "remoteAccess.sourceSecurityGroupIds": (stored, wanted) => differs(stored ?? [], wanted ?? []),
};

/**
 * Fails if these arguments would replace the stored cluster, or a node group that has a fixed name. The AWS provider
 * deletes such a resource before it creates the new one.
 */
export async function refuseReplacement(
  { name, args }: ClusterContext,
  stored: Stored,
  cluster: object,
  nodeGroups: Readonly<Record<string, { readonly nodeGroupName?: unknown }>>,
): Promise<void> {
  if (args.allowReplacement) return;
  const ofCluster = await replacing(CLUSTER_RULES, stored.outputsOf(CLUSTER_TYPE), cluster);
  const problems = ofCluster.length > 0 ? [`changing ${ofCluster.join(" and ")} would delete the cluster`] : [];
  for (const [key, group] of Object.entries(nodeGroups)) {
    if (group.nodeGroupName === undefined) continue;
    const changed = await replacing(NODE_GROUP_RULES, stored.outputsOf(NODE_GROUP_TYPE, `-${key}`), group);
    if (changed.length === 0) continue;
    const paths = changed.map((path) => `nodeGroups.${key}.${path}`).join(" and ");
    problems.push(
      `changing ${paths} would delete that group before its successor exists, so add a group under a new key first`,
    );
  }
  if (problems.length === 0) return;
  throw lateError(name, `${problems.join("; ")}. Undo the change, or set allowReplacement: true to go ahead.`);
}

async function replacing(rules: Rules, stored: Values | undefined, args: object): Promise<string[]> {
  if (!stored) return [];
  const wanted = await settled(args);
  return Object.entries(rules).flatMap(([argument, replaces]) => {
    const path = argument.replace("clusterArgs.", "").split(".");
    const isUnknownAbove = path.some((_, at) => pulumi.isUnknown(valueAt(wanted, path.slice(0, at))));
    return !isUnknownAbove && replaces(valueAt(stored, path), valueAt(wanted, path)) ? [argument] : [];
  });
}
