import type { EksCluster } from "../../../cluster/access";
import type { Clock } from "../../../core/clock";
import { Obstacle } from "../../../core/errors";
import type { Writer } from "../../../core/run";
import { SharedRead } from "../../../core/shared-read";
import type { KubeClient } from "../../../kubernetes/client";
import { KubeError } from "../../../kubernetes/errors";
import type { ConfigMap } from "../../../kubernetes/objects";
import { ParsedAwsAuth } from "./parsed";

const COLLECTION = "/api/v1/namespaces/kube-system/configmaps";
const PATH = `${COLLECTION}/aws-auth`;

interface Write extends Writer {
  /** Returns the map that it was given if it has nothing to write. */
  merge(current: ParsedAwsAuth): ParsedAwsAuth;
}

interface QueuedWrite extends Write {
  resolve(written: ParsedAwsAuth): void;
  reject(error: unknown): void;
}

/**
 * Reads and writes one cluster's aws-auth for all mappings in the process. They share reads, and queued changes are
 * sent as one write.
 */
export class AwsAuthStore {
  private readonly reads: SharedRead<ParsedAwsAuth>;
  private readonly queue: QueuedWrite[] = [];
  private latest = new ParsedAwsAuth();
  private writing = false;

  static of({ aws, cluster, client }: EksCluster): AwsAuthStore {
    const key = ["aws-auth", cluster.name, cluster.endpoint, cluster.certificateAuthority];
    return aws.shared(key, () => new AwsAuthStore(client, aws.run.runtime.clock));
  }

  private constructor(
    private readonly client: KubeClient,
    clock: Clock,
  ) {
    this.reads = new SharedRead(clock);
  }

  read(maxAgeMs: number): Promise<ParsedAwsAuth> {
    return this.reads.get(maxAgeMs, () => this.fetch());
  }

  /** Tries the write once. If someone else wrote first it throws an `Obstacle`, and the caller's retry merges again. */
  update(write: Write): Promise<ParsedAwsAuth> {
    return new Promise((resolve, reject) => {
      this.queue.push({ ...write, resolve, reject });
      if (!this.writing) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.writing = true;
    while (this.queue.length > 0) {
      const batch = this.queue.splice(0);
      try {
        await this.write(batch);
        for (const { resolve } of batch) resolve(this.latest);
      } catch (error) {
        this.reads.forget();
        for (const { reject } of batch) reject(error);
      }
    }
    this.writing = false;
  }

  /** A write whose merge fails, or whose run has stopped, is rejected and left out. The others go ahead. */
  private async write(batch: readonly QueuedWrite[]): Promise<void> {
    const current = await this.fetch();
    const { next, accepted, writers } = mergeAll(current, batch);
    const stopped = new Set<QueuedWrite>();
    const beforeWrite = async (): Promise<void> => {
      const check = (queued: QueuedWrite): Promise<void> =>
        queued.beforeWrite().catch((error: unknown) => {
          stopped.add(queued);
          queued.reject(error);
        });
      await Promise.all(writers.map(check));
      if (stopped.size > 0) throw new Obstacle("a run that shared the write has stopped");
    };
    try {
      this.latest = next === current ? current : next.refreshed(await this.save(next.configMap, { beforeWrite }));
    } catch (error) {
      if (stopped.size === 0) throw error;
      return this.write(accepted.filter((queued) => !stopped.has(queued)));
    }
    this.reads.set(this.latest);
  }

  private async save(body: ConfigMap, writer: Writer): Promise<ConfigMap> {
    const exists = body.metadata.resourceVersion !== undefined;
    const path = `${exists ? PATH : COLLECTION}?fieldManager=eks-converge`;
    try {
      return await this.client.request<ConfigMap>({ method: exists ? "PUT" : "POST", path, body }, writer);
    } catch (error) {
      // The map was deleted after it was read, or a new cluster has no kube-system yet.
      throw error instanceof KubeError && error.status === 404 ? new Obstacle(error.message) : error;
    }
  }

  private async fetch(): Promise<ParsedAwsAuth> {
    const configMap = await this.client.find<ConfigMap>(PATH);
    this.latest = this.latest.refreshed(configMap);
    return this.latest;
  }
}

/** `accepted` are the writes that merged, and `writers` are those of them that changed something. */
function mergeAll(
  current: ParsedAwsAuth,
  batch: readonly QueuedWrite[],
): { next: ParsedAwsAuth; accepted: QueuedWrite[]; writers: QueuedWrite[] } {
  const accepted: QueuedWrite[] = [];
  const writers: QueuedWrite[] = [];
  let next = current;
  for (const queued of batch) {
    try {
      const merged = queued.merge(next);
      if (merged !== next) writers.push(queued);
      accepted.push(queued);
      next = merged;
    } catch (error) {
      queued.reject(error);
    }
  }
  return { next, accepted, writers };
}
