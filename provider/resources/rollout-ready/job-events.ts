import { ignore } from "../../core/errors";
import type { KubeClient } from "../../kubernetes/client";
import type { Location } from "../../kubernetes/discovery";
import { isForbidden } from "../../kubernetes/errors";
import { listEvents } from "../../kubernetes/events";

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
  const events = await listEvents(client, { ...target, namespace }).catch(ignore(isForbidden, []));
  const last = events.findLast(({ reason = "" }) => reason === SUCCEEDED || FAILED.includes(reason));
  if (!last || last.reason === SUCCEEDED) return undefined;
  return `a later Job of this name failed (${last.reason}: ${last.message}), and was removed`;
}
