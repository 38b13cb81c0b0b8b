import type { Aws } from "../aws/connection";
import { type Cluster, describeUpdate, listUpdateIds } from "../aws/eks";
import { SECOND } from "../core/duration";
import { DeniedError, Obstacle, UserError } from "../core/errors";

/** EKS may not show a cluster for a few seconds after it is created. */
const NOT_FOUND_GRACE = { kind: "cluster-not-found", ms: 30 * SECOND };

/** Throws unless the cluster exists and can still become usable. */
export function viable(cluster: Cluster | undefined, aws: Pick<Aws, "account" | "region">): Cluster {
  if (!cluster) {
    throw new Obstacle(`the cluster was not found in ${aws.region} of account ${aws.account}`, {
      advice: "Check its name, the region and the credentials, and that this resource depends on what creates it.",
      grace: NOT_FOUND_GRACE,
    });
  }
  if (cluster.status === "FAILED") {
    const issues = cluster.healthIssues.length > 0 ? ` (${cluster.healthIssues.join("; ")})` : "";
    throw new UserError(`its status is FAILED${issues}. It cannot recover: delete it and create it again.`);
  }
  if (cluster.status === "DELETING") throw new UserError("its status is DELETING. Create it again once it is gone.");
  return cluster;
}

/** Whether the cluster has an API server to talk to, which it also has during an update. */
export function hasEndpoint(cluster: Cluster): boolean {
  const serving = cluster.status === "ACTIVE" || cluster.status === "UPDATING";
  return serving && cluster.endpoint !== "" && cluster.certificateAuthority !== "";
}

/** EKS is working on a cluster in these states. Any other that is not ready is a stall. */
export function notReady(cluster: Cluster): { readonly working: string } {
  if (["CREATING", "PENDING", "UPDATING"].includes(cluster.status)) return { working: `EKS says ${cluster.status}` };
  throw new Obstacle(`EKS says ${cluster.status}, but gives no endpoint`);
}

/** Finds an update in progress, which the cluster's own status shows late. */
export class UpdateTracker {
  /** Updates known to have ended, so that each is described only once. */
  readonly ended: Set<string>;
  private denied = false;

  constructor(
    private readonly aws: Aws,
    private readonly clusterName: string,
    ended: readonly string[] = [],
  ) {
    this.ended = new Set(ended);
  }

  /** The running update, in words. */
  async running(): Promise<string | undefined> {
    if (this.denied) return undefined;
    try {
      for (const id of await listUpdateIds(this.aws, this.clusterName)) {
        if (this.ended.has(id)) continue;
        const update = await describeUpdate(this.aws, this.clusterName, id);
        if (update?.status === "InProgress") return `${update.type} ${id} is in progress`;
        this.ended.add(id);
      }
    } catch (error) {
      if (!(error instanceof DeniedError)) throw error;
      this.denied = true;
      this.aws.run.warn(`An update that has only just begun may go unnoticed: ${error.message}`);
    }
    return undefined;
  }
}
