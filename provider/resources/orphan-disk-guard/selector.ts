import type { ArgumentProblem } from "../../core/errors";
import { matchesName } from "../../core/keep";
import type { Rule } from "../../core/resource";
import type { Disk, Selector } from "./disk";
import { mentionsCluster } from "./reclaim";
import type { Args } from "./schema";

const GCE_LABEL_KEY = /^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$/u;
const GCE_LABEL_VALUE = /^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u;

export function matches(disk: Disk, { zones, names, tags = {}, clusterName }: Selector): boolean {
  return (
    (!zones || [disk.zone, ...(disk.replicaZones ?? [])].some((zone) => zones.includes(zone))) &&
    (!names || names.some((pattern) => matchesName(pattern, disk.name))) &&
    Object.entries(tags).every(([key, value]) => Object.hasOwn(disk.tags, key) && disk.tags[key] === value) &&
    (clusterName === undefined || mentionsCluster(disk, clusterName))
  );
}

const when = (wrong: unknown, path: string, message: string): ArgumentProblem[] => (wrong ? [{ path, message }] : []);

export const selectorRules: readonly Rule<Args>[] = [
  {
    reads: ["names", "tags", "clusterName"],
    check: ({ names, tags, clusterName }) =>
      when(!names && !tags && !clusterName, "names", 'is required unless "tags" or "clusterName" selects the disks'),
  },
  {
    reads: ["cloud", "project"],
    check: ({ cloud, project }) => [
      ...when(cloud === "gcp" && !project, "project", 'is required when cloud is "gcp"'),
      ...when(cloud === "aws" && project, "project", 'applies only when cloud is "gcp"'),
    ],
  },
  {
    reads: ["cloud", "clusterName"],
    check: ({ cloud, clusterName }) =>
      when(cloud === "gcp" && clusterName, "clusterName", 'names an EKS cluster, so it needs cloud "aws"'),
  },
  {
    reads: ["cloud", "tags"],
    check: ({ cloud, tags = {} }) =>
      Object.entries(tags).flatMap(([key, value]) =>
        cloud === "gcp"
          ? when(
              !GCE_LABEL_KEY.test(key) || !GCE_LABEL_VALUE.test(value),
              `tags.${key}`,
              "is not a GCE label: up to 63 lower-case letters, digits, - and _, the key starting with a letter",
            )
          : when(
              key.length > 128 || value.length > 256,
              `tags.${key}`,
              "is not an EBS tag: a key has up to 128 characters, and a value up to 256",
            ),
      ),
  },
];
