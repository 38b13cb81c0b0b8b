import { isOfCluster, madeFor, markedCause, markKey } from "../../aws/drain-mark";
import type { LoadBalancer } from "../../aws/elb";
import { managerByTag, OWNERSHIP_TAG, type Tags } from "../../aws/tags";
import { findKeepTag, isExcluded } from "../../core/keep";
import { listOfFew } from "../../core/text";
import { quotedArgument } from "../../core/wording";
import type { Item, Keepable } from "./inventory";
import { formatItem } from "./schema";
import { clustersOf, EKS_TAG, objectOf } from "./signatures";

const MAX_NAMED = 5;

/** Every way in which `exclude` can name the item. */
export function namesOf({ id, name, tags, hostname }: Keepable): string[] {
  return [id, name, tags.Name, hostname, objectOf(tags)].filter((each) => each !== undefined);
}

/** How the user has asked for the item to be kept. */
export function whyUserKeeps(item: Keepable, exclude: readonly string[]): string | undefined {
  if (isExcluded(exclude, namesOf(item))) return `it is in ${quotedArgument("exclude")}`;
  const keepTag = findKeepTag(item.tags);
  return keepTag && `it is tagged ${keepTag}`;
}

/** Why the tags say that the item may belong to someone other than this cluster's controllers. */
export function whySharedOrManaged(tags: Tags, cluster: string): string | undefined {
  // EKS puts its own tag on the cluster's security group and on every node, so that tag names no manager.
  const { [EKS_TAG]: _, ...rest } = tags;
  const manager = managerByTag(rest);
  return whyShared(tags, cluster) ?? (manager && `it is managed by ${manager}`);
}

export function whyShared(tags: Tags, cluster: string): string | undefined {
  const ownership = tags[OWNERSHIP_TAG + cluster] ?? "owned";
  if (ownership !== "owned") return `it is tagged ${OWNERSHIP_TAG}${cluster}=${ownership}`;
  const other = clustersOf(tags).find((name) => name !== cluster);
  return other === undefined ? undefined : `it also has the mark of cluster ${other}`;
}

/**
 * Says why an item stays because a drain has kept its Kubernetes object. One mark covers all that was made for that
 * object, such as the nodes that a kept NodePool has launched since.
 */
export function keptByDrain(
  items: readonly Item[],
  balancerByInterfaceDescription: ReadonlyMap<string, LoadBalancer>,
  cluster: string,
): (item: Item) => string | undefined {
  // A launch template is marked for its node class, so its mark says nothing of the NodePool in its tags.
  const objectOf = ({ type, id, tags }: Item): string =>
    (type !== "launch-template" && isOfCluster(tags, cluster) && madeFor(tags)) || id;
  const marked = Map.groupBy(
    items.filter(({ tags }) => markedCause(tags)),
    (item) =>
      objectOf((item.type === "network-interface" && balancerByInterfaceDescription.get(item.description)) || item),
  );
  return (item) => {
    const tags = marked.get(objectOf(item))?.map((each) => `${markKey(each.tags)} from ${formatItem(each)}`);
    return tags && `a drain has kept it. To release it, remove the tag ${listOfFew(tags, MAX_NAMED)}`;
  };
}
