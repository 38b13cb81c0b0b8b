import type { Update } from "@aws-sdk/client-eks";
import { Aws } from "../../aws/connection";
import {
  type Cluster,
  describeAddon,
  describeCluster,
  describeNodeGroups,
  EKS_READS_AT_ONCE,
  eks,
  listAddons,
} from "../../aws/eks";
import { eksClient } from "../../cluster/endpoint";
import { failingChecks } from "../../cluster/health-checks";
import { hasEndpoint } from "../../cluster/status";
import { UpdateLog } from "../../cluster/updates";
import { mapFewAtOnce } from "../../core/paging";
import { listNodes } from "../../kubernetes/eviction/summaries";
import { checkConfigurations } from "./addon-configuration";
import { offeredVersions, type Platforms, platformsOf, releasesOf } from "./catalogue";
import { checkEvictions } from "./evictions";
import type { Addon, Insight, Inventory, Live, VersionChange } from "./inventory";
import type { ClusterNode } from "./other-nodes";
import { pinsOf } from "./preflight";
import { catchUps } from "./rollbacks";
import { planRoute } from "./route";
import { scopeOf, type UpgradeRun } from "./step";
import { compareVersions } from "./versions";

export async function observe(run: UpgradeRun): Promise<Live> {
  const aws = await Aws.connect(run);
  const cluster = await describeCluster(aws, run.args.clusterName);
  if (!cluster || !hasEndpoint(cluster)) return { cluster, inventory: undefined, now: aws.now(), failingChecks: [] };
  const read = await readInventory(aws, run, cluster);
  const { moves } = planRoute(read, run);
  // Only a node group or an add-on that is about to move can have a rollback undone, so no other's updates are read.
  const partHistories = new Map(
    await mapFewAtOnce([...catchUps(moves)], EKS_READS_AT_ONCE, async ([subject, update]) => {
      const log = new UpdateLog(aws, scopeOf(cluster.name, update));
      return [subject, historyOf(await log.running(), log)] as const;
    }),
  );
  const live = { cluster: read.cluster, inventory: { ...read, partHistories }, now: read.now, failingChecks: [] };
  if (run.args.paused) return live;
  const isAboutToBegin = run.finished.length === 0 && read.cluster.version !== run.args.version;
  const failing = isAboutToBegin ? await failingChecks(run) : [];
  const findings = await Promise.all([checkConfigurations(aws, read, moves), checkEvictions(aws, run, read, moves)]);
  return { ...live, failingChecks: failing, findings: findings.flat() };
}

async function readInventory(aws: Aws, { args, prior }: UpgradeRun, found: Cluster): Promise<Inventory> {
  const { clusterName } = args;
  const log = new UpdateLog(aws, { name: clusterName }, prior?.memory?.endedUpdates);
  const running = await log.running();
  // An update may have ended since the cluster was described. It would show in neither read, so describe it again.
  const cluster = aws.maxAgeMs > 0 ? found : ((await describeCluster(aws, clusterName)) ?? found);
  const ahead = compareVersions(args.version, cluster.version) > 0;
  const offered = ahead ? await offeredVersions(aws) : new Map();
  const platforms = platformsOf(cluster, running.length > 0, offered);
  const needsNodes = args.otherNodes !== "warn" || (ahead && !args.paused);
  const [groups, addons, insights, nodes] = await Promise.all([
    describeNodeGroups(aws, clusterName),
    describeAddons(aws, clusterName, platforms),
    ahead ? listInsights(aws, clusterName) : [],
    args.checkEndpoint && needsNodes ? readNodes(aws, cluster) : [],
  ]);
  const uninstalled = [...pinsOf(args).keys()].filter((name) => !addons.some((addon) => addon.name === name));
  return {
    now: aws.now(),
    cluster,
    region: aws.region,
    isUpdating: running.length > 0,
    endedUpdates: [...log.ended],
    history: historyOf(running, log),
    partHistories: new Map(),
    nodeGroups: groups
      .filter(({ status }) => status !== "DELETING")
      .map(({ nodegroupName = "", version = "", releaseVersion, status = "", amiType = "", health }) => ({
        name: nodegroupName,
        version,
        release: releaseVersion,
        status,
        amiType,
        issues: (health?.issues ?? []).map(({ code }) => `${code}`),
      }))
      .sort((a, b) => a.name.localeCompare(b.name)),
    addons,
    uninstalled: await Promise.all(
      uninstalled.map(async (name) => ({ name, releases: await releasesOf(aws, name, platforms) })),
    ),
    targetIsOffered: !ahead || offered.has(args.version),
    insights,
    nodes,
  };
}

function historyOf(running: readonly Update[], { finished }: UpdateLog): VersionChange[] {
  const changes = [...finished, ...running].flatMap((update) => {
    const { id = "", type = "", status = "", createdAt } = update;
    const version = versionIn(update);
    return version
      ? [{ id, type, version, release: releaseIn(update), status, createdAt: createdAt?.getTime() ?? 0 }]
      : [];
  });
  // EKS lists them in no order, so changes with the same time must not seem to go down unless their type says so.
  const isRollback = ({ type }: VersionChange): number => Number(type === "VersionRollback");
  return changes.sort(
    (a, b) =>
      a.createdAt - b.createdAt ||
      isRollback(a) - isRollback(b) ||
      compareVersions(`${a.version} ${a.release}`, `${b.version} ${b.release}`),
  );
}

/** The version that an update moves to. EKS's own PlatformVersionUpdate carries one too, so the type must match. */
export function versionIn({ type, params }: Update): string | undefined {
  const parameter = type === "AddonUpdate" ? "AddonVersion" : "Version";
  const moves = type === "AddonUpdate" || type === "VersionUpdate" || type === "VersionRollback";
  return moves ? params?.find((param) => param.type === parameter)?.value : undefined;
}

export function releaseIn({ params }: Update): string | undefined {
  return params?.find(({ type }) => type === "ReleaseVersion")?.value;
}

export function readNodes(aws: Aws, cluster: Cluster): Promise<ClusterNode[]> {
  return aws.run.wait.retry("listing Nodes", () => listNodes(eksClient(aws, cluster)));
}

async function describeAddons(aws: Aws, clusterName: string, platforms: Platforms): Promise<Addon[]> {
  const names = (await listAddons(aws, clusterName)).sort();
  const addons = await mapFewAtOnce(names, EKS_READS_AT_ONCE, async (name): Promise<Addon | undefined> => {
    const addon = await describeAddon(aws, clusterName, name);
    if (!addon || addon.status === "DELETING") return undefined;
    const { addonVersion: version = "", status = "", serviceAccountRoleArn: roleArn, configurationValues } = addon;
    const releases = await releasesOf(aws, name, platforms);
    const [modifiedAt, issueCode] = [addon.modifiedAt?.getTime() ?? 0, addon.health?.issues?.[0]?.code];
    return { name, version, status, modifiedAt, roleArn, issueCode, configurationValues, releases };
  });
  return addons.filter((addon) => addon !== undefined);
}

async function listInsights(aws: Aws, clusterName: string): Promise<Insight[]> {
  const insights = await aws.list(eks, "ListInsights", { clusterName }, (page) => page.insights ?? []);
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
