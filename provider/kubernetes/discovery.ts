import type { V1APIGroupList, V1APIResource, V1APIResourceList } from "@kubernetes/client-node" with {
  "resolution-mode": "import",
};
import { SECOND } from "../core/duration";
import { Obstacle, UserError } from "../core/errors";
import type { KubeClient } from "./client";

export interface Target {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace?: string | undefined;
  readonly name: string;
}

/** Where an object lives on the server. */
export interface Location {
  readonly target: Target;
  readonly namespace: string | undefined;
  /** The kind's plural name, as RBAC and webhook rules spell it. */
  readonly resource: string;
  readonly collection: string;
  readonly path: string;
}

/** A custom resource definition that the same run has just made takes a moment to be served. */
const UNKNOWN_KIND_GRACE = { kind: "unknown-kind", ms: 30 * SECOND };

/** Other groups end in k8s.io too, but hold custom resources. */
const BUILT_IN_GROUP =
  /^(apps|batch|autoscaling|policy|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)\//;

export function isBuiltIn({ apiVersion }: Pick<Target, "apiVersion">): boolean {
  return !apiVersion.includes("/") || BUILT_IN_GROUP.test(apiVersion);
}

export function apiPath(apiVersion: string): string {
  return `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion}`;
}

export function targetInWords({ kind, namespace, name }: Target): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

export const DISCOVERY_MAX_AGE = 5 * SECOND;

/** The versions of each API group but the core one, with the preferred version first. */
export async function listGroups(client: KubeClient): Promise<Map<string, string[]>> {
  const { groups = [] } = (await client.document<V1APIGroupList>("/apis", DISCOVERY_MAX_AGE)) ?? {};
  return new Map(groups.map(({ name, versions }) => [name, versions.map(({ groupVersion }) => groupVersion)]));
}

/** The kinds of one version of a group, without subresources. */
export async function listResources(
  client: KubeClient,
  apiVersion: string,
  maxAgeMs: number = DISCOVERY_MAX_AGE,
): Promise<V1APIResource[]> {
  const list = await client.document<V1APIResourceList>(apiPath(apiVersion), maxAgeMs);
  return list?.resources?.filter(({ name }) => !name.includes("/")) ?? [];
}

/** `undefined` if the server does not serve the kind. */
export async function locate(client: KubeClient, target: Target): Promise<Location | undefined> {
  const root = apiPath(target.apiVersion);
  const find = async (maxAgeMs: number): Promise<V1APIResource | undefined> =>
    (await listResources(client, target.apiVersion, maxAgeMs)).find(({ kind }) => kind === target.kind);
  const served = (await find(Infinity)) ?? (await find(SECOND));
  if (!served) return undefined;
  if (!served.namespaced && target.namespace) throw new UserError(`a ${target.kind} has no namespace. Leave it out.`);
  const namespace = served.namespaced ? (target.namespace ?? "default") : undefined;
  const collection = `${root}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ""}/${served.name}`;
  const path = `${collection}/${encodeURIComponent(target.name)}`;
  return { target, namespace, resource: served.name, collection, path };
}

export function unknownKind(target: Target): Error {
  const message = `the cluster has no kind ${target.kind} in ${target.apiVersion}`;
  const advice = "Check the spelling and case against `kubectl api-resources`.";
  if (isBuiltIn(target)) return new UserError(`${message}. ${advice}`);
  return new Obstacle(message, {
    advice: `${advice} Its definition must be installed first.`,
    grace: UNKNOWN_KIND_GRACE,
  });
}

export async function mustLocate(client: KubeClient, target: Target): Promise<Location> {
  const location = await locate(client, target);
  if (!location) throw unknownKind(target);
  return location;
}

export function absent(target: Target): Obstacle {
  return new Obstacle(`${targetInWords(target)} does not exist`, {
    advice: "Check its name and namespace, and that whatever creates it has run.",
  });
}
