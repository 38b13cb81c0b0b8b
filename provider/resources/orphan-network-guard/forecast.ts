import { Facts } from "./facts";
import type { Item } from "./inventory";
import { whySharedOrManaged } from "./keep-reasons";
import { hasSignature } from "./signatures";
import { triage, wavesOf } from "./waves";

/**
 * The most that a sweep would delete once the cluster is gone, in order. The destroy that removes the cluster also
 * removes its nodes and pods, and perhaps other users of its security groups. So this assumes that only leftovers will
 * still use anything.
 */
export function orphansOnceGone({ inventory, args, groups, deletedWith }: Facts): Item[] {
  const { clusterName } = args;
  const instances = inventory.instances.filter(
    (each) => hasSignature(each, clusterName) && !whySharedOrManaged(each, clusterName),
  );
  const balancers = inventory.balancers.filter((each) => hasSignature(each, clusterName));
  const parts = new Set([...instances, ...balancers].flatMap(({ id }) => deletedWith.get(id) ?? []));
  const interfaces = inventory.interfaces.filter(
    (eni) => parts.has(eni) || (!eni.deleteOnTermination && hasSignature(eni, clusterName, (id) => groups.get(id))),
  );
  const details = new Map([...inventory.details].map(([id, each]) => [id, { ...each, healthyTargets: [] }]));
  const later = new Facts({ ...inventory, instances, interfaces, balancers, details }, args, undefined);
  return wavesOf(triage(later), later).flatMap((wave) => (wave.action === "delete" ? wave.items : []));
}
