import type { KubeClient } from "../../kubernetes/client";
import type { Location } from "../../kubernetes/discovery";
import { isForbidden } from "../../kubernetes/errors";

interface JobEvent {
  readonly reason: string;
  readonly message: string;
  readonly lastTimestamp?: string | null;
}

/** The reasons of the one Event that the Job controller records when a Job ends. */
const SUCCEEDED = "Completed";
const FAILED = [
  "BackoffLimitExceeded",
  "DeadlineExceeded",
  "PodFailurePolicy",
  "FailedIndexes",
  "MaxFailedIndexesExceeded",
];

/**
 * How the latest Job of this name failed, if it did. Events outlive their Job, by an hour on most clusters, so they are
 * the only trace of one that was removed unseen. A caller who may not list them gets `undefined`.
 */
export async function lastJobFailure(client: KubeClient, { namespace, target }: Location): Promise<string | undefined> {
  const fieldSelector = `involvedObject.kind=Job,involvedObject.name=${target.name}`;
  const events = await client
    .list<JobEvent>(`/api/v1/namespaces/${namespace}/events`, { fieldSelector })
    .catch((error: unknown) => (isForbidden(error) ? [] : Promise.reject(error)));
  // The server lists Events by name, which ends in the time in nanoseconds, so that orders those of the same second.
  const last = events
    .filter(({ reason }) => reason === SUCCEEDED || FAILED.includes(reason))
    .toSorted((a, b) => (a.lastTimestamp ?? "").localeCompare(b.lastTimestamp ?? ""))
    .at(-1);
  if (!last || last.reason === SUCCEEDED) return undefined;
  return `a later Job of this name failed (${last.reason}: ${last.message}), and was removed`;
}
