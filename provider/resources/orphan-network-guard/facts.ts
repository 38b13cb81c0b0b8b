import type { Instance } from "../../aws/ec2-instances";
import type { NetworkInterface, SecurityGroup, SecurityGroupRule } from "../../aws/ec2-network";
import { interfaceDescription, type LoadBalancer } from "../../aws/elb";
import { byAddress, inCidrs } from "./addresses";
import type { Inventory } from "./inventory";
import { whyNotItsAlone } from "./marks";
import type { Args } from "./schema";
import { clustersOf, hasSignature } from "./signatures";

/** What this run has learnt by deleting. */
export interface History {
  /** AWS's refusal, by the id of what it would not delete. */
  readonly failures: ReadonlyMap<string, string>;
  /** The interfaces that were to be removed. A balancer calls their addresses healthy for a while after they are. */
  readonly removedInterfaces: readonly NetworkInterface[];
}

export const NO_HISTORY: History = { failures: new Map(), removedInterfaces: [] };

/** All that a verdict rests on, indexed. */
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
  readonly interfaceWith: (address: string) => NetworkInterface | undefined;
  /** Of an address that no listed interface has: whether that proves that nothing answers there. */
  readonly isVacant: (address: string) => boolean;
  /** A running node that Karpenter did not leave. It shows that some cluster of this name is alive. */
  readonly liveNode: Instance | undefined;

  constructor(
    readonly inventory: Inventory,
    readonly args: Pick<Args, "clusterName" | "exclude">,
    /** What EKS says of the cluster. Unset if it says that there is none. */
    readonly clusterStatus: string | undefined,
    readonly history: History = NO_HISTORY,
  ) {
    const { instances, interfaces, groups, balancers, rules, vpc, account } = inventory;
    this.instances = byId(instances);
    this.interfaces = byId(interfaces);
    this.groups = byId(groups);
    this.balancers = byId(balancers);
    this.balancersByName = Map.groupBy(balancers, ({ name }) => name);
    this.balancerByInterfaceDescription = new Map(balancers.map((each) => [interfaceDescription(each), each]));
    this.users = byGroup([...balancers, ...interfaces]);
    this.references = Map.groupBy(rules, ({ referencedGroupId }) => referencedGroupId);
    this.interfaceWith = byAddress(interfaces);
    // In a shared VPC only the owner can list the interfaces of other accounts.
    const inSight = inCidrs(vpc.ownerId === account ? vpc.cidrs : []);
    const removed = byAddress(history.removedInterfaces);
    this.isVacant = (address) => inSight(address) || removed(address) !== undefined;
    this.liveNode = instances.find((instance) => isLiveNode(instance, args.clusterName));
  }
}

function isLiveNode(instance: Instance, cluster: string): boolean {
  if (!["pending", "running"].includes(instance.state) || !clustersOf(instance.tags).includes(cluster)) return false;
  return !hasSignature(instance, cluster) || whyNotItsAlone(instance, cluster) !== undefined;
}

function byId<Item extends { readonly id: string }>(items: readonly Item[]): Map<string, Item> {
  return new Map(items.map((item) => [item.id, item]));
}

function byGroup<User extends { readonly groupIds: readonly string[] }>(users: readonly User[]): Map<string, User[]> {
  const found = new Map<string, User[]>();
  for (const user of users) {
    for (const id of user.groupIds) if (!found.get(id)?.push(user)) found.set(id, [user]);
  }
  return found;
}
