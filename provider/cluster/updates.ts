import type { Update } from "@aws-sdk/client-eks";
import type { Aws } from "../aws/connection";
import { describeUpdate, listUpdateIds, type UpdateScope } from "../aws/eks";
import { DeniedError } from "../core/errors";

/** The updates of a control plane, a node group or an add-on. Its own status shows a running one late. */
export class UpdateLog {
  /** Ids of updates known to have ended, so that each is described only once. */
  readonly ended: Set<string>;
  /** Those of them that were described here, oldest first. */
  readonly finished: Update[] = [];

  /** The caller turned out to have no right to list or describe updates, so `ended` may lack some. */
  denied = false;

  constructor(
    private readonly aws: Aws,
    readonly scope: UpdateScope,
    ended: readonly string[] = [],
  ) {
    this.ended = new Set(ended);
  }

  /** A running update, in words, for a caller that can do without the right to list them. */
  async noticeRunning(): Promise<string | undefined> {
    try {
      const [update] = this.denied ? [] : await this.running();
      return update && `${update.type} ${update.id} is in progress`;
    } catch (error) {
      if (!(error instanceof DeniedError)) throw error;
      this.denied = true;
      this.aws.run.warn(`An update that has only just begun may go unnoticed: ${error.message}`);
      return undefined;
    }
  }

  async running(): Promise<Update[]> {
    const running: Update[] = [];
    for (const id of await listUpdateIds(this.aws, this.scope)) {
      const update = this.ended.has(id) ? undefined : await describeUpdate(this.aws, this.scope, id);
      if (update?.status === "InProgress") running.push(update);
      else if (update) {
        this.ended.add(id);
        this.finished.push(update);
      }
    }
    this.finished.sort((a, b) => Number(a.createdAt) - Number(b.createdAt));
    return running;
  }
}
