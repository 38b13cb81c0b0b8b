import { isIP } from "node:net";
import type { NetworkInterface, SecurityGroup, SecurityGroupRule } from "../../aws/ec2-network";
import type { LoadBalancer } from "../../aws/elb";
import type { Facts } from "./facts";
import { type Item, itemsOf, type Keepable } from "./inventory";
import { whyShared, whySharedOrManaged, whyUserKeeps } from "./keep-reasons";
import { formatItem, type Summary, summaryOf } from "./schema";
import { balancerOfRule, clustersOf, cniInstanceOf, hasSignature, isKnownByGroups, trunkOf } from "./signatures";

export type Verdict =
  | { readonly is: "orphan" }
  /** It has a leftover's signature, but must be kept. */
  | { readonly is: "kept"; readonly reason: string }
  /** AWS removes it, either by itself or together with an orphan. */
  | { readonly is: "leaving" }
  | { readonly is: "unrelated" };

export interface Triage {
  readonly orphans: Item[];
  readonly leaving: Item[];
  readonly kept: Summary[];
}

export function triage(facts: Facts): Triage {
  const found: Triage = { orphans: [], leaving: [], kept: [] };
  for (const item of itemsOf(facts.inventory)) {
    const verdict = judge(item, facts);
    if (verdict.is === "kept") found.kept.push(summaryOf(item, verdict.reason));
    else if (verdict.is !== "unrelated") found[verdict.is === "orphan" ? "orphans" : "leaving"].push(item);
  }
  return found;
}

/** Whether an item is a leftover. It is pure, and it alone decides. Whatever is in doubt is kept. */
export function judge(item: Item, facts: Facts): Verdict {
  if (isLeaving(item, facts)) return { is: "leaving" };
  if (!isCandidate(item, facts)) return { is: "unrelated" };
  const reason =
    whyClusterExists(item, facts) ??
    whyMarked(item, facts) ??
    whyPartIsKept(item, facts) ??
    whyInUse(item, facts) ??
    facts.history.failures.get(item.id);
  return reason === undefined ? { is: "orphan" } : { is: "kept", reason };
}

/** The item, and whatever else would save it if the user tagged that. What earlier waves delete is left out. */
export function keepersOf(item: Item, facts: Facts): Keepable[] {
  const withParts = (whole: Item): Keepable[] => [whole, ...(facts.deletedWith.get(whole.id) ?? [])];
  if (item.type !== "security-group-rule") return withParts(item);
  const named = facts.groups.get(item.referencedGroupId ?? "");
  const rules = named ? (facts.references.get(named.id) ?? []) : [item];
  const holders = rules.flatMap(({ groupId }) => facts.groups.get(groupId) ?? []);
  return [...rules, ...holders, ...(named ? withParts(named) : [])];
}

/** Whether the item will be gone when the sweep ends. An item that is not listed is already gone. */
function willBeGone(item: Item | undefined, facts: Facts): boolean {
  return item === undefined || ["orphan", "leaving"].includes(judge(item, facts).is);
}

function isLeaving(item: Item, facts: Facts): boolean {
  if (item.type === "instance") return item.state === "shutting-down";
  if (item.type !== "network-interface") return false;
  if (item.instanceId) return item.deleteOnTermination && instanceWillBeGone(item, facts);
  // Balancers are not listed while the cluster exists, nor ever for other accounts, so their absence proves nothing.
  if (facts.clusterStatus || item.ownerId !== facts.inventory.account) return false;
  if (whyUserKeeps(item, facts.args.exclude)) return false;
  if (item.description === `Amazon EKS ${facts.args.clusterName}`) return true;
  return isBalancerInterface(item) && willBeGone(facts.balancerByInterfaceDescription.get(item.description), facts);
}

export function isBalancerInterface({ operator, description }: NetworkInterface): boolean {
  return operator !== undefined && description.startsWith("ELB ");
}

function isCandidate(item: Item, facts: Facts): boolean {
  const { clusterName } = facts.args;
  if (item.type === "security-group-rule") return refersToLeftover(item, facts);
  if (item.type === "target-group" && !item.vpcId) return false;
  if (!hasSignature(item, clusterName, (id) => facts.groups.get(id))) return false;
  // A cluster that exists has many attached interfaces, so those are not reported as kept.
  return (
    !facts.clusterStatus || (item.type === "network-interface" && (item.detached || instanceWillBeGone(item, facts)))
  );
}

/** Whether the interface's instance is gone or will be. EC2 may still show the attachment just after termination. */
function instanceWillBeGone({ instanceId, ownerId }: NetworkInterface, facts: Facts): boolean {
  // The instances of other accounts are not listed, so their absence proves nothing.
  return (
    instanceId !== undefined &&
    ownerId === facts.inventory.account &&
    willBeGone(facts.instances.get(instanceId), facts)
  );
}

function refersToLeftover(rule: SecurityGroupRule, facts: Facts): boolean {
  const group = facts.groups.get(rule.groupId);
  if (!group || facts.clusterStatus) return false;
  if (rule.referencedGroupId) {
    const named = facts.groups.get(rule.referencedGroupId);
    return named !== undefined && named !== group && willBeGone(named, facts);
  }
  // The balancer may have been deleted already, so the group's tags decide which cluster the rule belongs to.
  const name = balancerOfRule(rule);
  if (name === undefined || !clustersOf(group.tags).includes(facts.args.clusterName) || willBeGone(group, facts))
    return false;
  return (facts.balancersByName.get(name) ?? []).every((balancer) => willBeGone(balancer, facts));
}

