import type { Cluster } from "../../aws/eks";

export interface NodeGroup {
  readonly name: string;
  readonly version: string;
  readonly status: string;
  readonly amiType: string;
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
  readonly releases: readonly AddonRelease[];
}

export interface FailingInsight {
  readonly id: string;
  readonly name: string;
  readonly version: string | undefined;
  readonly reason: string;
}

export interface ClusterNode {
  readonly name: string;
  readonly kubeletVersion: string;
  readonly nodeGroup: string | undefined;
}

/** An update of the control plane. */
export interface ControlPlaneUpdate {
  readonly id: string;
  readonly type: string;
  /** The version that it moves to, if it is an upgrade. */
  readonly version: string | undefined;
  readonly status: string;
  readonly createdAt: number;
}

export interface Inventory {
  readonly now: number;
  readonly cluster: Cluster;
  /** Those that are running, or have ended since this resource last finished. */
  readonly updates: readonly ControlPlaneUpdate[];
  readonly nodeGroups: readonly NodeGroup[];
  readonly addons: readonly Addon[];
  /** These three are read only when they matter. */
  readonly targetIsOffered: boolean;
  readonly insights: readonly FailingInsight[];
  readonly nodes: readonly ClusterNode[];
}

/** A cluster that is missing or has no endpoint yet has nothing to list. */
export type Live = Inventory | { readonly cluster: Cluster | undefined };
