import { managerByTag, type Tags } from "../../aws/tags";
import { findKeepTag, isExcluded } from "../../core/keep";
import type { Item, Keepable } from "./inventory";
import { clustersOf, EKS_TAG, OWNERSHIP_TAG, objectOf } from "./signatures";

/** Every way in which `exclude` can name the item. */
export function namesOf({ id, name, tags, hostname }: Keepable): string[] {
  return [id, name, tags.Name, hostname, objectOf(tags)].filter((each) => each !== undefined);
}

/** How the user has asked for the item to be kept. */
export function whyUserKeeps(item: Keepable, exclude: readonly string[]): string | undefined {
  if (isExcluded(exclude, namesOf(item))) return 'it is in "exclude"';
  const keepTag = findKeepTag(item.tags);
  return keepTag && `it is tagged ${keepTag}`;
}

/** Why the item may belong to someone other than this cluster's controllers. */
export function whySharedOrManaged({ tags, operator }: Item, cluster: string): string | undefined {
  // EKS puts its own tag on the cluster's security group and on every node, so that tag names no manager.
  const { [EKS_TAG]: _, ...rest } = tags;
  const manager = operator ?? managerByTag(rest);
  return whyShared(tags, cluster) ?? (manager && `it is managed by ${manager}`);
}

export function whyShared(tags: Tags, cluster: string): string | undefined {
  const ownership = tags[OWNERSHIP_TAG + cluster] ?? "owned";
  if (ownership !== "owned") return `it is tagged ${OWNERSHIP_TAG}${cluster}=${ownership}`;
  const other = clustersOf(tags).find((name) => name !== cluster);
  return other === undefined ? undefined : `it also has the mark of cluster ${other}`;
}