function whyClusterExists(item: Item, { clusterStatus, liveNode, args }: Facts): string | undefined {
  if (!clusterStatus) {
    return liveNode && `${formatItem(liveNode)} is running with the tag of a cluster named ${args.clusterName}`;
  }
  const byCni = item.type === "network-interface" && cniInstanceOf(item) !== undefined;
  return byCni ? undefined : `cluster ${args.clusterName} exists`;
}

function whyMarked(item: Item, facts: Facts): string | undefined {
  const { exclude, clusterName } = facts.args;
  const own =
    whyUserKeeps(item, exclude) ??
    facts.whyDrainKept(item) ??
    whySharedOrManaged(item, clusterName) ??
    whyForeign(item, facts);
  if (own) return own;
  const ofGroups = (ids: readonly string[], why: (group: SecurityGroup) => string | undefined): string | undefined =>
    firstReason(ids, (id) => {
      const group = facts.groups.get(id);
      const reason = group ? why(group) : "it is not listed in this VPC";
      return reason && `because of its group ${id}: ${reason}`;
    });
  const shared = ({ tags }: SecurityGroup): string | undefined => whyShared(tags, clusterName);
  if (item.type === "network-interface" && isKnownByGroups(item)) return ofGroups(item.groupIds, shared);
  if (item.type !== "security-group-rule") return undefined;
  // A rule that refers to a group without members grants nothing, so it can be revoked even in a shared group. A rule
  // for a CIDR block does grant access, so there it is kept.
  return ofGroups(
    [item.groupId],
    (group) =>
      whyUserKeeps(group, exclude) ?? whyForeign(group, facts) ?? (item.referencedGroupId ? undefined : shared(group)),
  );
}

/** The owner of a shared VPC can list what other accounts have in it, but can change none of that. */
function whyForeign(item: Item, { inventory }: Facts): string | undefined {
  return "ownerId" in item && item.ownerId !== inventory.account ? `it belongs to account ${item.ownerId}` : undefined;
}

function whyPartIsKept({ id }: Item, { deletedWith, args }: Facts): string | undefined {
  return firstReason(deletedWith.get(id) ?? [], (part) => {
    const reason = whyUserKeeps(part, args.exclude);
    return reason && `${formatItem(part)} would be deleted with it, and ${reason}`;
  });
}

/** The guard cannot see a group's members in another VPC. */
function whyAssociated({ id }: SecurityGroup, { inventory }: Facts): string | undefined {
  const association = inventory.associations.find(({ groupId }) => groupId === id);
  return association && `it is associated with ${association.vpcId}`;
}

function whyInUse(item: Item, facts: Facts): string | undefined {
  switch (item.type) {
    case "instance":
    case "load-balancer": {
      const details = facts.inventory.details.get(item.id);
      if (!details) return "its deletion protection has not been read";
      if (details.deletionProtection) return "it has deletion protection";
      const target = details.healthyTargets.find((each) => !targetWillBeGone(each, facts));
      return target === undefined ? undefined : `its target ${target} is healthy, and is not being removed`;
    }
    case "target-group":
      return firstReason(item.balancerIds, (id) => usedBy(facts.balancers.get(id), facts));
    case "network-interface":
      return whyAttached(item, facts);
    case "security-group":
      return (
        whyAssociated(item, facts) ??
        firstReason(facts.users.get(item.id) ?? [], (user) => usedBy(user, facts)) ??
        firstReason(facts.references.get(item.id) ?? [], (rule) => {
          const reason =
            rule.groupId === item.id ? undefined : (whyMarked(rule, facts) ?? facts.history.failures.get(rule.id));
          return reason && `rule ${rule.id} names it, and stays: ${reason}`;
        })
      );
    case "security-group-rule":
    case "launch-template":
      return undefined;
  }
}

function usedBy(user: NetworkInterface | LoadBalancer | undefined, facts: Facts): string | undefined {
  return user && !willBeGone(user, facts) ? `${formatItem(user)} uses it` : undefined;
}

function whyAttached(eni: NetworkInterface, facts: Facts): string | undefined {
  // The CNI makes an interface first and attaches it afterwards, so a detached one may be about to be used.
  const madeFor = cniInstanceOf(eni);
  if (madeFor && !willBeGone(facts.instances.get(madeFor), facts)) return `its instance ${madeFor} exists`;
  if (eni.detached) return undefined;
  if (eni.instanceId) return instanceWillBeGone(eni, facts) ? undefined : `it is attached to ${eni.instanceId}`;
  const trunkId = trunkOf(eni);
  const trunk = facts.interfaces.get(trunkId ?? "");
  return trunkId && (!trunk || (trunkOf(trunk) === undefined && willBeGone(trunk, facts))) ? undefined : "it is in use";
}

/** Health checks lag, so a target may still be called healthy after it has gone. */
function targetWillBeGone(target: string, facts: Facts): boolean {
  if (target.startsWith("i-")) return willBeGone(facts.instances.get(target), facts);
  if (!isIP(target)) return false;
  const eni = facts.interfaceWith(target);
  if (!eni) return facts.isUnusedAddress(target);
  return !isBalancerInterface(eni) && willBeGone(eni, facts);
}

function firstReason<T>(items: readonly T[], why: (item: T) => string | undefined): string | undefined {
  for (const item of items) {
    const reason = why(item);
    if (reason !== undefined) return reason;
  }
  return undefined;
}
