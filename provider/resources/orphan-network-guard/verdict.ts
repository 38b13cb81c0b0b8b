import { isIP } from "node:net";
import type { Instance } from "../../aws/ec2-instances";
import type { NetworkInterface, SecurityGroup, SecurityGroupRule } from "../../aws/ec2-network";
import type { LoadBalancer, Target } from "../../aws/elb";
import { type Facts, isBalancerInterface } from "./facts";
import { type Hold, hold, onBehalfOf, ownHold, refusalOf, strongest, withChainedBalancers } from "./holds";
import { type Item, itemsOf, type Keepable } from "./inventory";
import { whyUserKeeps } from "./keep-reasons";
import { formatItem } from "./schema";
import { balancerOfRule, clustersOf, cniMarksOf, hasSignature, trunkOf, whyUnconfirmed } from "./signatures";

export type Verdict =
  | { readonly is: "orphan" }
  /** It seems to be a leftover, but must be kept. */
  | { readonly is: "kept"; readonly hold: Hold }
  /** AWS removes it, either by itself or together with an orphan. */
  | { readonly is: "leaving" }
  | { readonly is: "unrelated" };

export interface Kept extends Hold {
  readonly item: Item;
}

export interface Triage {
  readonly orphans: Item[];
  readonly leaving: Item[];
  readonly kept: Kept[];
}

/** Many verdicts rest on the same few, such as a shared group's, so each is worked out once. */
const known = new WeakMap<Facts, { readonly verdicts: Map<Item, Verdict>; balancers?: Map<LoadBalancer, Hold> }>();

export function triage(facts: Facts): Triage {
  const found: Triage = { orphans: [], leaving: [], kept: [] };
  for (const item of itemsOf(facts.inventory)) {
    const verdict = judge(item, facts);
    if (verdict.is === "kept") found.kept.push({ item, ...verdict.hold });
    else if (verdict.is !== "unrelated") found[verdict.is === "orphan" ? "orphans" : "leaving"].push(item);
  }
  return found;
}

/** Whether an item is a leftover. It is pure, and it alone decides. Whatever is in doubt is kept. */
export function judge(item: Item, facts: Facts): Verdict {
  const memo = known.get(facts) ?? { verdicts: new Map<Item, Verdict>() };
  known.set(facts, memo);
  let verdict = memo.verdicts.get(item) ?? judgeAlone(item, facts);
  if (verdict.is === "orphan" && item.type === "load-balancer") {
    memo.balancers ??= balancerHolds(facts);
    const chained = memo.balancers.get(item);
    if (chained) verdict = { is: "kept", hold: chained };
  }
  memo.verdicts.set(item, verdict);
  return verdict;
}

/** The verdict, leaving aside that one balancer may be another's target. */
function judgeAlone(item: Item, facts: Facts): Verdict {
  if (isLeaving(item, facts)) return { is: "leaving" };
  if (!isCandidate(item, facts)) {
    const doubt = hold("blocked", whyDoubted(item, facts));
    return doubt ? { is: "kept", hold: ownHold(item, facts) ?? doubt } : { is: "unrelated" };
  }
  const found =
    hold("blocked", whyClusterExists(item, facts)) ??
    ownHold(item, facts) ??
    usageHold(item, facts) ??
    refusalOf(item, facts);
  return found ? { is: "kept", hold: found } : { is: "orphan" };
}

function balancerHolds(facts: Facts): Map<LoadBalancer, Hold> {
  const own = facts.inventory.balancers.flatMap((balancer): [LoadBalancer, Hold][] => {
    const verdict = judgeAlone(balancer, facts);
    if (verdict.is === "orphan") return [];
    return [[balancer, verdict.is === "kept" ? verdict.hold : { cause: "blocked", reason: "it is no leftover" }]];
  });
  return withChainedBalancers(new Map(own), facts);
}

/** The item, and whatever else would save it if the user tagged that. What earlier waves delete is left out. */
export function keepersOf(item: Item, facts: Facts): Keepable[] {
  const withParts = (whole: Item): Keepable[] => [whole, ...(facts.deletedWith.get(whole.id) ?? [])];
  const behind = (facts.targets.get(item.id) ?? []).flatMap(
    (target) => (target.healthy && facts.balancerAt(target)) || [],
  );
  if (item.type !== "security-group-rule") return [...withParts(item), ...behind];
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
  return isBalancerInterface(item) && willBeGone(facts.balancerOf(item), facts);
}

function isCandidate(item: Item, facts: Facts): boolean {
  const { clusterName } = facts.args;
  if (item.type === "security-group-rule") return refersToLeftover(item, facts);
  if (item.type === "target-group" && !item.vpcId) return false;
  if (!hasSignature(item, clusterName, facts.groupById)) return false;
  // A cluster that exists has many attached interfaces, so those are not reported as kept.
  return !facts.clusterStatus || (item.type === "network-interface" && willBeDetached(item, facts));
}

function whyDoubted(item: Item, facts: Facts): string | undefined {
  if (facts.clusterStatus || (item.type === "network-interface" && !willBeDetached(item, facts))) return undefined;
  return whyUnconfirmed(item, facts.args.clusterName, facts.groupById);
}

