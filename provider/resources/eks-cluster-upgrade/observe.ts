import type { Update } from "@aws-sdk/client-eks";
import { Aws } from "../../aws/connection";
import { type Cluster, describeCluster, describeNodeGroups, eks, NOT_FOUND } from "../../aws/eks";
import { AwsError, unlessRefused } from "../../aws/errors";
import { eksClient } from "../../cluster/endpoint";
import { hasEndpoint } from "../../cluster/status";
import { UpdateLog } from "../../cluster/updates";
import { MINUTE } from "../../core/duration";
import { DeniedError } from "../../core/errors";
import { allPages } from "../../core/paging";
import type { KubeObject } from "../../kubernetes/objects";
import { failingChecks } from "./health";
import type { Addon, AddonRelease, ClusterNode, Insight, Inventory, Live, UpgradeRun, VersionChange } from "./live";
import { pinsOf } from "./preflight";
import { catchUpSteps } from "./rollbacks";
import { planSteps } from "./routes";
import type { Args } from "./schema";
import { compareVersions } from "./versions";

/** What EKS offers changes rarely, and is the same for every cluster. */
const CATALOGUE_MAX_AGE = 30 * MINUTE;

export async function observe(run: UpgradeRun): Promise<Live> {
  const { args, prior, done } = run;
  const aws = await Aws.connect(run);
  const log = done?.log ?? new UpdateLog(aws, { name: args.clusterName }, prior?.memory?.endedUpdates);
  const found = await describeCluster(aws, args.clusterName);
  const read = found && hasEndpoint(found) ? await readInventory(aws, args, found, log) : undefined;
  const inventory = read && { ...read, partHistories: await readPartHistories(aws, read, run) };
  const upgrading = inventory && !done && inventory.cluster.version !== args.version;
  return {
    cluster: inventory?.cluster ?? found,
    inventory,
    endedUpdates: [...log.ended],
    failingChecks: upgrading ? await failingChecks(run) : [],
    log,
  };
}

async function readInventory(aws: Aws, args: Args, found: Cluster, log: UpdateLog): Promise<Inventory> {
  const { clusterName } = args;
  const running = await log.running();
  // An update may have ended since the cluster was described. It would show in neither read, so describe it again.
  const cluster = aws.maxAgeMs > 0 ? found : ((await describeCluster(aws, clusterName)) ?? found);
  const ahead = compareVersions(args.version, cluster.version) > 0;
  const groups = await describeNodeGroups(aws, clusterName);
  const addons = await describeAddons(aws, clusterName);
  const uninstalled = [...pinsOf(args).keys()].filter((name) => !addons.some((addon) => addon.name === name));
  return {
    now: aws.now(),
    cluster,
    region: aws.region,
    isUpdating: running.length > 0,
    endedUpdates: [...log.ended],
    history: historyOf([...log.finished, ...running]),
    partHistories: [],
    nodeGroups: groups
      .filter(({ status }) => status !== "DELETING")
      .map(({ nodegroupName = "", version = "", status = "", amiType = "", health }) => ({
        name: nodegroupName,
        version,
        status,
        amiType,
        issues: (health?.issues ?? []).map(({ code }) => `${code}`),
      }))
      .sort((a, b) => a.name.localeCompare(b.name)),
    addons,
    uninstalled: await Promise.all(uninstalled.map(async (name) => ({ name, releases: await releasesOf(aws, name) }))),
    targetIsOffered: !ahead || (await isOffered(aws, args.version)),
    insights: ahead ? await listInsights(aws, clusterName) : [],
    nodes: args.checkEndpoint && (ahead || args.otherNodes === "wait") ? await listNodes(aws, cluster) : [],
  };
}

/** Only a node group or an add-on that is about to move can have a rollback undone, so no other's updates are read. */
async function readPartHistories(aws: Aws, live: Inventory, run: UpgradeRun): Promise<Inventory["partHistories"]> {
  const moving = new Map(catchUpSteps(planSteps(live, run).steps).map((step) => [`${step.part} ${step.name}`, step]));
  const histories: Inventory["partHistories"][number][] = [];
  for (const { part, name } of moving.values()) {
    const scope = { name: live.cluster.name, [part === "add-on" ? "addonName" : "nodegroupName"]: name };
    const log = new UpdateLog(aws, scope);
    const running = await log.running();
    histories.push({ part, name, history: historyOf([...log.finished, ...running]) });
  }
  return histories;
}

function historyOf(updates: readonly Update[]): VersionChange[] {
  return updates.flatMap((update) => {
    const { id = "", type = "", status = "", createdAt } = update;
    const version = versionIn(update, type, type === "AddonUpdate" ? "AddonVersion" : "Version");
    const moves = ["VersionUpdate", "VersionRollback", "AddonUpdate"].includes(type);
    return moves && version ? [{ id, type, version, status, createdAt: createdAt?.getTime() ?? 0 }] : [];
  });
}

