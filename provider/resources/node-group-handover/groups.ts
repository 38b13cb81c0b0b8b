/** Pure. Whether a node group can run pods, and which groups are to be emptied. */
import type { Nodegroup } from "@aws-sdk/client-eks";
import { issueInWords } from "../../aws/eks";
import { NODE_GROUP_FIXES, NODES_DO_NOT_JOIN } from "../../causes/health-issues";
import type { Intent } from "../../core/run";
import { digest } from "../../core/values";
import { argument, byHost } from "../../core/wording";
import { type NodeSummary, recordOf } from "../../kubernetes/eviction/summaries";
import type { Args, Memory, Outputs } from "./schema";

export type HandoverIntent = Pick<Intent<Args, Outputs, Memory>, "args" | "prior" | "storedInputs">;

/** A listed group. */
export interface GroupState {
  readonly name: string;
  /** `undefined` if EKS does not know the group. */
  readonly status: string | undefined;
  readonly readyNodes: number;
  readonly isReady: boolean;
  /** How it is now, in words. */
  readonly summary: string;
  /** Why Nodes are missing, if they are. */
  readonly cause: string;
}

const NO_CNI = /cni|network ?plugin/i;

/**
 * A start-up taint counts only if the group `takesPods`. The CNI or storage driver that removes it is often installed
 * after the handover, and would otherwise wait for the handover while that waits for it.
 */
export function groupState(
  name: string,
  group: Nodegroup | undefined,
  nodes: readonly NodeSummary[],
  takesPods: boolean,
): GroupState {
  const own = nodes
    .filter((node) => node.group === name)
    .map((node) => (node.ready && !takesPods ? { ...node, problem: undefined } : node));
  const readyNodes = own.filter(({ problem }) => !problem).length;
  const { status, scalingConfig, health } = group ?? {};
  const desired = scalingConfig?.desiredSize ?? 0;
  const issues = (health?.issues ?? []).map(issueInWords);
  const count = `${readyNodes} of ${desired} Nodes are Ready`;
  return {
    name,
    status,
    readyNodes,
    isReady: ["ACTIVE", "UPDATING", "DEGRADED"].includes(status ?? "") && readyNodes >= desired,
    summary: status ? [status, count, ...issues].join("; ") : "not found",
    cause: likelyCause(own, health?.issues?.map(({ code }) => code ?? "") ?? []),
  };
}

function likelyCause(nodes: readonly NodeSummary[], issueCodes: readonly string[]): string {
  const unready = nodes.find(({ problem }) => problem);
  if (NO_CNI.test(unready?.problem ?? "")) {
    return "Its Nodes have joined, but have no CNI. Install one before the group, and check that its pods can start.";
  }
  if (unready) return `Node ${unready.name} has joined, but cannot run pods: ${unready.problem?.replace(/\.$/, "")}.`;
  return [...new Set(issueCodes.flatMap((code) => NODE_GROUP_FIXES.get(code) ?? []))].join(" ") || NODES_DO_NOT_JOIN;
}

/** Why the group will never run pods. */
export function failureOf({ name, status, summary, cause }: GroupState): string | undefined {
  if (status === "DELETING" || status === "DELETE_FAILED") {
    return `node group ${name} is ${status}. Take it out of ${argument("nodeGroups")}.`;
  }
  if (status !== "CREATE_FAILED") return undefined;
  const replace = byHost({
    pulumi:
      "replace the group, with `pulumi up --replace URN`; `pulumi stack --show-urns` prints its URN. If the program gives the group's name, change that instead",
    terraform: "replace the group, by applying with `-replace=ADDRESS`",
    other: "delete the group and create it again",
  });
  return `node group ${name} has failed (${summary}).\n${cause}\nEKS does not try again. Fix the cause and ${replace}.`;
}

/**
 * The digests of the groups that were listed at the last apply or since. A killed apply stores nothing, so the groups
 * that it moved pods to are known only from its records on the Nodes.
 */
export function listedSinceLastApply(
  { args, prior, storedInputs }: HandoverIntent,
  nodes: readonly NodeSummary[],
): string[] {
  const memory = prior?.memory;
  // A create that failed has stored its inputs, but no memory.
  const names = [...args.nodeGroups, ...((storedInputs?.nodeGroups as string[] | undefined) ?? [])];
  const recorded = nodes.flatMap(({ record }) =>
    memory && !(record instanceof Error) && record?.handover?.after === memory.applyId ? record.handover.groups : [],
  );
  return [...new Set([...names.map(digest), ...(memory?.listed ?? []), ...recorded])].sort();
}

export function namesWithTags(groups: readonly Nodegroup[], wanted: Args["fromTags"] = {}): string[] {
  return groups
    .filter(({ tags }) => Object.entries(wanted).every(([key, value]) => tags?.[key] === value))
    .map(({ nodegroupName = "" }) => nodegroupName);
}

/**
 * The groups that a killed apply may have moved pods to, as far as EKS can tell. It created them after every listed
 * group, and gave them `fromTags` if the listed groups all have those.
 */
export function maybeLeftByKilledRun(groups: readonly Nodegroup[], { nodeGroups, from, fromTags }: Args): string[] {
  const listed = groups.filter(({ nodegroupName = "" }) => nodeGroups.includes(nodegroupName));
  const tagged = fromTags ? namesWithTags(groups, fromTags) : [];
  const tagsMarkAll = nodeGroups.every((name) => tagged.includes(name));
  const isOlder = ({ createdAt }: Nodegroup): boolean =>
    listed.some((group) => createdAt && group.createdAt && createdAt < group.createdAt);
  return groups.flatMap((group) => {
    const { nodegroupName: name = "", status } = group;
    const isAccountedFor = status === "DELETING" || nodeGroups.includes(name) || from.includes(name);
    return !isAccountedFor && (tagged.includes(name) || !(tagsMarkAll || isOlder(group))) ? [name] : [];
  });
}

/** `candidates` are digests. The test takes a name, because a group that has no Node now may get one at any time. */
export function leavingTest(
  { nodeGroups }: Args,
  candidates: readonly string[],
): (group: string | undefined) => boolean {
  const answers = new Map<string, boolean>();
  return (group) => {
    if (group === undefined || nodeGroups.includes(group)) return false;
    if (!answers.has(group)) answers.set(group, candidates.includes(digest(group)));
    return answers.get(group) === true;
  };
}

/** Whether the Node belongs to a listed group, and still has a record from a handover that emptied it or began to. */
export function isToRestore(node: NodeSummary, { nodeGroups }: Args): boolean {
  return nodeGroups.includes(node.group ?? "") && recordOf(node)?.by === "handover";
}

/** The Node as it was before the handover changed it. */
export function asRestored(node: NodeSummary): NodeSummary {
  return { ...node, unschedulable: node.unschedulable && !recordOf(node)?.cordoned };
}
