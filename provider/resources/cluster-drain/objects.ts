import type { Tags } from "../../aws/tags";
import type { ClusterAccess } from "../../cluster/access";
import { SECOND } from "../../core/duration";
import { Obstacle } from "../../core/errors";
import { findKeepTag } from "../../core/keep";
import type { KubeClient } from "../../kubernetes/client";
import { apiPath, isBuiltIn, type ResourceList, targetInWords } from "../../kubernetes/discovery";
import type { Metadata } from "../../kubernetes/objects";
import type { DrainedKind, Kind } from "./kinds";

const DISCOVERY_MAX_AGE = 5 * SECOND;

export interface Reference {
  readonly group?: string;
  readonly apiGroup?: string;
  readonly kind?: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** The fields that the drain reads, of all its kinds together. */
interface Spec {
  readonly ingressClassName?: string;
  readonly gatewayClassName?: string;
  readonly parameters?: Reference;
  readonly parametersRef?: Reference;
  readonly infrastructure?: { readonly parametersRef?: Reference };
  readonly loadBalancerAttributes?: readonly { readonly key?: string; readonly value?: string }[];
  /** A list in IngressClassParams, and a map in the other kinds. */
  readonly tags?: Tags | readonly { readonly key: string; readonly value?: string }[];
  readonly serviceRef?: Reference;
  readonly targetGroupARN?: string;
  readonly nodeClassRef?: Reference;
  readonly template?: { readonly spec?: { readonly nodeClassRef?: Reference } };
}

interface Status {
  readonly nodeName?: string;
  readonly providerID?: string;
  readonly addresses?: readonly { readonly value?: string }[];
  readonly loadBalancer?: { readonly ingress?: readonly { readonly hostname?: string }[] };
}

export interface ListedObject<Of extends Kind = Kind, OwnSpec = Spec, OwnStatus = Status> {
  readonly type: Of;
  /** The group and version under which it was listed. */
  readonly apiVersion: string;
  readonly metadata: Metadata & {
    readonly uid: string;
    readonly generateName?: string;
    readonly finalizers?: readonly string[];
    readonly ownerReferences?: readonly { readonly uid: string }[];
  };
  readonly spec?: OwnSpec;
  readonly status?: OwnStatus;
}

export type Drainable = ListedObject<DrainedKind>;
export type AnyObject = ListedObject<Kind, unknown, unknown>;

export function nameOf({ type, apiVersion, metadata: { namespace, name } }: AnyObject): string {
  return targetInWords({ apiVersion, kind: type.kind, namespace, name });
}

export function uidOf({ metadata }: AnyObject): string {
  return metadata.uid;
}

export function isTerminating({ metadata }: AnyObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/** The keep label or annotation, worded for a message. */
export function keepLabelOf({ metadata: { labels = {}, annotations = {} } }: AnyObject): string | undefined {
  return findKeepTag(labels) ?? findKeepTag(annotations);
}

export function kindsOf(objects: readonly Drainable[]): DrainedKind[] {
  return [...new Set(objects.map(({ type }) => type))];
}

export function collectionOf({ type, apiVersion, metadata: { namespace } }: AnyObject): string {
  return `${apiPath(apiVersion)}${namespace ? `/namespaces/${namespace}` : ""}/${type.plural}`;
}

/**
 * Retries each request by itself. Reading a cluster takes about twenty, and on a poor network they never all succeed at
 * once.
 */
export class ClusterApi {
  constructor(
    private readonly access: ClusterAccess,
    private readonly phase: string,
  ) {}

  /** False if the cluster is gone or being deleted. */
  async exists(): Promise<boolean> {
    return (await this.access.unlessGone(this.phase, async () => true)) ?? false;
  }

  async call<Reply>(request: (client: KubeClient) => Promise<Reply>): Promise<Reply> {
    const answered = await this.access.unlessGone(this.phase, async (client) => ({ reply: await request(client) }));
    if (!answered) throw new Obstacle("the cluster has just been deleted");
    return answered.reply;
  }
}

/** The objects of these kinds in all namespaces, kind by kind. A kind that the cluster does not serve has none. */
export async function listAll<Of extends Kind, OwnSpec = Spec, OwnStatus = Status>(
  api: ClusterApi,
  kinds: readonly Of[],
  query: Readonly<Record<string, string>> = {},
): Promise<ListedObject<Of, OwnSpec, OwnStatus>[]> {
  type Item = ListedObject<Of, OwnSpec, OwnStatus>;
  const listOne = async (type: Of): Promise<Item[]> => {
    const apiVersion = await servedVersion(api, type);
    if (!apiVersion) return [];
    const items = await api.call((client) => client.list<Item>(`${apiPath(apiVersion)}/${type.plural}`, query));
    return items.map((item) => ({ ...item, type, apiVersion }));
  };
  return (await Promise.all(kinds.map(listOne))).flat();
}

/** Those of the objects that still exist, as they are now. It lists, so that `get` need not be granted. */
export async function readAgain<Listed extends AnyObject>(api: ClusterApi, known: Listed[]): Promise<Listed[]> {
  const uids = new Set(known.map(uidOf));
  const lists = [...Map.groupBy(known, ({ type }) => type)].map(([type, [first, second]]) =>
    listAll(api, [type], second ? {} : { fieldSelector: `metadata.name=${first?.metadata.name}` }),
  );
  return (await Promise.all(lists)).flat().filter((object) => uids.has(uidOf(object))) as Listed[];
}

interface GroupList {
  readonly groups?: readonly {
    readonly name: string;
    readonly versions: readonly { readonly groupVersion: string }[];
  }[];
}

/** Each release of a controller serves other versions, so discovery decides. It lists the preferred version first. */
export async function servedVersion(api: ClusterApi, { group, plural }: Kind): Promise<string | undefined> {
  const stable = group ? `${group}/v1` : "v1";
  if (isBuiltIn({ apiVersion: stable })) return stable;
  const discover = <Reply>(path: string): Promise<Reply | undefined> =>
    api.call((client) => client.document<Reply>(path, DISCOVERY_MAX_AGE));
  const { groups } = (await discover<GroupList>("/apis")) ?? {};
  for (const { groupVersion } of groups?.find(({ name }) => name === group)?.versions ?? []) {
    const list = await discover<ResourceList>(apiPath(groupVersion));
    if (list?.resources?.some(({ name }) => name === plural)) return groupVersion;
  }
  return undefined;
}
