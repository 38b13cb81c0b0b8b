import { ignore } from "../core/errors";
import type { KubeClient } from "./client";
import type { Location } from "./discovery";
import { isForbidden } from "./errors";
import { fieldSelectorFor } from "./objects";

/** The reasons of the one Event that the Job controller records when a Job ends. */
const SUCCEEDED = "Completed";
const FAILED = [
  "BackoffLimitExceeded",
  "DeadlineExceeded",
  "PodFailurePolicy",
  "FailedIndexes",
  "MaxFailedIndexesExceeded",
];

export interface KubeEvent {
  readonly type?: string;
  readonly reason?: string;
  readonly message?: string;
  readonly involvedObject?: { readonly uid?: string };
  readonly metadata?: { readonly creationTimestamp?: string };
  readonly lastTimestamp?: string | null;
  /** An Event that was written through `events.k8s.io` has these two in place of `lastTimestamp`. */
  readonly eventTime?: string | null;
  readonly series?: { readonly lastObservedTime?: string } | null;
}

/** The Events of the objects that have had this kind and name, oldest first. */
export async function listEvents(
  client: KubeClient,
  { kind, namespace, name }: { readonly kind: string; readonly namespace?: string | undefined; readonly name: string },
): Promise<KubeEvent[]> {
  const fieldSelector = fieldSelectorFor({ "involvedObject.kind": kind, "involvedObject.name": name });
  // The Events of an object that has no namespace are in the default one.
  const events = await client.list<KubeEvent>(`/api/v1/namespaces/${namespace ?? "default"}/events`, { fieldSelector });
  // The server lists Events by name, which ends in the time in nanoseconds, so that orders those of the same second.
  return events.toSorted((a, b) => timeOf(a) - timeOf(b));
}

function timeOf({ series, lastTimestamp, eventTime, metadata }: KubeEvent): number {
  return Date.parse(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata?.creationTimestamp ?? "") || 0;
}

/**
 * How the latest Job of this name failed, if it did. Events outlive their Job, by an hour on most clusters, so they are
 * the only trace of one that was removed unseen. A caller who may not list them gets `undefined`.
 */
export async function lastJobFailure(client: KubeClient, { namespace, target }: Location): Promise<string | undefined> {
  const events = await listEvents(client, { ...target, namespace }).catch(ignore(isForbidden, []));
  const last = events.findLast(({ reason = "" }) => reason === SUCCEEDED || FAILED.includes(reason));
  if (!last || last.reason === SUCCEEDED) return undefined;
  return `a later Job of this name failed (${last.reason}: ${last.message}), and was removed`;
}
