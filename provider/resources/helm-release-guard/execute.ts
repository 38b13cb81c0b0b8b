import { finalizerAdvice } from "../../causes/deletion";
import { ClusterAccess } from "../../cluster/access";
import { formatDuration, parseDuration, SECOND } from "../../core/duration";
import { Obstacle } from "../../core/errors";
import type { Run, Writer } from "../../core/run";
import type { KubeClient } from "../../kubernetes/client";
import { isMissing } from "../../kubernetes/errors";
import { ageOf, listRevisions } from "../../kubernetes/helm";
import { type PendingRevision, readRecord } from "./observe";
import type { Operation } from "./plan";
import type { Args } from "./schema";

/** A watch would send the whole record at each of Helm's writes, and would not show the server's clock. */
const POLL_INTERVAL = 2 * SECOND;

export async function execute(operation: Operation, run: Run<Args>): Promise<void> {
  const access = await ClusterAccess.open(run);
  if (operation.kind === "await cluster") await access.retry("waiting for the cluster", async () => {});
  if (operation.kind === "await revision") await awaitEnd(access, operation.revision, run.args.minAge);
  if (operation.kind === "unlock") await unlock(access, operation.revision);
}

/** The wait counts as work in progress, because `minAge` bounds it and may be longer than `stallTimeout`. */
function awaitEnd(access: ClusterAccess, revision: PendingRevision, minAge: string): Promise<void> {
  const { runtime, signal } = access.run;
  let pause = 0;
  return access.until<void>(`waiting for revision ${revision.number}`, async (client) => {
    await runtime.clock.sleep(pause, signal);
    const [newest] = await listRevisions(client, revision.namespace, revision.release);
    if (newest?.uid !== revision.uid || newest.label !== revision.label) return { done: undefined };
    const left = parseDuration(minAge) - ageOf(newest, client);
    if (left <= 0) return { done: undefined };
    pause = Math.min(POLL_INTERVAL, left);
    return { working: `it is ${revision.status}, and counts as dead in ${formatDuration(left)}`, paced: true };
  });
}

async function unlock(access: ClusterAccess, revision: PendingRevision): Promise<void> {
  const { number, uid, namespace, release, status, isFirstInstall } = revision;
  let wasSent = false;
  const isUnlocked = await access.until<boolean>(`unlocking revision ${number}`, async (client) => {
    const stored = await readRecord(client, revision);
    if (isFirstInstall && stored?.heldBy) {
      const advice = finalizerAdvice(stored.heldBy);
      throw new Obstacle(`its record is being deleted, but has the finalizer ${stored.heldBy.join(", ")}`, { advice });
    }
    // If a write's reply was lost, the record says whether it took effect.
    if (!stored) return { done: wasSent && isFirstInstall };
    if (!("asFailed" in stored.record))
      return { done: wasSent && "isFailed" in stored.record && stored.record.isFailed };
    // A rollback does not wait for a pending revision, so one may have begun since the plan.
    const [newest] = await listRevisions(client, namespace, release);
    if (newest?.uid !== uid || stored.resourceVersion !== revision.resourceVersion) return { done: false };
    wasSent = true;
    await write(client, revision, stored.record.asFailed, access.run);
    return isFirstInstall ? { waiting: "its record is being deleted" } : { done: true };
  });
  if (!isUnlocked) throw new Obstacle(`revision ${number} has changed since the plan`);
  const outcome = isFirstInstall ? "Its record was deleted" : "It was marked as failed";
  access.run.note(`Revision ${number} of Helm release ${namespace}/${release} was stuck in ${status}. ${outcome}.`);
}

/** Both writes name the `resourceVersion` that was judged, so neither can overwrite what Helm has written since. */
async function write(
  client: KubeClient,
  revision: PendingRevision,
  asFailed: () => string,
  run: Writer,
): Promise<void> {
  const { path, uid, resourceVersion, isFirstInstall } = revision;
  const request = isFirstInstall
    ? ({ method: "DELETE", body: { preconditions: { uid, resourceVersion } } } as const)
    : ({
        method: "PATCH",
        contentType: "application/merge-patch+json",
        body: { metadata: { resourceVersion, labels: { status: "failed" } }, data: { release: asFailed() } },
      } as const);
  await client.request({ ...request, path }, run).catch((error: unknown) => {
    throw isMissing(error) ? new Obstacle("its record is gone") : error;
  });
}
