import type { Cause } from "../../aws/drain-mark";
import type { Cluster } from "../../aws/eks";
import type { Tags } from "../../aws/tags";
import type { FinishedStep, Step } from "../../core/plan";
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

/** Something in AWS that exists for a Kubernetes object. */
export interface Holding {
  readonly type:
    | "load balancer"
    | "network interface"
    | "target group"
    | "security group"
    | "instance"
    | "volume"
    | "launch template";
  readonly id: string;
  readonly hostname?: string;
  readonly tags: Tags;
  /** It lives and ends with another holding. So its keep tag counts, but it needs no mark of its own. */
  readonly isPart?: boolean;
}

/** An ARN is shortened to its end, which holds the name. */
export function holdingInWords({ type, id, hostname }: Holding): string {
  return `${type} ${hostname || id.replace(/^arn:[^/]*\//, "")}`;
}

/** By the object's uid. */
export type Holdings = ReadonlyMap<string, readonly Holding[]>;

/** All that decides which objects are kept. */
export interface Basis {
  readonly objects: readonly Drainable[];
  /** The classes of Ingresses and Gateways, and their parameters. This and the holdings are read only for a destroy. */
  readonly settings: readonly ListedObject[];
  readonly holdings: Holdings;
}

/** What the drain has read from a reachable cluster. */
export interface ClusterContents extends ClusterFacts, Basis {
  /** The load balancers that have deletion protection in AWS. */
  readonly protectedIds: readonly string[];
  /** Why AWS would not show the holdings or their protection. */
  readonly denied?: string | undefined;
  /** Read only with `forceEviction`. */
  readonly evictions: readonly Eviction[];
}

export interface Live {
  /** The user has asked for this cluster to be drained. */
  readonly confirmed: boolean;
  readonly gone: boolean;
  /** Unset if the cluster is gone, or has no endpoint. */
  readonly contents?: ClusterContents | undefined;
  /** Set if the cluster exists and has no endpoint. */
  readonly cluster?: Cluster | undefined;
}

export interface Deletion {
  readonly kind: "delete";
  readonly object: AnyObject;
  /** The object whose verdict decides: the object itself, or a pod's NodeClaim. */
  readonly judged: Drainable;
  readonly basis: Basis;
}

/** Without a cause the mark is removed. */
export interface Marking {
  readonly kind: "mark";
  readonly holdings: readonly Holding[];
  readonly cause: Cause | undefined;
}

export interface WaveWait {
  readonly kind: "wait";
  readonly wave: readonly Drainable[];
  readonly settings: readonly ListedObject[];
  /** The uids of the objects that are kept already. */
  readonly kept: readonly string[];
}

/** It checks that the caller may drain these kinds. Its result is what a create or an update remembers. */
interface PermissionCheck {
  readonly kind: "check";
  readonly kinds: readonly DrainedKind[];
}

export type Operation = PermissionCheck | Marking | Deletion | WaveWait;
export type DrainStep = Step<Operation>;
export type Finished = FinishedStep<Operation, Memory | undefined>;
export type DrainRun = Run<Args, Outputs, Memory, Finished>;
export type DrainIntent = Intent<Args, Outputs, Memory, Finished>;
