import { mapFewAtOnce } from "../../../provider/core/paging";
import { objectAt } from "../../resources/object-ready/support/objects";
import { ACCOUNT, type Cluster, type Sandbox } from "../../sandbox";
import type { SandboxClusterOptions } from "../../sandbox/cluster";
import type { Work } from "./hosts";

export const ROUND_TRIP_MS = 80;

export interface Place {
  sandbox: Sandbox;
  cluster: Cluster;
  /** The cluster's name, which also serves for whatever else needs one. */
  name: string;
}

export interface Job {
  name: string;
  /** The usual size, and what it counts. */
  size?: [number, string];
  /** Only the CLI has it. */
  isCommand?: boolean;
  cluster?(sandbox: Sandbox, size: number): SandboxClusterOptions;
  prepare(place: Place, size: number): Promise<Work> | Work;
  tidy?(sandbox: Sandbox): Promise<unknown>;
  /** The round trips that must follow one another, the job's checks included. */
  trips(size: number, inOrder: boolean): number;
  /** What the job must wait on purpose. */
  waitMs?(size: number): number;
}

/** Asking STS for the account. */
export const LOGIN = 1;
/** Then describing the cluster. */
export const EKS = LOGIN + 1;
/** Then TCP and TLS. */
export const CONNECTED = EKS + 2;
/** Then finding the kind's path. */
export const DISCOVERED = CONNECTED + 1;
/** A probe has a connection of its own. */
export const PROBE = 3;

/** Requests that do not depend on each other go ten at a time. */
export const together = (count: number) => Math.ceil(count / 10);
export const turns = (resources: number, inOrder: boolean) => (inOrder ? resources : together(resources));
/** EKS lists 100 to a page. */
export const pages = (count: number) => Math.ceil(count / 100);

export const numbered = (prefix: string, length: number) => Array.from({ length }, (_, at) => `${prefix}-${at}`);
export const forEach = <T>(prefix: string, count: number, make: (name: string) => Promise<T>) =>
  mapFewAtOnce(numbered(prefix, count), 10, make);
export const roleArn = (name: string) => `arn:aws:iam::${ACCOUNT}:role/${name}`;

export async function addSettings({ sandbox }: Place, name: string) {
  const object = objectAt(sandbox.kubernetes, { apiVersion: "v1", kind: "ConfigMap", namespace: "default", name });
  await object.create({ data: { phase: "Up" } });
  return object.target;
}

export async function labelPatches(place: Place, count: number): Promise<Work> {
  const patch = { metadata: { labels: { team: "shop" } } };
  const targets = await forEach(place.name, count, (name) => addSettings(place, name));
  return { kind: "KubernetesPatch", each: targets.map((target) => ({ clusterName: place.name, target, patch })) };
}
