/** The objects of kinds that the drain does not know, found through discovery. */
import { ignore, Obstacle } from "../../core/errors";
import type { KubeClient } from "../../kubernetes/client";
import { isBuiltIn, listGroups, listResources } from "../../kubernetes/discovery";
import { isForbidden, KubeError } from "../../kubernetes/errors";
import type { Kind } from "./kinds";
import { type ClusterApi, type Drainable, keepLabelOf, listKind } from "./objects";

/** These groups store nothing, and their servers are often down. */
const METRICS_GROUP = /(^|\.)metrics\.(k8s\.io|eks\.amazonaws\.com)$/;

type Read = <Item>(what: string, request: (client: KubeClient) => Promise<readonly Item[]>) => Promise<readonly Item[]>;

export interface CustomObjects {
  /** Those that have a finalizer. */
  readonly objects: readonly Drainable[];
  /** The API versions and kinds that did not answer. */
  readonly unread: readonly string[];
}

/** This serves only a warning, so no broken API server or conversion webhook may hold up the destroy. */
export async function readCustomObjects(api: ClusterApi, known: readonly Kind[]): Promise<CustomObjects> {
  const unread: string[] = [];
  const read: Read = (what, request) =>
    api.call((client) =>
      request(client).catch((error: unknown) => {
        if (!(error instanceof Obstacle || error instanceof KubeError)) throw error;
        if (!isForbidden(error)) unread.push(what);
        return [];
      }),
    );
  const groups = [...(await api.call(listGroups))].filter(([group]) => !isBuiltIn({ apiVersion: `${group}/` }));
  const lists = (await otherKinds(read, groups, known)).map(async (kind) => {
    const all = await read(`${kind.plural}.${kind.group}`, (client) => listKind(client, kind));
    return all.filter(({ metadata }) => metadata.finalizers?.length);
  });
  return { objects: (await Promise.all(lists)).flat(), unread: unread.sort() };
}

/**
 * The objects of all other kinds that have the keep label, in one namespace or in the whole cluster. A deletion rests on
 * this, so every kind must answer, even if only to say that the caller may not list it.
 */
export async function readKept(
  api: ClusterApi,
  known: readonly Kind[],
  { namespace, skipsForbidden }: { readonly namespace: string | undefined; readonly skipsForbidden: boolean },
): Promise<Drainable[]> {
  const groups = new Map([["", ["v1"]], ...(await api.call(listGroups))]);
  const kinds = await otherKinds((_, request) => api.call(request), [...groups], known);
  const query: Record<string, string> = namespace ? { fieldSelector: `metadata.namespace=${namespace}` } : {};
  const isSkipped = (error: unknown): boolean => skipsForbidden && isForbidden(error);
  const lists = kinds
    .filter(({ namespaced, plural }) => (namespaced || !namespace) && plural !== "events")
    .map(async (kind) => {
      const all = await api.call((client) => listKind(client, kind, query).catch(ignore(isSkipped)));
      return all?.filter(keepLabelOf) ?? [];
    });
  return (await Promise.all(lists)).flat();
}

/** The kinds that these groups store, but for those that are `known`. */
async function otherKinds(read: Read, groups: readonly [string, string[]][], known: readonly Kind[]): Promise<Kind[]> {
  const ofGroup = async ([group, versions]: [string, string[]]): Promise<Kind[]> => {
    const served = await Promise.all(versions.map((each) => read(each, (client) => listResources(client, each))));
    const kinds = new Map<string, Kind>();
    for (const { kind, name: plural, namespaced, verbs = [] } of served.flat()) {
      const isNew = !known.some((each) => each.group === group && each.plural === plural);
      if (isNew && verbs.includes("list") && verbs.includes("delete")) {
        kinds.set(plural, { kind, group, plural, namespaced, metadataOnly: true });
      }
    }
    return [...kinds.values()];
  };
  return (await Promise.all(groups.filter(([group]) => !METRICS_GROUP.test(group)).map(ofGroup))).flat();
}
