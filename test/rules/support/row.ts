import type { Resource } from "../../../provider/core/resource";
import type { Values } from "../../../provider/core/values";
import type { Cluster, ClusterOptions } from "../../sandbox";
import type { World } from "./setup";

/** Where one test of one row runs. */
export interface Place {
  world: World;
  /** Unique to the test. It is the cluster's name, and serves for whatever else needs one. */
  name: string;
  /** For a row that has `cluster`. */
  cluster: Cluster;
}

type At<Result = unknown> = (place: Place) => Result | Promise<Result>;

/** A live state in which a create, with `inputs` laid over the row's, can only fail. */
export interface Obstruction {
  what: string;
  cause: At;
  inputs?: Values;
  says: RegExp;
}

/** All that the rules need to know of a resource. A part that is left out says that the resource has no such thing. */
export interface Row {
  resource: Resource;
  /** Tells apart the rows of one resource. */
  variant?: string;
  /** For a slow variant: the only rules that it is taken through. */
  onlyRules?: number[];
  /** It acts on an EKS cluster, which is made with these options. */
  cluster?: (world: World) => ClusterOptions;
  /** It logs in to that cluster, with these inputs laid over the others. Probes are slow, so most checks do without. */
  logsIn?: Values;
  /** A guard is never replaced, and reports a change when it cannot observe. */
  guard?: boolean;
  /** It is never replaced either, although it is no guard. */
  neverReplaced?: boolean;
  setUp?: At;
  inputs(place: Place): Values;
  /** How its errors name the object, if not by the place's name. */
  named?: RegExp;
  /** What the preview of a create says. */
  creates: RegExp;
  /** Whether the live state is as `inputs` declare, seen without the product. */
  holds: At<boolean>;
  /** Moves the live state so that the resource has something to do again. */
  drift: At;
  /** For a resource that writes: what a create has set off so far that must not happen twice. */
  effects?: At<unknown>;
  /** For a resource that writes: each change in words, or `step ID` for a step without any, and the writes it may make. */
  writes?: [change: RegExp, request: RegExp][];
  /** Rows with a cluster are also tried with one that has failed. */
  obstructions?: Obstruction[];
  /** For a resource whose destroy writes. `prepare` gives the destroy something to do. */
  destroy?: { prepare?: At; says: RegExp; done: At<boolean> };
  /** After a create, makes the live state such that the same inputs are refused. */
  refusal?: { cause: At; says: RegExp };
  /** Makes the cloud report work in progress, and returns what ends it. Rows with a cluster need none. */
  keepBusy?(place: Place): () => void;
  /** Makes the cloud say that the object is not found. Rows with a cluster need none. */
  remove?: At;
  /** Inputs to lay over the others, with `secret` in the one argument that comes first, which is marked as secret. */
  withSecret?(place: Place, secret: string): Values;
  /** For a resource with an `owner`: inputs to lay over the others. */
  ownership?: {
    /** They declare the same thing differently. */
    rival: Values;
    /** They declare something else. */
    other: Values;
    otherHolds: At<boolean>;
  };
}

export const titleOf = ({ resource, variant }: Row) => (variant ? `${resource.kind} ${variant}` : resource.kind);

let places = 0;

export async function setUpPlace(world: World, row: Row): Promise<Place> {
  const name = `place-${++places}-x`;
  const cluster = row.cluster && (await world.addCluster(name, row.cluster(world)));
  const place = { world, name, cluster: cluster! };
  await row.setUp?.(place);
  return place;
}

/** The kubelet lists every pod and the authenticator tries every cluster, so leftovers would slow down all later tests. */
export async function tearDownPlace({ world, name, cluster }: Place): Promise<void> {
  if (!cluster) return;
  await cluster.delete();
  if (!world.kubelet.pods.some(({ namespace }) => namespace === name)) return;
  for (const workloads of [`apps/v1/namespaces/${name}/deployments`, `batch/v1/namespaces/${name}/jobs`]) {
    await world.send("DELETE", `/apis/${workloads}`, { propagationPolicy: "Background" });
  }
}
