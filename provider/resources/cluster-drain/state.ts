import type { Tags } from "../../aws/tags";
import type { FinishedStep } from "../../core/plan";
import type { Intent, Run } from "../../core/run";
import type { Eviction } from "./evictions";
import type { DrainedKind } from "./kinds";
import type { AnyObject, Drainable, ListedObject } from "./objects";
import type { Args, Outputs } from "./schema";

export interface Memory {
  /** The cluster in which the permissions were last checked. */
  readonly incarnation: string;
}

export interface ClusterFacts {
  /** Differs for a cluster that is created again under the same name. */
  readonly incarnation: string;
  readonly deletionProtection: boolean;
}

/** What the drain has read from a reachable cluster. */
export interface ClusterContents extends ClusterFacts {
  readonly objects: readonly Drainable[];
  /** The classes of Ingresses and Gateways, and their parameters. This and all below are read only for a destroy. */
  readonly settings: readonly ListedObject[];
  /** The DNS names of the load balancers that have deletion protection in AWS. */
  readonly protectedHostnames: readonly string[];
  /** By DNS name, the tags that the load balancers have in AWS. Unset if AWS was not asked. */
  readonly awsTags?: ReadonlyMap<string, Tags> | undefined;
  /** Read only with `forceEviction`. */
  readonly evictions: readonly Eviction[];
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

export type Operation =
  /** Checks that the caller may drain these kinds. Its result is what a create or an update remembers. */
  | { readonly kind: "check"; readonly kinds: readonly DrainedKind[] }
  | { readonly kind: "delete"; readonly object: AnyObject }
  | { readonly kind: "wait"; readonly wave: readonly Drainable[] };

export type Finished = FinishedStep<Operation, Memory | undefined>;
export type DrainRun = Run<Args, Outputs, Memory, Finished>;
export type DrainIntent = Intent<Args, Outputs, Memory, Finished>;
