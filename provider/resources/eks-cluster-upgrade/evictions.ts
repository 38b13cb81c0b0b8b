/** Pods leave their Nodes in two ways: EKS evicts them as it updates a node group, and `otherNodes` may have it done here. */

import type { Aws } from "../../aws/connection";
import { CHANGE_BUDGETS, orForceEviction } from "../../causes/eviction";
import { ClusterAccess } from "../../cluster/access";
import { awaitHealthy } from "../../cluster/health-checks";
import { checkDrain } from "../../cluster/node-drain/checks";
import { drainNodes, requireDrainRights } from "../../cluster/node-drain/drain";
import { surveyDrain } from "../../cluster/node-drain/survey";
import { readGroupTemplates } from "../../cluster/node-drain/templates";
import { UserError } from "../../core/errors";
import type { Findings } from "../../core/plan";
import { firstFew, listOfFew } from "../../core/text";
import type { KubeClient } from "../../kubernetes/client";
import { isForbidden } from "../../kubernetes/errors";
import { budgetProblems } from "../../kubernetes/eviction/budgets";
import { BUDGETS, listNodes, type NodeSummary, PODS } from "../../kubernetes/eviction/summaries";
import type { Inventory } from "./inventory";
import { isLagging, nodesInWords } from "./other-nodes";
import { isWrite, type Move, type OtherNodes, type UpgradeRun } from "./step";

const MOST_NAMED = 10;
/** An autoscaler may launch a few Nodes before it notices the control plane's new version. */
const STRAGGLERS = 2;

/** Checks every eviction on the way, since the control plane has moved by the time that one of them fails. */
export async function checkEvictions(
  aws: Aws,
  run: UpgradeRun,
  live: Inventory,
  moves: readonly Move[],
): Promise<Findings[]> {
  const { checkEndpoint, forceEviction } = run.args;
  const updates = moves.filter(isWrite).filter(({ kind }) => kind === "node group");
  const groups = checkEndpoint && !forceEviction ? updates.map(({ name }) => name) : [];
  const last = moves.findLast((move) => move.kind === "other nodes");
  if (groups.length === 0 && !last?.evict) return [];
  const access = await ClusterAccess.open(run);
  return access.retry("checking that pods can be evicted", async (client) => [
    ...(groups.length > 0 ? [await checkBudgets(client, groups)] : []),
    ...(last?.evict ? [await checkOtherNodes(client, aws, live, last, forceEviction)] : []),
  ]);
}

/** EKS tries to drain a Node for 15 minutes, and then fails the group's update. */
async function checkBudgets(client: KubeClient, groups: readonly string[]): Promise<Findings> {
  try {
    const { items: budgets } = await client.listSummaries(BUDGETS);
    if (budgets.length === 0) return { refusals: [], warnings: [] };
    const [nodes, { items: pods }] = await Promise.all([listNodes(client), client.listSummaries(PODS)]);
    const replaced = new Set(nodes.flatMap(({ name, group = "" }) => (groups.includes(group) ? name : [])));
    const evicted = pods.filter(({ node = "", belongsToNode }) => replaced.has(node) && !belongsToNode);
    const lines = budgetProblems(evicted, budgets).map((problem) => `EKS would fail to evict ${problem}`);
    const advice = orForceEviction(CHANGE_BUDGETS, "end such pods");
    const message = [...firstFew(lines, MOST_NAMED), advice].join("\n");
    return { refusals: lines.length > 0 ? [{ message }] : [], warnings: [] };
  } catch (error) {
    if (!isForbidden(error)) throw error;
    return { refusals: [], warnings: [`The disruption budgets could not be checked: ${error.reason}`] };
  }
}

async function checkOtherNodes(
  client: KubeClient,
  aws: Aws,
  { cluster, nodeGroups }: Inventory,
  move: OtherNodes,
  force: boolean,
): Promise<Findings> {
  // A group that stays behind would only add more Nodes that lag.
  const behind = nodeGroups.flatMap(({ name, version }) =>
    isLagging({ group: name, kubeletVersion: version }, move) ? name : [],
  );
  const survey = await surveyDrain(client, (node) => isLagging(node, move), {
    groupTemplates: (nodes) => readGroupTemplates(aws, cluster.name, nodes, (name) => behind.includes(name)),
  });
  return checkDrain(survey, { force });
}

export async function checkDrainRights(run: UpgradeRun): Promise<void> {
  await requireDrainRights(await ClusterAccess.open(run), run.args.forceEviction);
}

/**
 * Empties the Nodes that lag now. One that joins meanwhile is left for the next plan: if whatever makes Nodes still uses
 * the old image, cordoning each new one would leave the pods nowhere to run, and would never end.
 */
export async function evictOtherNodes(run: UpgradeRun, move: OtherNodes): Promise<void> {
  const access = await ClusterAccess.open(run);
  const found = new Set((await access.retry("listing Nodes", listNodes)).map(({ uid }) => uid));
  const joined = new Map<string, NodeSummary>();
  const isRepeat = run.finished.some(({ operation }) => operation.kind === move.kind && operation.to === move.to);
  const { nodes, evicted } = await drainNodes(access, {
    by: "upgrade",
    maxUnavailable: 1,
    force: run.args.forceEviction,
    leaves(node) {
      const lags = isLagging(node, move);
      if (lags && !found.has(node.uid)) joined.set(node.uid, node);
      return lags && found.has(node.uid);
    },
    async afterNode() {
      if (joined.size > (isRepeat ? 0 : STRAGGLERS)) {
        throw new UserError(
          `new Nodes are still below ${move.to}: ${nodesInWords([...joined.values()])}. ` +
            "Give whatever makes them, such as an EC2NodeClass or a launch template, an image for that version.",
        );
      }
      await awaitHealthy(run);
    },
  });
  if (evicted > 0 && nodes.length > 0) {
    run.note(
      `These Nodes are empty and cordoned, for you or an autoscaler to remove: ${listOfFew(nodes, MOST_NAMED)}.`,
    );
  }
}
