import { BlockList, isIP, isIPv6, SocketAddress } from "node:net";
import type { Instance } from "../../aws/ec2-instances";
import type { NetworkInterface, SecurityGroup, SecurityGroupRule } from "../../aws/ec2-network";
import { interfaceDescription, type LoadBalancer, type Target } from "../../aws/elb";
import { OWNERSHIP_TAG } from "../../aws/tags";
import { indexBy } from "../../core/values";
import { type Inventory, type Item, itemsOf, type Keepable } from "./inventory";
import { keptByDrain, whySharedOrManaged } from "./keep-reasons";
import type { Args } from "./schema";
import { clustersOf, hasSignature } from "./signatures";

/** What this run has learnt by deleting. */
export interface History {
  /** By id, every item that a delete was sent for. */
  readonly sent: ReadonlyMap<string, Item>;
  /** The ids of the items whose delete AWS accepted. A listing may still show them for a while. */
  readonly accepted: ReadonlySet<string>;
  /** AWS's error message, by the id of the item that it refused to delete. */
  readonly failures: ReadonlyMap<string, string>;
  /**
   * The interfaces that this run has set out to remove. A balancer reports their addresses as healthy for a while
   * afterwards.
   */
  readonly removedInterfaces: readonly NetworkInterface[];
}

/** Everything that a verdict depends on, indexed for look-up. */
export class Facts {
  readonly instances: ReadonlyMap<string, Instance>;
  readonly interfaces: ReadonlyMap<string, NetworkInterface>;
  readonly groups: ReadonlyMap<string, SecurityGroup>;
  readonly balancers: ReadonlyMap<string, LoadBalancer>;
  readonly balancersByName: ReadonlyMap<string, LoadBalancer[]>;
  readonly balancerByInterfaceDescription: ReadonlyMap<string, LoadBalancer>;
  /** By group id: the interfaces and balancers that use the group. */
  readonly users: ReadonlyMap<string, readonly (NetworkInterface | LoadBalancer)[]>;
  /** By group id: the rules that name the group. */
  readonly references: ReadonlyMap<string | undefined, readonly SecurityGroupRule[]>;
  /** By an item's id: what AWS deletes together with it. */
  readonly deletedWith: ReadonlyMap<string | undefined, readonly Keepable[]>;
  readonly whyDrainKept: (item: Item) => string | undefined;
  readonly interfaceWith: (address: string) => NetworkInterface | undefined;
  /** For an address that no listed interface has, whether that proves that nothing uses it. */
  readonly isUnusedAddress: (address: string) => boolean;
  /** By a balancer's id: its own targets and those of its target groups, as far as they were read. */
  readonly targets: ReadonlyMap<string, readonly Target[]>;
  /** The running nodes that are not leftovers of Karpenter. They show that some cluster of this name still exists. */
  readonly liveNodes: readonly Instance[];

  constructor(
    readonly inventory: Inventory,
    readonly args: Pick<Args, "clusterName" | "exclude">,
    /** The status that EKS reports. Unset if there is no such cluster. */
    readonly clusterStatus: string | undefined,
    readonly history: History,
  ) {
    const { instances, interfaces, groups, balancers, rules, volumes, vpc, account } = inventory;
    this.instances = byId(instances);
    this.interfaces = byId(interfaces);
    this.groups = byId(groups);
    this.balancers = byId(balancers);
    this.balancersByName = Map.groupBy(balancers, ({ name }) => name);
    this.balancerByInterfaceDescription = new Map(balancers.map((each) => [interfaceDescription(each), each]));
    this.users = indexBy([...balancers, ...interfaces], ({ groupIds }) => groupIds);
    const targetGroups = indexBy(inventory.targetGroups, ({ balancerIds }) => balancerIds);
    const targetsOf = ({ id }: Item): readonly Target[] => inventory.targets.get(id) ?? [];
    this.targets = new Map(
      balancers.map((each) => [each.id, [each, ...(targetGroups.get(each.id) ?? [])].flatMap(targetsOf)]),
    );
    this.references = Map.groupBy(rules, ({ referencedGroupId }) => referencedGroupId);
    this.deletedWith = Map.groupBy([...interfaces, ...volumes, ...rules], (part) => {
      if (part.type === "security-group-rule") return part.groupId;
      if (part.type === "volume" || (part.instanceId && part.deleteOnTermination)) return part.instanceId;
      return part.operator && this.balancerByInterfaceDescription.get(part.description)?.id;
    });
    this.whyDrainKept = keptByDrain(itemsOf(inventory), this.balancerByInterfaceDescription, args.clusterName);
    this.interfaceWith = byAddress(interfaces);
    // In a shared VPC only the owner can list other accounts' interfaces, so only it can tell that an address is
    // unused.
    const isListable = inCidrs(vpc.ownerId === account ? vpc.cidrs : []);
    const removed = byAddress(history.removedInterfaces);
    this.isUnusedAddress = (address) => isListable(address) || removed(address) !== undefined;
    this.liveNodes = instances.filter((instance) => isLiveNode(instance, args.clusterName));
  }

