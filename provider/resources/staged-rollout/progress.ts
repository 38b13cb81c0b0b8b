import { z } from "zod";
import { readRecord } from "../../core/record";
import { digest } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import type { ConfigMap } from "../../kubernetes/objects";

const KEY = "progress";

const progressSchema = z.looseObject({
  version: z.literal(1),
  /** Digests stand for the revision and the steps, since either may be secret. */
  revision: z.string(),
  succeeded: z.array(z.string()),
  /** Written before the Job is created, so that no Job ever runs unrecorded. It stays until the Job is tidied up. */
  current: z.object({ step: z.string(), job: z.string() }).optional(),
  /** False from before the first Deployment is written until they have all rolled out. */
  rolledOut: z.boolean(),
});

export type Progress = z.output<typeof progressSchema>;

export function recordName(deployment: string): string {
  const name = `eks-converge-rollout-${deployment}`;
  return name.length <= 253 ? name : `${name.slice(0, 200).replace(/[.-]+$/, "")}-${digest(deployment)}`;
}

/** How far `revision` has come. A Job of another revision may still be running, so it is not forgotten. */
export function progressOf(stored: Progress | undefined, revision: string): Progress {
  if (stored?.revision === digest(revision)) return stored;
  const current = stored?.current && { step: "", job: stored.current.job };
  return { version: 1, revision: digest(revision), succeeded: [], rolledOut: false, ...(current && { current }) };
}

/** A rollout's progress, kept in a ConfigMap so that it outlives the state file and the Jobs. */
export class ProgressRecord {
  private constructor(
    private readonly collection: string,
    private readonly configMap: ConfigMap,
    readonly stored: Progress | undefined,
  ) {}

  /** The record under the first name, holding the progress of the first name that has any. */
  static async read(client: KubeClient, namespace: string, deployments: readonly string[]): Promise<ProgressRecord> {
    const collection = `/api/v1/namespaces/${namespace}/configmaps`;
    const [name = "", ...earlier] = [...new Set(deployments.map(recordName))];
    const labels = { "app.kubernetes.io/managed-by": "eks-converge" };
    const own = await client.find<ConfigMap>(`${collection}/${encodeURIComponent(name)}`);
    const source =
      (earlier[0] && (await client.find<ConfigMap>(`${collection}/${encodeURIComponent(earlier[0])}`))) || own;
    const stored = [own, source].find(Boolean);
    const progress =
      stored &&
      readRecord(
        stored.data?.[KEY] ?? "",
        progressSchema,
        `the ConfigMap ${stored.metadata.name}`,
        "Delete it; the Jobs then run again.",
      );
    return new ProgressRecord(
      collection,
      own ?? { apiVersion: "v1", kind: "ConfigMap", metadata: { name, labels } },
      progress,
    );
  }

  get exists(): boolean {
    return this.configMap.metadata.resourceVersion !== undefined;
  }

  /** Fails with a conflict if another run has written since this was read. */
  async write(client: KubeClient, progress: Progress): Promise<void> {
    const body = { ...this.configMap, data: { ...this.configMap.data, [KEY]: JSON.stringify(progress) } };
    const path = this.exists ? `${this.collection}/${encodeURIComponent(body.metadata.name)}` : this.collection;
    await client.request({ method: this.exists ? "PUT" : "POST", path: `${path}?fieldManager=eks-converge`, body });
  }
}
