import { ignore } from "../../../core/errors";
import type { KubeClient } from "../../../kubernetes/client";
import { isForbidden } from "../../../kubernetes/errors";
import { APPLICATION, GITOPS_KINDS } from "../kinds";
import { type ClusterApi, listAll, listKind, uidOf } from "../objects";
import type { GitOpsObject } from "./edits";

const IN_CLUSTER_NAME = "in-cluster";
const IN_CLUSTER_HOST = /^kubernetes(\.default(\.svc(\.cluster\.local)?)?)?$/;

export interface GitOps {
  readonly objects: readonly GitOpsObject[];
  /** The uids of those that deploy to another cluster, or may. */
  readonly elsewhere: ReadonlySet<string>;
  /** Those of them whose destination is a name that could not be looked up. */
  readonly unresolved: readonly GitOpsObject[];
}

export const NO_GITOPS: GitOps = { objects: [], elsewhere: new Set(), unresolved: [] };

/** For an apply, which only resumes. A caller who may not list a kind cannot have suspended it either. */
export async function readSuspended(api: ClusterApi): Promise<GitOps> {
  const lists = GITOPS_KINDS.map((kind) =>
    api.call((client) => listKind<GitOpsObject>(client, kind).catch(ignore(isForbidden, []))),
  );
  return { ...NO_GITOPS, objects: (await Promise.all(lists)).flat() };
}

/** `addresses` are this cluster's endpoint and its ARN, by which EKS's managed Argo CD names it. */
export async function readGitOps(api: ClusterApi, addresses: readonly string[]): Promise<GitOps> {
  const objects = await listAll<GitOpsObject>(api, GITOPS_KINDS);
  const isByName = ({ spec }: GitOpsObject): boolean => Boolean(spec?.destination?.name && !spec.destination.server);
  const byName = objects.filter(isByName);
  const registered =
    byName.length > 0 ? await api.call((client) => listClusters(client).catch(ignore(isForbidden))) : [];
  const here = new Set(addresses.map(canonical));
  const isHere = (server: string): boolean =>
    here.has(canonical(server)) || IN_CLUSTER_HOST.test(URL.parse(server)?.hostname ?? "");
  const serversByName = Map.groupBy(registered ?? [], ({ name }) => name);

  const deploysHere = ({ type, spec }: GitOpsObject): boolean => {
    if (type !== APPLICATION) return !spec?.kubeConfig;
    const { server, name = "" } = spec?.destination ?? {};
    if (server) return isHere(server);
    return serversByName.get(name)?.every((each) => isHere(each.server)) ?? name === IN_CLUSTER_NAME;
  };
  const elsewhere = objects.filter((object) => !deploysHere(object));
  return {
    objects,
    elsewhere: new Set(elsewhere.map(uidOf)),
    unresolved: registered ? [] : elsewhere.filter(isByName),
  };
}

function canonical(server: string): string {
  return (URL.parse(server)?.href ?? server).replace(/\/$/, "");
}

/** Argo CD keeps each cluster's name and address in a Secret, beside credentials that are dropped here at once. */
async function listClusters(client: KubeClient): Promise<{ readonly name: string; readonly server: string }[]> {
  const decode = (value = ""): string => Buffer.from(value, "base64").toString();
  const { items } = await client.listSummaries({
    path: "/api/v1/secrets",
    query: { labelSelector: "argocd.argoproj.io/secret-type=cluster" },
    summarize: ({ data }: { readonly data?: Readonly<Record<string, string>> }) => ({
      name: decode(data?.name),
      server: decode(data?.server),
    }),
  });
  return items;
}
