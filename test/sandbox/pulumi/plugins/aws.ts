import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Sandbox } from "../..";
import { nodegroupOf } from "../../aws/eks-upgrades";
import type { Cluster } from "../../cluster";
import type { Environment } from "../../environment";
import type { Plugins } from ".";
import { checkName } from "./aws-eks-rules";
import type { Plugin, Properties } from "./protocol";

const ROLE = "aws:iam/role:Role";
const CLUSTER = "aws:eks/cluster:Cluster";
const NODE_GROUP = "aws:eks/nodeGroup:NodeGroup";
const ADDON = "aws:eks/addon:Addon";
const ATTACHMENT = "aws:iam/rolePolicyAttachment:RolePolicyAttachment";
const INLINE_POLICY = "aws:iam/rolePolicy:RolePolicy";
const REPLACING = [
  ...["name", "namePrefix", "nodeGroupNamePrefix", "region", "clusterName", "roleArn", "nodeRoleArn", "role"],
  ...["policyArn", "instanceTypes", "bootstrapSelfManagedAddons", "addonName", "namespaceConfig"],
];
const differIn = (fields: string[]) => (before: Properties, after?: Properties) =>
  fields.some((field) => before[field] !== (after?.[field] ?? before[field]));
const REPLACING_IF: Record<string, (before: Properties, after?: Properties) => boolean> = {
  accessConfig: differIn(["bootstrapClusterCreatorAdminPermissions"]),
  kubernetesNetworkConfig: differIn(["ipFamily", "serviceIpv4Cidr"]),
  encryptionConfig: (_, after) => after === undefined,
  computeConfig: (before, after) => before.nodeRoleArn && after?.enabled && before.nodeRoleArn !== after.nodeRoleArn,
};

