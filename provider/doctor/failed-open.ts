/** A request passes a webhook that fails open and cannot be called. Only a counter of the API server shows that. */
import { Obstacle, recover } from "../core/errors";
import type { KubeClient } from "../kubernetes/client";
import type { Candidate } from "../resources/admission-ready/hooks";
import type { Check } from "./check";
import { dryRun } from "./webhook-calls";

const FAILED_OPEN = /^apiserver_admission_webhook_fail_open_count\{name="([^"]*)"[^}]*\} (\S+)$/gm;

/** The metrics run to megabytes. Retrying them on a poor link could use up the time, and fail a healthy layer. */
const giveUp = recover(Obstacle, () => undefined);

interface Counters {
  /** Each API server counts for itself, and this tells them apart. */
  readonly startedAt: string | undefined;
  readonly byWebhook: ReadonlyMap<string, number>;
}

/** The names of the webhooks whose counter rises across one more dry run of their sample. */
export async function failingOpen(
  check: Check,
  client: KubeClient,
  samples: ReadonlyMap<string, Candidate>,
): Promise<string[]> {
  const before = samples.size > 0 ? await readCounters(check, client) : undefined;
  const suspects = [...samples].filter(([name]) => before?.byWebhook.get(name));
  if (!before || suspects.length === 0) return [];
  // One request at a time keeps to one connection, and so to one API server.
  for (const sample of new Map(suspects.map(([, each]) => [each.location.collection, each])).values()) {
    if (check.callDeadline > 0) await dryRun(client, sample, check.callDeadline, false).catch(giveUp);
  }
  const after = await readCounters(check, client);
  if (!after || after.startedAt !== before.startedAt) return [];
  return suspects
    .map(([name]) => name)
    .filter((name) => (after.byWebhook.get(name) ?? 0) > (before.byWebhook.get(name) ?? 0));
}

/** `undefined` without the right to read the metrics, or the time. */
async function readCounters(check: Check, client: KubeClient): Promise<Counters | undefined> {
  const deadlineMs = check.callDeadline;
  if (deadlineMs === 0) return undefined;
  const request = { method: "GET", path: "/metrics", accept: "text/plain", deadlineMs, newConnection: false } as const;
  const reply = await client.tryOnce(request).catch(giveUp);
  if (reply?.status !== 200) return undefined;
  const byWebhook = new Map<string, number>();
  // A mutating and a validating webhook may have the same name.
  for (const [, name = "", count] of reply.text.matchAll(FAILED_OPEN)) {
    byWebhook.set(name, (byWebhook.get(name) ?? 0) + Number(count));
  }
  return { startedAt: /^process_start_time_seconds (\S+)$/m.exec(reply.text)?.[1], byWebhook };
}
