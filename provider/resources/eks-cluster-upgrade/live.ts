import type { Cluster } from "../../aws/eks";
import type { UpdateLog } from "../../cluster/updates";
import type { Intent, Run } from "../../core/legacy";
import type { Args, Memory, Outputs } from "./schema";
import type { Step } from "./step";

export interface NodeGroup {
  readonly name: string;
  readonly version: string;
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
}

export interface Addon {
  readonly name: string;
  readonly version: string;
  readonly status: string;
  readonly modifiedAt: number;
  readonly roleArn?: string | undefined;
  readonly releases: readonly AddonRelease[];
}

export interface Insight {
  readonly id: string;
  readonly name: string;
  readonly status: string;
  readonly version: string | undefined;
  readonly reason: string;
}

export interface ClusterNode {
  readonly name: string;
  readonly kubeletVersion: string;
  readonly nodeGroup: string | undefined;
}

/** An update that moves the control plane, a node group or an add-on to a version. */
export interface VersionChange {
  readonly id: string;
  readonly type: string;
  readonly version: string;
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
  /** The changes of each node group and add-on that would catch up with the control plane. */
  readonly partHistories: readonly (Pick<Step, "part" | "name"> & Pick<Inventory, "history">)[];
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
  /** The ids of the control plane's updates that have ended. */
  readonly endedUpdates: readonly string[];
  /** What is wrong with each failing health check. It is read only for the first plan. */
  readonly failingChecks: readonly string[];
  readonly log: UpdateLog;
}

/** What a run has done. A run that resumes starts without it, and checks again. */
export interface Done {
  /** When the run began, and the control plane's version and ended updates then. */
  readonly began: {
    readonly at: number;
    readonly version: string | undefined;
    readonly endedUpdates: readonly string[];
  };
  /** The log is kept between plans, so that each update is described only once. */
  readonly log: UpdateLog;
  /** The steps that were taken, in words. */
  readonly taken: readonly string[];
  /** How many updates that others started this run has waited for. */
  readonly waitedOut: number;
  /** The `controlPlaneRevision` of the cluster when its endpoint was last found stable. */
  readonly stableAt?: string;
  /** How many steps had been taken when the health checks last passed, and when the insights were last refreshed. */
  readonly healthyAfter?: number | undefined;
  readonly refreshedAfter?: number | undefined;
  /** The version at which the cluster has soaked. */
  readonly soakedAt?: string;
}

export type UpgradeRun = Run<Args, Outputs, Memory, Done>;
export type UpgradeIntent = Intent<Args, Outputs, Memory, Done>;

/** A string that changes with each update of the control plane. */
export function controlPlaneRevision({ cluster, endedUpdates }: Pick<Live, "cluster" | "endedUpdates">): string {
  return `${cluster?.incarnation} ${cluster?.version} ${endedUpdates.length}`;
}
