import { isOfCluster, madeFor, markedCause, markKey } from "../../aws/drain-mark";
import type { LoadBalancer } from "../../aws/elb";
import { listOfFew } from "../../core/text";
import type { Item } from "./inventory";
import { formatItem } from "./summary";

const MAX_NAMED = 5;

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