/** Makes roles, clusters, node groups and add-ons in the sandbox. Any other resource only gets an id and an ARN. */
export function awsPlugin(sandbox: Sandbox, plugins: Plugins, env: Environment): Plugin {
  const { iam, eks } = sandbox.aws;
  const { eksRules: rules } = plugins;
  let config: Properties = {};

  const place = (given: Properties = {}) => {
    const caller = lastRole(config) ?? iam.holderOf(accessKeyOf(config, env) ?? "")?.principal.arn;
    if (!caller) throw new Error("No valid credential sources found");
    return { caller, account: caller.split(":")[4]!, region: given.region ?? config.region ?? env.AWS_REGION };
  };
  const find = (name: string, given: Properties) => eks.find(name, place(given)) as Cluster;

  async function createCluster(name: string, inputs: Properties): Promise<Properties> {
    const { caller, account, region } = place(inputs);
    const { authenticationMode = "CONFIG_MAP", bootstrapClusterCreatorAdminPermissions = true } =
      inputs.accessConfig ?? {};
    rules.checkCluster(name, inputs, true);
    const cluster = await sandbox.addCluster(name, {
      computeConfig: inputs.computeConfig,
      ...eks.at(inputs.version ?? "1.34", [], []),
      account,
      region,
      authenticationMode,
      creator: bootstrapClusterCreatorAdminPermissions ? caller : null,
      rewriteVersion: true,
      ...plugins.clusterOptions(name),
    });
    rules.created(cluster, inputs);
    const { arn, endpoint, version, certificateAuthority: data } = cluster;
    return { name, arn, endpoint, version, createdAt: cluster.createdAt.toISOString(), certificateAuthority: { data } };
  }

  async function createNodeGroup(nodegroupName: string, inputs: Properties): Promise<Properties> {
    const cluster = find(inputs.clusterName, inputs);
    const { version = cluster.version, nodeRoleArn: nodeRole, amiType, scalingConfig } = inputs;
    rules.checkNodeGroup(cluster, nodegroupName, inputs);
    cluster.nodegroups.push({ nodegroupName, version, nodeRole, scalingConfig, ...(amiType && { amiType }) });
    // EKS lets a managed group's nodes in by itself.
    if (cluster.authenticationMode !== "API") await cluster.kubernetes.admin.addNodeRole(nodeRole);
    const known = cluster.accessEntries.some(({ principalArn }) => principalArn === nodeRole);
    if (cluster.authenticationMode !== "CONFIG_MAP" && !known) {
      cluster.accessEntries.push({ principalArn: nodeRole, type: "EC2_LINUX" });
    }
    return { nodeGroupName: nodegroupName, version };
  }

  async function permit(role: string, granted: string[]): Promise<Properties> {
    rules.permissions.set(role, [...(rules.permissions.get(role) ?? []), ...granted]);
    return {};
  }

  return {
    configReplaces: (changed) => changed.filter((key) => key === "region"),
    configure(given) {
      // The engine sends a provider's secrets wrapped.
      config = Object.fromEntries(Object.entries(given).map(([key, each]) => [key, each?.value ?? each]));
    },
    replaces: (changed, olds, news) =>
      changed.filter((key) => REPLACING.includes(key) || REPLACING_IF[key]?.(olds[key] ?? {}, news[key])),

    async create({ type, name: logicalName }, inputs) {
      const { account, region } = place(inputs);
      const prefix = inputs.namePrefix ?? inputs.nodeGroupNamePrefix;
      const name = inputs.name ?? inputs.nodeGroupName ?? (prefix ? prefix + "0".repeat(26) : logicalName);
      if (type === ROLE) checkName("role", name, /^[\w+=,.@-]{1,64}$/);
      const makers: Record<string, () => Promise<Properties>> = {
        [ROLE]: async () => ({ name, arn: iam.addRole(name, { account, path: inputs.path }).arn }),
        [CLUSTER]: () => createCluster(name, inputs),
        [NODE_GROUP]: () => createNodeGroup(name, inputs),
        [ADDON]: async () => rules.createAddon(find(inputs.clusterName, inputs), inputs),
        [ATTACHMENT]: () => permit(inputs.role, [inputs.policyArn.split("/").at(-1)]),
        [INLINE_POLICY]: () =>
          permit(
            inputs.role,
            JSON.parse(inputs.policy).Statement.flatMap(({ Action }: Properties) => Action),
          ),
      };
      const arn = `arn:${iam.partition}:${type.split(/[:/]/)[1]}:${region}:${account}:${name}`;
      return { id: name, outputs: { arn, ...(await makers[type]?.()) } };
    },

    async update({ type }, olds, news) {
      if (type === ADDON) rules.updateAddon(find(olds.clusterName, olds), olds, news);
      // The provider sends the whole of a scaling configuration that has changed, its count included.
      if (type === NODE_GROUP && !isDeepStrictEqual(olds.scalingConfig, news.scalingConfig)) {
        nodegroupOf(find(olds.clusterName, olds), olds.nodeGroupName).scalingConfig = news.scalingConfig;
      }
      if (type !== CLUSTER) return {};
      const cluster = find(olds.name, olds);
      rules.checkCluster(olds.name, news, false);
      cluster.computeConfig = news.computeConfig ?? cluster.computeConfig;
      cluster.authenticationMode = news.accessConfig?.authenticationMode ?? cluster.authenticationMode;
      if (news.version && news.version !== olds.version) cluster.version = news.version;
      return {};
    },

    read({ type }, outputs) {
      if (![CLUSTER, NODE_GROUP, ADDON].includes(type)) return {};
      const cluster = eks.find(outputs.clusterName ?? outputs.name, place(outputs));
      if (!cluster) return {};
      const group = cluster.nodegroups.find(({ nodegroupName }) => nodegroupName === outputs.nodeGroupName);
      const addon = cluster.addons.find(({ addonName }) => addonName === outputs.addonName);
      if (type === ADDON) return addon ? { addonVersion: addon.addonVersion } : {};
      return { version: (group ?? cluster).version, ...(group && { scalingConfig: group.scalingConfig }) };
    },

    async delete({ type }, outputs) {
      if (type === ROLE) iam.roles.delete(outputs.arn);
      if (type === ADDON) rules.deleteAddon(find(outputs.clusterName, outputs), outputs);
      if (type === NODE_GROUP) {
        const cluster = find(outputs.clusterName, outputs);
        cluster.nodegroups = cluster.nodegroups.filter((group) => group.nodegroupName !== outputs.nodeGroupName);
      }
      if (type !== CLUSTER) return;
      const cluster = find(outputs.name, outputs);
      if (cluster.nodegroups.length > 0) throw new Error("ResourceInUseException: Cluster has nodegroups attached");
      await cluster.delete();
    },

    invoke(token, args) {
      const { caller: arn, account: accountId, region } = place();
      if (token.endsWith(":getCallerIdentity")) return { arn, accountId };
      if (token.endsWith(":getRegion")) return { name: region, region };
      if (token.endsWith(":getPartition")) return { partition: iam.partition };
      if (token.endsWith(":getNodeGroup")) {
        return { scalingConfigs: [nodegroupOf(find(args.clusterName, args), args.nodeGroupName).scalingConfig] };
      }
      if (token.endsWith(":getSubnet")) {
        const subnet = sandbox.aws.network.subnets.get(args.id);
        if (!subnet) throw new Error("no matching EC2 Subnet found");
        return { id: subnet.id, vpcId: subnet.vpcId };
      }
      throw new Error(`The stand-in has no function ${token}`);
    },
  };
}

function lastRole({ assumeRoles = [], assumeRoleWithWebIdentity }: Properties): string | undefined {
  const decoded = (value: any) => (typeof value === "string" ? JSON.parse(value) : value);
  return (decoded(assumeRoles).at(-1) ?? decoded(assumeRoleWithWebIdentity))?.roleArn;
}

function accessKeyOf({ accessKey, profile }: Properties, env: Environment): string | undefined {
  if (accessKey || (!profile && env.AWS_ACCESS_KEY_ID)) return accessKey ?? env.AWS_ACCESS_KEY_ID;
  const sections = readFileSync(env.AWS_SHARED_CREDENTIALS_FILE!, "utf8").split("[");
  const section = sections.find((text) => text.startsWith(`${profile ?? env.AWS_PROFILE ?? "default"}]`));
  return section?.match(/aws_access_key_id = (\S+)/)?.[1];
}
