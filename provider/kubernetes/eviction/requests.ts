/** The writes of a drain. Each is one attempt, and safe to repeat. */
import { ignore, Obstacle } from "../../core/errors";
import type { Writer } from "../../core/run";
import type { KubeClient } from "../client";
import { ConflictObstacle, isMissing, KubeError } from "../errors";
import { DRAIN_ANNOTATION, type DrainRecord, EXCLUDE_LABEL } from "./node-record";
import type { NodeSummary, PodSummary } from "./summaries";

/** Operators use such a denial to move the pod themselves, so it is retried as a budget's is. */
const REFUSED_FOR_NOW = /disruption budget|PodDisruptionBudget|admission webhook .* denied|is being terminated/i;

export interface NodeChange {
  /** `undefined` removes the record. */
  readonly record: DrainRecord | undefined;
  readonly unschedulable?: boolean | undefined;
  readonly excluded?: boolean | undefined;
}

/**
 * Writes a change together with its record. It does nothing if the Node has changed or gone since it was read, because
 * the record says what was there before. Resolves to whether it wrote.
 */
export async function changeNode(
  client: KubeClient,
  node: NodeSummary,
  change: NodeChange,
  writer: Writer,
): Promise<boolean> {
  const { record, unschedulable, excluded } = change;
  const body = {
    metadata: {
      resourceVersion: node.resourceVersion,
      annotations: { [DRAIN_ANNOTATION]: record ? JSON.stringify(record) : null },
      ...(excluded !== undefined && { labels: { [EXCLUDE_LABEL]: excluded ? "true" : null } }),
    },
    ...(unschedulable !== undefined && { spec: { unschedulable: unschedulable || null } }),
  };
  const path = `/api/v1/nodes/${node.name}`;
  const request = client.request({ method: "PATCH", path, body, contentType: "application/merge-patch+json" }, writer);
  return request.then(() => true, ignore(isGoneOrChanged, false));
}

/** Evicts the pod, or deletes it despite its budgets. Resolves to the server's reason if that is refused for now. */
export async function removePod(
  client: KubeClient,
  { namespace, name, uid }: PodSummary,
  how: "evict" | "delete",
  writer: Writer,
): Promise<string | undefined> {
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  // A StatefulSet's replacement has the same name.
  const deleteOptions = { preconditions: { uid } };
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name }, deleteOptions };
  try {
    await client.request(
      how === "evict"
        ? { method: "POST", path: `${path}/eviction`, body: eviction }
        : { method: "DELETE", path, body: deleteOptions },
      writer,
    );
    return undefined;
  } catch (error) {
    if (!(error instanceof Obstacle || error instanceof KubeError)) throw error;
    if (isMissing(error)) return undefined;
    if (isGoneOrChanged(error) || REFUSED_FOR_NOW.test(error.message)) return error.message;
    throw error;
  }
}

function isGoneOrChanged(error: unknown): boolean {
  return error instanceof ConflictObstacle || isMissing(error);
}
