import type { Instance, InstanceVolume, LaunchTemplate } from "../../aws/ec2-instances";
import type { NetworkInterface, SecurityGroup, SecurityGroupRule, Vpc, VpcAssociation } from "../../aws/ec2-network";
import type { LoadBalancer, TargetGroup } from "../../aws/elb";

export type Item =
  Instance | LoadBalancer | TargetGroup | NetworkInterface | SecurityGroupRule | SecurityGroup | LaunchTemplate;

/** What a user can ask the guard to keep. It deletes no volume itself, but an instance takes its volumes with it. */
export type Keepable = Item | InstanceVolume;

/** These take a request for each item, so they are read only for instances and balancers that have a signature. */
export interface Details {
  readonly deletionProtection: boolean;
  readonly healthyTargets: readonly string[];
}

/** What is in the VPC. While the cluster exists, only what is needed to judge interfaces may have been listed. */
export interface Inventory {
  readonly vpc: Vpc;
  /** The account that listed it. */
  readonly account: string;
  readonly instances: readonly Instance[];
  readonly balancers: readonly LoadBalancer[];
  readonly targetGroups: readonly TargetGroup[];
  readonly interfaces: readonly NetworkInterface[];
  /** Those of the instances that have a signature. */
  readonly volumes: readonly InstanceVolume[];
  /** The rules of the security groups that may be leftovers, or refer to one. */
  readonly rules: readonly SecurityGroupRule[];
  readonly groups: readonly SecurityGroup[];
  readonly associations: readonly VpcAssociation[];
  /** The cluster's launch templates, except those that launch into another VPC. */
  readonly templates: readonly LaunchTemplate[];
  readonly details: ReadonlyMap<string, Details>;
}

/** In the order in which a sweep deletes them. */
export function itemsOf(inventory: Inventory): Item[] {
  const { instances, balancers, targetGroups, interfaces, rules, groups, templates } = inventory;
  return [...instances, ...balancers, ...targetGroups, ...interfaces, ...rules, ...groups, ...templates];
}