/** EKS's own PlatformVersionUpdate carries a version too, so the type must match. */
export function versionIn(update: Update, type: string, parameter: string): string | undefined {
  return update.type === type ? update.params?.find((param) => param.type === parameter)?.value : undefined;
}

export async function listNodes(aws: Aws, cluster: Cluster): Promise<ClusterNode[]> {
  type Node = KubeObject & { readonly status?: { readonly nodeInfo?: { readonly kubeletVersion?: string } } };
  const client = eksClient(aws, cluster);
  const nodes = await aws.run.wait.retry("listing Nodes", () => client.list<Node>("/api/v1/nodes"));
  return nodes.map(({ metadata, status }) => ({
    name: metadata.name,
    kubeletVersion: status?.nodeInfo?.kubeletVersion ?? "",
    nodeGroup: metadata.labels?.["eks.amazonaws.com/nodegroup"],
  }));
}

export async function describeAddon(
  aws: Aws,
  clusterName: string,
  addonName: string,
): Promise<Omit<Addon, "releases"> | undefined> {
  const request = aws.read(eks, "DescribeAddon", (api, options) =>
    api.describeAddon({ clusterName, addonName }, options),
  );
  const addon = (await unlessRefused(NOT_FOUND, request))?.addon;
  if (!addon || addon.status === "DELETING") return undefined;
  const { addonVersion = "", status = "", modifiedAt, serviceAccountRoleArn: roleArn } = addon;
  return { name: addonName, version: addonVersion, status, modifiedAt: modifiedAt?.getTime() ?? 0, roleArn };
}

async function describeAddons(aws: Aws, clusterName: string): Promise<Addon[]> {
  const names = await allPages(
    (nextToken) => aws.read(eks, "ListAddons", (api, options) => api.listAddons({ clusterName, nextToken }, options)),
    (page) => [page.addons, page.nextToken],
  );
  const addons: Addon[] = [];
  for (const name of names.sort()) {
    const addon = await describeAddon(aws, clusterName, name);
    if (addon) addons.push({ ...addon, releases: await releasesOf(aws, name) });
  }
  return addons;
}

async function releasesOf(aws: Aws, addonName: string): Promise<AddonRelease[]> {
  const versions = await allPages(
    (nextToken) =>
      aws.sharedRead(
        eks,
        "DescribeAddonVersions",
        [addonName, nextToken],
        (api, options) => api.describeAddonVersions({ addonName, nextToken }, options),
        CATALOGUE_MAX_AGE,
      ),
    (page) => [page.addons?.flatMap(({ addonVersions = [] }) => addonVersions), page.nextToken],
  );
  return versions.map(({ addonVersion = "", compatibilities = [] }) => ({
    version: addonVersion,
    compatibleWith: compatibilities.map(({ clusterVersion = "" }) => clusterVersion),
    defaultFor: compatibilities.flatMap(({ clusterVersion = "", defaultVersion }) =>
      defaultVersion ? [clusterVersion] : [],
    ),
  }));
}

async function isOffered(aws: Aws, version: string): Promise<boolean> {
  try {
    const offered = await allPages(
      (nextToken) =>
        aws.sharedRead(
          eks,
          "DescribeClusterVersions",
          [nextToken],
          (api, options) => api.describeClusterVersions({ nextToken }, options),
          CATALOGUE_MAX_AGE,
        ),
      (page) => [page.clusterVersions, page.nextToken],
    );
    return offered.some(({ clusterVersion }) => clusterVersion === version);
  } catch (error) {
    if (!(error instanceof DeniedError || error instanceof AwsError)) throw error;
    // Many IAM policies predate that call. Every version of EKS has a kube-proxy, so its releases show the versions too.
    return (await releasesOf(aws, "kube-proxy")).some(({ compatibleWith }) => compatibleWith.includes(version));
  }
}

async function listInsights(aws: Aws, clusterName: string): Promise<Insight[]> {
  const insights = await allPages(
    (nextToken) =>
      aws.read(eks, "ListInsights", (api, options) => api.listInsights({ clusterName, nextToken }, options)),
    (page) => [page.insights, page.nextToken],
  );
  return insights
    .filter(({ category }) => category === "UPGRADE_READINESS")
    .map(({ id = "", name = "", kubernetesVersion, insightStatus }) => ({
      id,
      name,
      status: insightStatus?.status ?? "UNKNOWN",
      version: kubernetesVersion,
      reason: insightStatus?.reason ?? "no reason given",
    }));
}