function willBeDetached(eni: NetworkInterface, facts: Facts): boolean {
  return eni.detached || instanceWillBeGone(eni, facts);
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

function whyClusterExists(item: Item, { clusterStatus, liveNodes: [node], args }: Facts): string | undefined {
  if (!clusterStatus)
    return node && `${formatItem(node)} is running with the tag of a cluster named ${args.clusterName}`;
  const ofInstance = item.type === "network-interface" && cniMarksOf(item)?.instanceId !== undefined;
  return ofInstance ? undefined : `cluster ${args.clusterName} exists`;
}

/** The hold that `user` puts on something that it needs. There is none if `user` will be gone. */
function neededBy(user: Item | undefined, facts: Facts, reason: (user: Item) => string): Hold | undefined {
  if (!user || willBeGone(user, facts)) return undefined;
  const keptAs = (item: Item): Hold | undefined => {
    const verdict = judge(item, facts);
    return verdict.is === "kept" ? verdict.hold : hold("wanted", whyUserKeeps(item, facts.args.exclude));
  };
  const whole = user.type === "network-interface" ? facts.userOf(user) : user;
  return onBehalfOf(strongest([keptAs(user), keptAs(whole)]), reason(user));
}

function usageHold(item: Item, facts: Facts): Hold | undefined {
  const usedBy = (user: Item | undefined): Hold | undefined =>
    neededBy(user, facts, (it) => `${formatItem(it)} uses it`);
  switch (item.type) {
    case "instance":
      return protectionHold(item, facts);
    case "load-balancer": {
      const healthy = (facts.targets.get(item.id) ?? []).filter((target) => target.healthy);
      return strongest([protectionHold(item, facts), ...healthy.map((target) => targetHold(target, facts))]);
    }
    case "target-group":
      return strongest(item.balancerIds.map((id) => usedBy(facts.balancers.get(id))));
    case "network-interface":
      return attachmentHold(item, facts);
    case "security-group":
      return strongest([
        associationHold(item, facts),
        ...(facts.users.get(item.id) ?? []).map(usedBy),
        ...(facts.references.get(item.id) ?? []).map((rule) => ruleHold(rule, facts)),
      ]);
    case "security-group-rule":
    case "launch-template":
      return undefined;
  }
}

function protectionHold({ id }: Instance | LoadBalancer, { inventory }: Facts): Hold | undefined {
  const isProtected = inventory.protection.get(id);
  if (isProtected === undefined) return hold("blocked", "its deletion protection has not been read");
  return hold("blocked", isProtected && "it has deletion protection");
}

/** The guard cannot see a group's members in another VPC. */
function associationHold({ id }: SecurityGroup, { inventory }: Facts): Hold | undefined {
  const association = inventory.associations.find(({ groupId }) => groupId === id);
  return hold("blocked", association && `it is associated with ${association.vpcId}`);
}

/** The hold that a rule puts on the group that it names. */
function ruleHold(rule: SecurityGroupRule, facts: Facts): Hold | undefined {
  const own = rule.groupId === rule.referencedGroupId ? undefined : (ownHold(rule, facts) ?? refusalOf(rule, facts));
  if (!own) return undefined;
  // A rule in another account's group, or in one that is not listed, says nothing about who wants the group.
  const holder = facts.groups.get(rule.groupId);
  const cause = own.cause === "wanted" && holder?.ownerId !== facts.inventory.account ? "blocked" : own.cause;
  return { cause, reason: `rule ${rule.id} names it, and stays: ${own.reason}` };
}

function attachmentHold(eni: NetworkInterface, facts: Facts): Hold | undefined {
  // A CNI makes an interface first and attaches it afterwards, so a detached one may be about to be used.
  const madeFor = facts.instances.get(cniMarksOf(eni)?.instanceId ?? "");
  const ofMaker = neededBy(madeFor, facts, ({ id }) => `its instance ${id} exists`);
  if (ofMaker || willBeDetached(eni, facts)) return ofMaker;
  if (eni.instanceId) {
    const reason = `it is attached to ${eni.instanceId}`;
    return neededBy(facts.instances.get(eni.instanceId), facts, () => reason) ?? hold("blocked", reason);
  }
  const trunkId = trunkOf(eni);
  const trunk = facts.interfaces.get(trunkId ?? "");
  if (!trunkId || (trunk && trunkOf(trunk) !== undefined)) return hold("blocked", "it is in use");
  return neededBy(trunk, facts, () => "it is in use");
}

/** The hold that a healthy target puts on its balancer. Health checks lag, so the target may have gone already. */
function targetHold(target: Target, facts: Facts): Hold | undefined {
  const { id } = target;
  const reason = `its target ${id} is healthy, and is not being removed`;
  if (id.startsWith("i-")) return neededBy(facts.instances.get(id), facts, () => reason);
  if (facts.balancerAt(target)) return undefined;
  // A balancer that is a target is in the VPC of its target group, so one that is not listed has been deleted.
  if (!isIP(id)) return hold("blocked", !id.includes(`:${facts.inventory.account}:loadbalancer/app/`) && reason);
  const eni = facts.interfaceWith(id);
  if (!eni) return hold("blocked", !facts.isUnusedAddress(id) && reason);
  return isBalancerInterface(eni) ? hold("blocked", reason) : neededBy(eni, facts, () => reason);
}
