import type { Tags } from "../../aws/tags";
import type { ClusterAccess } from "../../cluster/access";
import { ignore, Obstacle } from "../../core/errors";
import { findKeepTag } from "../../core/keep";
import type { KubeClient } from "../../kubernetes/client";
import { apiPath, isBuiltIn, listGroups, listResources, targetInWords } from "../../kubernetes/discovery";
import { isMissing } from "../../kubernetes/errors";
import { fieldSelectorFor, type Metadata } from "../../kubernetes/objects";
import type { Kind } from "./kinds";

/** An aggregated API may not know the first form, and then sends whole objects. */
const ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";

export interface Reference {
  readonly group?: string;
  readonly apiGroup?: string;
  readonly kind?: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly uid?: string;
}

interface AcceleratorListener {
  readonly endpointGroups?: readonly { readonly endpoints?: readonly (Reference & { readonly type?: string })[] }[];
}

/** The fields that the drain reads, of all its kinds together. */
interface Spec {
  readonly type?: string;
  readonly listeners?: readonly AcceleratorListener[];
  readonly parentRefs?: readonly Reference[];
  readonly claimRef?: Reference;
  readonly csi?: { readonly volumeHandle?: string };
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
  readonly suspend?: boolean;
  readonly prune?: boolean;
  readonly deletionPolicy?: string;
  readonly sourceRef?: Reference;
  readonly chartRef?: Reference;
  /** A HelmChart has the chart's name here. */
  readonly chart?: string | { readonly spec?: { readonly sourceRef?: Reference } };
}

interface Status {
  readonly conditions?: readonly { readonly type?: string; readonly status?: string; readonly message?: string }[];
  /** What an Argo CD Application has deployed. */
  readonly resources?: readonly Reference[];
  /** What a Kustomization has deployed. */
  readonly inventory?: { readonly entries?: readonly { readonly id: string }[] };
  /** The HelmChart that Flux has made for a HelmRelease, as `namespace/name`. */
  readonly helmChart?: string;
  readonly nodeName?: string;
  readonly providerID?: string;
  readonly addresses?: readonly { readonly value?: string }[];
  readonly loadBalancer?: { readonly ingress?: readonly { readonly hostname?: string }[] };
}

export interface ListedObject<OwnSpec = Spec, OwnStatus = Status> {
  readonly type: Kind;
  /** The group and version under which it was listed. */
  readonly apiVersion: string;
  readonly metadata: Metadata & {
    readonly uid: string;
    readonly generateName?: string;
    readonly ownerReferences?: readonly {
      readonly uid: string;
      readonly apiVersion?: string;
      readonly kind?: string;
    }[];
  };
  readonly spec?: OwnSpec;
  readonly status?: OwnStatus;
}

export type Drainable = ListedObject;
export type AnyObject = ListedObject<unknown, unknown>;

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

export function kindsOf(objects: readonly AnyObject[]): Kind[] {
  return [...new Set(objects.map(({ type }) => type))];
}

export function pathOf({ type, apiVersion, metadata: { namespace, name } }: AnyObject): string {
  return `${apiPath(apiVersion)}${namespace ? `/namespaces/${namespace}` : ""}/${type.plural}/${encodeURIComponent(name)}`;
}

/** The first of each uid. One object can be listed for several reasons. */
export function distinct<Listed extends AnyObject>(objects: readonly Listed[]): Listed[] {
  return [...Map.groupBy(objects, uidOf).values()].flatMap((same) => same.slice(0, 1));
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

type Query = Readonly<Record<string, string>>;

/** The objects of these kinds in all namespaces, kind by kind. A kind that the cluster does not serve has none. */
export async function listAll<Listed extends AnyObject = Drainable>(
  api: ClusterApi,
  kinds: readonly Kind[],
  query: Query = {},
): Promise<Listed[]> {
  const lists = kinds.map((type) => api.call((client) => listKind<Listed>(client, type, query)));
  return (await Promise.all(lists)).flat();
}

export async function listKind<Listed extends AnyObject = Drainable>(
  client: KubeClient,
  type: Kind,
  query: Query = {},
): Promise<Listed[]> {
  const apiVersion = await servedVersion(client, type);
  if (!apiVersion) return [];
  const listing = client.listSummaries({
    path: `${apiPath(apiVersion)}/${type.plural}`,
    query,
    ...(type.metadataOnly && { accept: ONLY_METADATA }),
    summarize: (item: Listed) =>
      ({ ...(type.metadataOnly ? { metadata: item.metadata } : item), type, apiVersion }) as Listed,
  });
  // A definition can go at any time, for example with the namespace of its operator.
  return (await listing.catch(ignore(isMissing)))?.items ?? [];
}

/** Those of the objects that still exist, as they are now. It lists, so that `get` need not be granted. */
export async function readAgain<Listed extends AnyObject>(
  api: ClusterApi,
  known: readonly Listed[],
): Promise<Listed[]> {
  const uids = new Set(known.map(uidOf));
  const lists = [...Map.groupBy(known, ({ type }) => type)].map(([type, [first, second]]) => {
    const fieldSelector = fieldSelectorFor({ "metadata.name": first?.metadata.name ?? "" });
    return listAll<Listed>(api, [type], second ? {} : { fieldSelector });
  });
  return (await Promise.all(lists)).flat().filter((object) => uids.has(uidOf(object)));
}

/** Each release of a controller serves other versions, so discovery decides. */
export async function servedVersion(
  client: KubeClient,
  { group, plural, metadataOnly }: Kind,
): Promise<string | undefined> {
  if (!group) return "v1";
  if (!metadataOnly && isBuiltIn({ apiVersion: `${group}/v1` })) return `${group}/v1`;
  for (const apiVersion of (await listGroups(client)).get(group) ?? []) {
    if ((await listResources(client, apiVersion)).some(({ name }) => name === plural)) return apiVersion;
  }
  return undefined;
}