  readonly groupById = (id: string): SecurityGroup | undefined => this.groups.get(id);

  /** The listed balancer that ELB made this interface for. */
  balancerOf(eni: NetworkInterface | undefined): LoadBalancer | undefined {
    return eni && isBalancerInterface(eni) ? this.balancerByInterfaceDescription.get(eni.description) : undefined;
  }

  /** The listed balancer that a target is, by its ARN or by one of its addresses. */
  balancerAt({ id }: Target): LoadBalancer | undefined {
    return id.startsWith("arn:")
      ? this.balancers.get(id)
      : this.balancerOf(isIP(id) ? this.interfaceWith(id) : undefined);
  }

  /** The balancer or the instance that has the interface, or else the interface itself. */
  userOf(eni: NetworkInterface): Item {
    return this.balancerOf(eni) ?? this.instances.get(eni.instanceId ?? "") ?? eni;
  }
}

export function isBalancerInterface({ operator, description }: NetworkInterface): boolean {
  return operator !== undefined && description.startsWith("ELB ");
}

function isLiveNode(instance: Instance, cluster: string): boolean {
  if (!["pending", "running"].includes(instance.state)) return false;
  // People tag bastions and the like as shared with a cluster, so that value is no sign of a node.
  const { [OWNERSHIP_TAG + cluster]: ownership, ...rest } = instance.tags;
  const tags = ownership === "shared" ? rest : instance.tags;
  if (!clustersOf(tags).includes(cluster)) return false;
  // What EKS itself manages belongs to no cluster outside EKS.
  if (instance.operator) return ownership === "owned";
  return !hasSignature(instance, cluster) || whySharedOrManaged(tags, cluster) !== undefined;
}

function byId<Item extends { readonly id: string }>(items: readonly Item[]): Map<string, Item> {
  return new Map(items.map((item) => [item.id, item]));
}

const familyOf = (address: string): "ipv4" | "ipv6" => (isIPv6(address) ? "ipv6" : "ipv4");

/** An IPv6 address can be written in many ways, so addresses are compared in one canonical form. */
function canonical(address: string): string {
  return isIPv6(address) ? new SocketAddress({ address, family: "ipv6" }).address : address;
}

function inCidrs(cidrs: readonly string[]): (address: string) => boolean {
  const blocks = new BlockList();
  for (const cidr of cidrs) {
    const [network = "", length] = cidr.split("/");
    blocks.addSubnet(network, Number(length), familyOf(network));
  }
  return (address) => blocks.check(address, familyOf(address));
}

/** Finds the interface that has an IP address, as one of its own or within a delegated prefix. */
function byAddress(interfaces: readonly NetworkInterface[]): (address: string) => NetworkInterface | undefined {
  const exact = new Map(
    interfaces.flatMap((eni) => eni.addresses.map((address) => [canonical(address), eni] as const)),
  );
  const delegated = interfaces
    .filter(({ prefixes }) => prefixes.length > 0)
    .map((eni) => ({ eni, has: inCidrs(eni.prefixes) }));
  return (address) => exact.get(canonical(address)) ?? delegated.find(({ has }) => has(address))?.eni;
}
