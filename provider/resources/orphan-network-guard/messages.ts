import { sweepCommand } from "../../aws/commands";
import type { Goal } from "../../core/plan";
import type { Intent } from "../../core/run";
import { counted, listOfFew } from "../../core/text";
import { byHost, flag, setting } from "../../core/wording";
import type { Facts } from "./facts";
import { type Args, formatItem, type Outputs, policy, type Summary } from "./schema";
import { isOldKarpenterNode } from "./signatures";

const MOST_NODES_NAMED = 5;

/** The CLI command that selects the same leftovers as this guard, in the same place and as the same identity. */
export function equivalentCommand({ inventory: { region } }: Facts, intent: Intent<Args>, ...more: string[]): string {
  const { clusterName, vpcId, exclude } = intent.args;
  const excluded = exclude.length > 0 ? [flag("exclude", JSON.stringify(exclude))] : [];
  return sweepCommand({ clusterName, vpcId, region }, intent.args, ...excluded, ...more);
}

export function clusterExistsWarning(facts: Facts, intent: Intent<Args>): string | undefined {
  const { clusterStatus, args } = facts;
  return (
    clusterStatus &&
    `Cluster ${args.clusterName} is ${clusterStatus}, so only detached interfaces of its former nodes count as leftovers. ` +
      `To find the rest once it is gone, run: ${equivalentCommand(facts, intent)}`
  );
}

/** Why the guard cannot judge although EKS has no such cluster, as the rest of a sentence. */
export function whyStopped({ clusterStatus, liveNodes, args }: Facts): string | undefined {
  if (clusterStatus || liveNodes.length === 0) return undefined;
  const nodes = listOfFew(liveNodes.map(formatItem), MOST_NODES_NAMED);
  const cause = [
    liveNodes.some(({ tags }) => isOldKarpenterNode(tags)) ? " The nodes of Karpenter before v0.32 are not swept." : "",
    liveNodes.some(({ operator }) => operator) ? " EKS terminates Auto Mode's nodes by itself." : "",
  ].join("");
  return (
    `EKS has no cluster ${args.clusterName}, but ${nodes} ${liveNodes.length > 1 ? "are" : "is"} running with its tag, ` +
    `so nothing is swept.${cause} If the cluster of that name is really gone, terminate its nodes, ` +
    "remove its tags from any other instance, and run again."
  );
}

/** What stays in the VPC, and why. */
export function whatStays(
  kept: readonly Summary[],
  others: readonly Summary[],
  { clusterName, vpcId }: Args,
): string[] {
  return [
    ...policy.section(`Kept: ${counted(kept.length, "leftover")} of cluster ${clusterName}.`, kept),
    ...policy.section(`Not swept: ${counted(others.length, "other resource")} in ${vpcId}.`, others),
  ];
}

/** The last words of a run. A Pulumi row ends on their first line, so that is a whole sentence. */
export function closingNotes({ orphans, deleted, kept }: Outputs, facts: Facts, goal: Goal, args: Args): string[] {
  const { clusterName, vpcId, action } = args;
  if (action === "report" && orphans.length > 0) {
    const found = `${counted(orphans.length, "leftover")} of cluster ${clusterName}`;
    return policy.section(`Found ${found}, which ${setting("action", "delete")} would remove.`, orphans);
  }
  // Terraform can show a note only as a warning, which a run with nothing wrong must not print.
  if (byHost({ terraform: true, other: false })) return [];
  if (deleted.length > 0) {
    return [
      `Swept ${vpcId}: ${counted(deleted.length, "leftover")} of cluster ${clusterName} deleted, ${kept.length || "none"} kept.`,
    ];
  }
  const isClean =
    goal === "absent" && !facts.clusterStatus && orphans.length + kept.length + facts.liveNodes.length === 0;
  return isClean ? [`Cluster ${clusterName} has left nothing in ${vpcId}.`] : [];
}
