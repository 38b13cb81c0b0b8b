import { isDeepStrictEqual } from "node:util";
import { messageOf, UserError } from "../../core/errors";
import { readRecord } from "../../core/record";
import { digest } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import type { ConfigMap } from "../../kubernetes/objects";
import { defaultOwner, ownerOf } from "./owner";
import { type Progress, progressOf, progressSchema } from "./progress";
import type { RolloutRun } from "./schema";

const KEY = "progress";

interface StoredProgress {
  readonly configMap: ConfigMap;
  readonly progress: Progress;
}

export interface RecordSearch {
  /** The rollout's latest progress, of whatever revision. */
  readonly progress: Progress | undefined;
  /** The record is under the first Deployment's name, and lists the present Deployments. */
  readonly isInPlace: boolean;
}

/** The record is damaged, or a newer release wrote it. */
export class UnreadableRecord extends UserError {}

/** It returns the same object if there is nothing to write. */
type ProgressUpdate = (progress: Progress) => Progress;

function recordName(deployment: string): string {
  const name = `eks-converge-rollout-${deployment}`;
  return name.length <= 253 ? name : `${name.slice(0, 200).replace(/[.-]+$/, "")}-${digest(deployment)}`;
}

/**
 * A rollout's progress, kept in a ConfigMap so that it outlives the state file and the Jobs. Each method is a single
 * attempt, and gets a conflict if another run writes in the middle of it.
 */
export class ProgressRecord {
  /** The Deployment whose name the record is under. */
  readonly firstDeployment: string;
  private readonly deployments: string[];
  private readonly collection: string;

  constructor(private readonly run: RolloutRun) {
    this.deployments = run.args.deployments.map(({ name }) => name);
    this.firstDeployment = this.deployments[0] ?? "";
    this.collection = `/api/v1/namespaces/${run.args.namespace}/configmaps`;
  }

  async search(client: KubeClient): Promise<RecordSearch> {
    const { own, latest } = await this.findAll(client);
    return { progress: latest, isInPlace: this.isInPlace(own, latest) };
  }

  /** Copies the latest progress, of whatever revision, to the record under the first Deployment's name. */
  async open(client: KubeClient): Promise<Progress> {
    const { own, latest } = await this.findAll(client);
    if (latest && this.isInPlace(own, latest)) return latest;
    return this.write(client, own?.configMap, latest ?? progressOf(undefined, this.run.args.revision));
  }

  /** Moves on to this run's revision. The earlier revision's Job must have ended. */
  async begin(client: KubeClient): Promise<void> {
    await this.update(client, (stored) => {
      const progress = progressOf(stored, this.run.args.revision);
      if (progress === stored) return stored;
      if (stored.current) throw this.concurrentRunError();
      return { ...progress, deployments: stored.deployments, owner: stored.owner, writtenAt: stored.writtenAt };
    });
  }

  /** Every write names its instance, so this is needed only by a create that has had nothing else to record. */
  async takeOver(client: KubeClient): Promise<void> {
    const { creating, instance } = this.run.claim;
    if (!creating || instance === undefined) return;
    await this.update(client, (stored) => (stored.instance === instance ? stored : { ...stored }));
  }

  /** Changes the progress of this run's revision. */
  advance(client: KubeClient, change: ProgressUpdate): Promise<Progress> {
    return this.update(client, (stored) => {
      if (stored.revision !== digest(this.run.args.revision)) throw this.concurrentRunError();
      return change(stored);
    });
  }

  /** Changes the progress of whatever revision is recorded. */
  async update(client: KubeClient, change: ProgressUpdate): Promise<Progress> {
    const own = await this.find(client, this.firstDeployment);
    if (!own)
      throw new UserError(`the ConfigMap ${recordName(this.firstDeployment)} was deleted, and the progress with it.`);
    const progress = change(own.progress);
    return progress === own.progress ? progress : this.write(client, own.configMap, progress);
  }

  private isInPlace(own: StoredProgress | undefined, latest: Progress | undefined): boolean {
    return latest === own?.progress && isDeepStrictEqual(latest?.deployments, this.deployments);
  }

  private concurrentRunError(): Error {
    return new UserError(
      `another run has begun a different revision in the ConfigMap ${recordName(this.firstDeployment)}. ` +
        "Run one at a time, and give each StagedRollout a first Deployment of its own.",
    );
  }

  /**
   * The Deployments may have been in another order, so each one's record is read. One that does not list the first
   * Deployment is another rollout's.
   */
  private async findAll(
    client: KubeClient,
  ): Promise<{ own: StoredProgress | undefined; latest: Progress | undefined }> {
    const remembered = this.run.prior?.memory?.recordedUnder ?? this.firstDeployment;
    const names = [...new Set([...this.deployments, remembered])];
    const found = await Promise.all(names.map((name) => this.find(client, name)));
    const [latest] = found
      .flatMap((stored, at) => {
        const ours =
          at === 0 || names[at] === remembered || stored?.progress.deployments.includes(this.firstDeployment);
        return stored && ours ? [stored.progress] : [];
      })
      .sort((a, b) => b.writtenAt - a.writtenAt);
    return { own: found[0], latest };
  }

  private async find(client: KubeClient, deployment: string): Promise<StoredProgress | undefined> {
    const name = recordName(deployment);
    const configMap = await client.find<ConfigMap>(`${this.collection}/${encodeURIComponent(name)}`);
    if (!configMap) return undefined;
    const text = configMap.data?.[KEY] ?? "";
    try {
      const ifDamaged = "Delete it; the Jobs then run again.";
      return { configMap, progress: readRecord(text, progressSchema, `the ConfigMap ${name}`, ifDamaged) };
    } catch (error) {
      throw new UnreadableRecord(messageOf(error));
    }
  }

  private async write(client: KubeClient, existing: ConfigMap | undefined, changed: Progress): Promise<Progress> {
    // The time must be later than the last write's, even if this machine's clock is behind the one that made it.
    const writtenAt = Math.max(Date.now(), changed.writtenAt + 1);
    const owner = ownerOf(changed, this.run);
    const progress = {
      ...changed,
      deployments: this.deployments,
      writtenAt,
      owner: owner === defaultOwner(this.run.args.namespace, this.firstDeployment) ? undefined : owner,
      instance: this.run.claim.instance ?? changed.instance,
    };
    const name = recordName(this.firstDeployment);
    const metadata = { name, labels: { "app.kubernetes.io/managed-by": "eks-converge" } };
    const data = { ...existing?.data, [KEY]: JSON.stringify(progress) };
    const path = existing ? `${this.collection}/${encodeURIComponent(name)}` : this.collection;
    const body = { apiVersion: "v1", kind: "ConfigMap", metadata, ...existing, data };
    await client.request(
      { method: existing ? "PUT" : "POST", path: `${path}?fieldManager=eks-converge`, body },
      this.run,
    );
    return progress;
  }
}
