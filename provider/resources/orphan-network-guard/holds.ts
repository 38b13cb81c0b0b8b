import type { Instance } from "../../aws/ec2-instances";
import type { NetworkInterface, SecurityGroup } from "../../aws/ec2-network";
import type { LoadBalancer } from "../../aws/elb";
import type { Facts } from "./facts";
import type { Item } from "./inventory";
import { whyShared, whySharedOrManaged, whyUserKeeps } from "./keep-reasons";
import { formatItem } from "./schema";
import { clustersOf, clustersOfGroups, cniMarksOf, isKnownByGroups } from "./signatures";

const EKS_PRINCIPAL = "eks.amazonaws.com";

/** Why an item is not deleted. */
export interface Hold {
  readonly reason: string;
  /**
   * It is `wanted` if the user has asked to keep it, or it is someone else's, or such an item needs it. Otherwise it is
   * the cluster's and should go, but AWS has `refused` to delete it, or it is `blocked` in another way.
   */
  readonly cause: "wanted" | "refused" | "blocked";
}

export function hold(cause: Hold["cause"], reason: string | false | undefined): Hold | undefined {
  return reason ? { cause, reason } : undefined;
}

/** The hold on an item that another needs. `other` is that item's own hold, if it has one. */
export function onBehalfOf(other: Hold | undefined, reason: string): Hold {
  return { cause: other?.cause === "wanted" ? "wanted" : "blocked", reason };
}

/** Of several holds a wanted one decides, since the item would stay even without the others. */
export function strongest(holds: readonly (Hold | undefined)[]): Hold | undefined {
  return holds.find((each) => each?.cause === "wanted") ?? holds.find((each) => each !== undefined);
}

/** What keeps an item whatever becomes of the others: its marks, those of its parts and groups, and its manager. */
export function ownHold(item: Item, facts: Facts): Hold | undefined {
  const wanted = whyMarked(item, facts) ?? whyPartIsKept(item, facts);
  return hold("wanted", wanted) ?? hold("blocked", item.operator && `it is managed by ${item.operator}`);
}

/** The nodes and detached interfaces that EKS manages for a deleted Auto Mode cluster. Only EKS can remove them. */
export function leftToEks(facts: Facts): (Instance | NetworkInterface)[] {
  const { inventory, clusterStatus, args } = facts;
  if (clusterStatus) return [];
  return [
    ...inventory.instances.filter(({ state }) => state !== "shutting-down"),
    ...inventory.interfaces.filter(({ detached }) => detached),
  ].filter(
    (item) =>
      item.operator === EKS_PRINCIPAL &&
      clustersOf(item.tags).includes(args.clusterName) &&
      !(whyUserKeeps(item, args.exclude) ?? whyShared(item.tags, args.clusterName) ?? whyForeign(item, facts)),
  );
}

export function refusalOf({ id }: Item, { history }: Facts): Hold | undefined {
  return hold("refused", history.failures.get(id));
}

function whyMarked(item: Item, facts: Facts): string | undefined {
  const { exclude, clusterName } = facts.args;
  const own =
    whyUserKeeps(item, exclude) ??
    facts.whyDrainKept(item) ??
    whySharedOrManaged(item.tags, clusterName) ??
    whyForeign(item, facts);
  if (own) return own;
  const ofGroups = (ids: readonly string[], why: (group: SecurityGroup) => string | undefined): string | undefined =>
    ids.flatMap((id) => {
      const group = facts.groups.get(id);
      const reason = group ? why(group) : "it is not listed in this VPC";
      return reason ? `because of its group ${id}: ${reason}` : [];
    })[0];
  const shared = ({ tags }: SecurityGroup): string | undefined => whyShared(tags, clusterName);
  if (item.type === "network-interface") {
    return isKnownByGroups(item) ? ofGroups(item.groupIds, shared) : whyOtherCilium(item, facts);
  }
  if (item.type !== "security-group-rule") return undefined;
  // A rule that refers to a group without members grants nothing, so it can be revoked even in a shared group. A rule
  // for a CIDR block does grant access, so there it is kept.
  return ofGroups(
    [item.groupId],
    (group) =>
      whyUserKeeps(group, exclude) ?? whyForeign(group, facts) ?? (item.referencedGroupId ? undefined : shared(group)),
  );
}

/** Cilium's name for a cluster is a setting, so another EKS cluster may use this one's. */
function whyOtherCilium(eni: NetworkInterface, { groupById, args }: Facts): string | undefined {
  const clusters = cniMarksOf(eni)?.maker === "Cilium" ? clustersOfGroups(eni, groupById) : [];
  const isOthers = clusters.length > 0 && !clusters.includes(args.clusterName);
  return isOthers ? `its security groups are those of cluster ${clusters[0]}` : undefined;
}

/** The owner of a shared VPC can list what other accounts have in it, but can change none of that. */
function whyForeign(item: Item, { inventory }: Facts): string | undefined {
  return "ownerId" in item && item.ownerId !== inventory.account ? `it belongs to account ${item.ownerId}` : undefined;
}

function whyPartIsKept({ id }: Item, { deletedWith, args }: Facts): string | undefined {
  const part = deletedWith.get(id)?.find((each) => whyUserKeeps(each, args.exclude));
  return part && `${formatItem(part)} would be deleted with it, and ${whyUserKeeps(part, args.exclude)}`;
}

/**
 * Extends the holds on balancers to those that are chained to them, as a network balancer is to the application
 * balancer that is its target. One that stays keeps each balancer behind it, and each for which it is a healthy target.
 * The dependency runs both ways, so it is followed from the balancers that stay, and not from the one that is judged.
 */
export function withChainedBalancers(own: ReadonlyMap<LoadBalancer, Hold>, facts: Facts): Map<LoadBalancer, Hold> {
  const links = facts.inventory.balancers.flatMap((front) =>
    (facts.targets.get(front.id) ?? []).flatMap((target) => {
      const back = facts.balancerAt(target);
      if (!back) return [];
      const toBack = { from: front, to: back, reason: `it is a target of ${formatItem(front)}` };
      const toFront = {
        from: back,
        to: front,
        reason: `its target ${formatItem(back)} is healthy, and is not being removed`,
      };
      return target.healthy ? [toBack, toFront] : [toBack];
    }),
  );
  const linksFrom = Map.groupBy(links, ({ from }) => from);
  const holds = new Map(own);
  // A map's iterator also visits the entries that are added meanwhile.
  for (const [balancer, hold] of holds) {
    for (const { to, reason } of linksFrom.get(balancer) ?? []) {
      if (!holds.has(to)) holds.set(to, onBehalfOf(hold, reason));
    }
  }
  return holds;
}
