import type { Cluster } from "../../aws/eks";
import type { Findings } from "../../core/plan";
import type { ClusterNode } from "./other-nodes";
import type { Seen } from "./step";

export interface NodeGroup {
  readonly name: string;
  readonly version: string;
  /** The release of its image, such as "1.34.1-20260101". */
  readonly release?: string | undefined;
  readonly status: string;
  readonly amiType: string;
  /** The codes of its health issues. */
  readonly issues: readonly string[];
}

export interface AddonRelease {
  readonly version: string;
  /** The Kubernetes versions that it runs on, and those of them for which it is EKS's default. */
  readonly compatibleWith: readonly string[];
  readonly defaultFor: readonly string[];
  /** Those of them on which EKS will not install it, because this cluster's platform version is too old. */
  readonly needsNewerPlatformOn?: readonly string[];
}

export interface Addon {
  readonly name: string;
  readonly version: string;
  readonly status: string;
  readonly modifiedAt: number;
  readonly roleArn?: string | undefined;
  /** The code of its first health issue. */
  readonly issueCode?: string | undefined;
  /** As JSON or YAML. They may hold secrets, so no message quotes them. */
  readonly configurationValues?: string | undefined;
  readonly releases: readonly AddonRelease[];
}

export interface Insight {
  readonly id: string;
  readonly name: string;
  readonly status: string;
  readonly version: string | undefined;
  readonly reason: string;
}

/** An update that moves the control plane, a node group or an add-on to a version. */
export interface VersionChange {
  readonly id: string;
  readonly type: string;
  readonly version: string;
  /** The image that a node group moves to. */
  readonly release?: string | undefined;
  readonly status: string;
  readonly createdAt: number;
}

export interface Inventory {
  /** The time of the read, by AWS's clock. */
  readonly now: number;
  readonly cluster: Cluster;
  readonly region: string;
  /** Whether any update of the control plane is running, and the ids of those that have ended. */
  readonly isUpdating: boolean;
  readonly endedUpdates: readonly string[];
  /** The control plane's changes that are running, or have ended since this resource last finished. Oldest first. */
  readonly history: readonly VersionChange[];
  /** The changes of each node group and add-on that would catch up with the control plane, by its subject. */
  readonly partHistories: ReadonlyMap<string, readonly VersionChange[]>;
  readonly nodeGroups: readonly NodeGroup[];
  readonly addons: readonly Addon[];
  /** What EKS offers of each pinned add-on that the cluster does not have. */
  readonly uninstalled: readonly Pick<Addon, "name" | "releases">[];
  /** The next three are read only if the plan needs them. Otherwise they are `true` or empty. */
  readonly targetIsOffered: boolean;
  readonly insights: readonly Insight[];
  readonly nodes: readonly ClusterNode[];
}

export interface Live {
  readonly cluster: Cluster | undefined;
  /** Unset for a cluster that is missing or has no endpoint yet. */
  readonly inventory: Inventory | undefined;
  readonly now: number;
  /** What is wrong with each failing health check. It is read only before the first step. */
  readonly failingChecks: readonly string[];
  /** What was read to check the moves that remain, before the first of them is made. */
  readonly findings?: readonly Findings[];
}

/** The version that a running update is taking the control plane to. */
export function runningUpgradeVersion({ history }: Inventory): string | undefined {
  return history.find(({ status, type }) => status === "InProgress" && type === "VersionUpdate")?.version;
}

/** A string that changes with each update of the control plane. */
export function revisionOf({ incarnation, version }: Cluster, endedUpdates: number): string {
  return `${incarnation} ${version} ${endedUpdates}`;
}

/** The error's message, if the cluster that a step was planned for no longer exists. */
export function clusterWasReplaced(seen: Seen, incarnation: string | undefined): string | undefined {
  if (seen.incarnation === undefined || seen.incarnation === incarnation) return undefined;
  return `the cluster was ${incarnation ? "re-created" : "deleted"} during the upgrade.`;
}
