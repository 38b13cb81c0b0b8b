import type { Tags } from "../../aws/tags";
import type { Intent, Run } from "../../core/legacy";
import type { Eviction } from "./evictions";
import type { Drainable, ListedObject } from "./objects";
import type { Args, Outputs } from "./schema";

export interface Memory {
  /** The cluster in which the permissions were last checked. */
  readonly incarnation: string;
}

/** What the drain has read from a reachable cluster. */
export interface ClusterContents {
  /** Differs for a cluster that is created again under the same name. */
  readonly incarnation: string;
  readonly deletionProtection: boolean;
  readonly objects: readonly Drainable[];
  /**
   * The classes of Ingresses and Gateways, and their parameters. This and the fields below are read only for a destroy.
   */
  readonly settings: readonly ListedObject[];
  /** The DNS names of the load balancers that have deletion protection in AWS. */
  readonly protectedHostnames: readonly string[];
  /** By DNS name, the tags that the load balancers have in AWS. Unset if AWS was not asked. */
  readonly awsTags?: ReadonlyMap<string, Tags> | undefined;
  /** These two are read only with `forceEviction`. */
  readonly evictions: readonly Eviction[];
  readonly taintedNodes: readonly string[];
}

export interface Live {
  /** The user has asked for this cluster to be drained. */
  readonly confirmed: boolean;
  readonly gone: boolean;
  /** Unset if the cluster is gone, or has no endpoint. */
  readonly contents?: ClusterContents | undefined;
  /** Why a destroy that is not confirmed could not read the contents. */
  readonly unreadable?: string | undefined;
}

export interface Done {
  /** Set once a create or an update has checked its permissions. */
  readonly checked?: Memory;
  /** By `identityOf`: in how many rounds such an object has been deleted. */
  readonly deletions: ReadonlyMap<string, number>;
  /** The number of rounds that have deleted something other than pods. */
  readonly rounds: number;
}

export type DrainRun = Run<Args, Outputs, Memory, Done>;
export type DrainIntent = Intent<Args, Outputs, Memory, Done>;
