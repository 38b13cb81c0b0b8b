import type { SweepTarget } from "../../aws/commands";
import type { Cause } from "../../aws/drain-mark";
import type { Cluster } from "../../aws/eks";
import type { Tags } from "../../aws/tags";
import type { FinishedStep, Step } from "../../core/plan";
import type { Intent, Run } from "../../core/run";
import type { CustomObjects } from "./custom-objects";
import type { Eviction } from "./evictions";
import type { GitOpsObject } from "./gitops/edits";
import type { GitOps } from "./gitops/read";
import type { Unpruned } from "./gitops/unpruned";
import type { MissingClass } from "./ingress-class";
import type { Kind } from "./kinds";
import type { NamedKinds } from "./named";
import type { AnyObject, Drainable, ListedObject } from "./objects";
import type { Wave } from "./order";
import type { Args, Outputs } from "./schema";

export interface Memory {
  /** The cluster in which the permissions were last checked. */
  readonly incarnation: string;
}

export interface ClusterFacts {
  /** Differs for a cluster that is created again under the same name. */
  readonly incarnation: string;
  /** Its endpoint and, with EKS, its ARN. */
  readonly addresses: readonly string[];
  readonly deletionProtection: boolean;
  readonly network?: SweepTarget | undefined;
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
  /** The uids of the Argo CD and Flux objects that deploy to another cluster, or may. */
  readonly deployElsewhere: ReadonlySet<string>;
  /** The Flux objects that the drain deletes for their suspended parents. */
  readonly unpruned: Unpruned;
  /** Those of `objects` that were read only because a named object would take them with it. */
  readonly dependents?: readonly Drainable[];
}

/** What the drain has read from a reachable cluster. */
export interface ClusterContents extends ClusterFacts, Basis {
  /** The load balancers that have deletion protection in AWS. */
  readonly protectedIds: readonly string[];
  /** Why AWS would not show the holdings or their protection. */
  readonly denied?: string | undefined;
  /** Read only with `forceEviction`. */
  readonly evictions: readonly Eviction[];
  readonly gitOps: GitOps;
  readonly namedKinds: NamedKinds;
  readonly missingClasses: readonly MissingClass[];
  /** Read only for the first plan of a drain and the last. */
  readonly custom?: CustomObjects | undefined;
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
  readonly objects: readonly AnyObject[];
  /** The objects whose verdicts decide: that same list, or a pod's NodeClaim. */
  readonly judged: readonly Drainable[];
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
  readonly wave: Wave;
  readonly basis: Basis;
  /** The uids of the objects that are kept already. */
  readonly kept: readonly string[];
}

export interface GitOpsWrite {
  readonly kind: "suspend" | "resume";
  readonly object: GitOpsObject;
  /** To suspend an ApplicationSet: the names of its Applications that the drain suspends. */
  readonly applications: readonly string[];
}

export interface WrittenKinds {
  readonly deleted: readonly Kind[];
  readonly suspended: readonly Kind[];
}

/** It checks the caller's rights, by default on all that a drain may write. Its result is what an apply remembers. */
interface PermissionCheck {
  readonly kind: "check";
  readonly only?: WrittenKinds;
}

export type Operation = PermissionCheck | Marking | GitOpsWrite | Deletion | WaveWait;
export type DrainStep = Step<Operation>;
export type Finished = FinishedStep<Operation, Memory | undefined>;
export type DrainRun = Run<Args, Outputs, Memory, Finished>;
export type DrainIntent = Intent<Args, Outputs, Memory, Finished>;
