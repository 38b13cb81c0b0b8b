import { SECOND } from "../core/duration";
import { ignore, Obstacle } from "../core/errors";
import { type KubeClient, ONLY_METADATA } from "./client";
import { isForbidden } from "./errors";
import type { Metadata } from "./objects";

/** While a release's newest revision has one of these statuses, Helm refuses to install or upgrade it. */
export const PENDING_STATUSES: readonly string[] = ["pending-install", "pending-upgrade", "pending-rollback"];
/** Three times as long as Helm waits by default. Helm has no heartbeat, so only age tells a dead run from a slow one. */
export const DEAD_AFTER = "15m";

/** Helm's default driver keeps its records in Secrets, and `HELM_DRIVER=configmap` keeps them in ConfigMaps. */
const STORAGES = ["secrets", "configmaps"] as const;
const RECORD_NAME = /^sh\.helm\.release\.v1\.(.+)\.v(\d+)$/;

export type Storage = (typeof STORAGES)[number];

/** One revision of a release, as the metadata of its record shows it. */
export interface Revision {
  readonly storage: Storage;
  readonly namespace: string;
  readonly release: string;
  readonly number: number;
  /** The record's path on the API server. */
  readonly path: string;
  readonly uid: string;
  /** The label `status`. It is a copy: Helm itself goes by the status inside the record. */
  readonly label: string;
  readonly createdAt: number;
}

/** The revisions of one release, newest first. It has none if it is not installed. */
export async function listRevisions(client: KubeClient, namespace: string, release: string): Promise<Revision[]> {
  const revisions = await listRecords(client, namespace, `name=${release}`);
  return revisions.filter((each) => each.release === release).sort((a, b) => b.number - a.number);
}

/** The revisions in all namespaces that are labelled as pending. A later revision may have followed any of them. */
export function listPendingRevisions(client: KubeClient): Promise<Revision[]> {
  return listRecords(client, undefined, `status in (${PENDING_STATUSES.join()})`);
}

/** A record holds the chart's values and can take a megabyte, so only its metadata is listed. */
async function listRecords(client: KubeClient, namespace: string | undefined, selector: string): Promise<Revision[]> {
  type Item = { readonly metadata: Metadata & { readonly creationTimestamp: string } };
  const root = (name: string | undefined): string => (name ? `/api/v1/namespaces/${name}` : "/api/v1");
  const listIn = async (storage: Storage): Promise<Revision[]> => {
    const query = { labelSelector: `owner=helm,${selector}` };
    const path = `${root(namespace)}/${storage}`;
    const summarize = ({ metadata }: Item): Item["metadata"] => metadata;
    const { items } = await client.listSummaries({ path, query, accept: ONLY_METADATA, summarize });
    return items.flatMap(({ name, namespace = "", uid = "", labels, creationTimestamp }) => {
      const [, release, number] = RECORD_NAME.exec(name) ?? [];
      const place = { storage, namespace, path: `${root(namespace)}/${storage}/${name}`, uid };
      const state = { label: labels?.status ?? "", createdAt: Date.parse(creationTimestamp) };
      return release ? [{ ...place, ...state, release, number: Number(number) }] : [];
    });
  };
  const inSecrets = await listIn("secrets");
  if (namespace && inSecrets.length > 0) return inSecrets;
  // Few people use the other driver, so nobody else needs rights on ConfigMaps.
  return [...inSecrets, ...(await listIn("configmaps").catch(ignore(isForbidden, [])))];
}

/**
 * The least time for which the revision has existed, as of the client's latest reply. Both times are the API server's,
 * because this machine's clock and Helm's may be wrong. Both are rounded down to a second, so one is taken off.
 */
export function ageOf({ createdAt }: Revision, { serverTime }: KubeClient): number {
  if (serverTime === undefined) {
    throw new Obstacle("the API server's replies have no Date header, so the revision's age is not known", {
      advice: "Have the proxy in front of the API server pass that header on.",
    });
  }
  return Math.max(0, serverTime - createdAt - SECOND);
}
