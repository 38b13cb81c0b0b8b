import type { Cluster } from "../../aws/eks";
import type { Change } from "../../core/plan";
import type { Intent } from "../../core/run";
import type { WaitPlan } from "../../core/wait-resource";
import type { Args, Memory, Outputs } from "./schema";

export interface Live {
  readonly cluster: Cluster | undefined;
  /** The update that is running, worded for a message. */
  readonly update: string | undefined;
  /** The updates that have ended and that the last check did not record, worded for a message and oldest first. */
  readonly ended: readonly string[];
  /** What would keep the kubeconfig from logging in. */
  readonly warnings?: readonly string[];
}

export function identifierOf(cluster: Cluster): string {
  return `eks-${cluster.incarnation}`;
}

export function waitFor(clusterName: unknown): Change {
  return { action: "wait", subject: String(clusterName), after: "ready" };
}

export function plan({ cluster, update, ended }: Live, intent: Intent<Args, Outputs, Memory>): WaitPlan {
  const { args, prior, edited } = intent;
  const wait = waitFor(args.clusterName);
  if (!prior) {
    const satisfied = cluster?.status === "ACTIVE" && !update && (args.version ?? cluster.version) === cluster.version;
    return { wait: { ...wait, before: update ?? cluster?.status ?? "not found", satisfied } };
  }
  const verified = prior.outputs;
  if (!cluster || identifierOf(cluster) !== verified.clusterIdentifier) {
    return { wait: { ...wait, reason: `the cluster ${cluster ? "was re-created" : "is gone"}` }, replace: true };
  }
  const lastEnded = prior.memory && !prior.memory.updatesDenied ? ended.at(-1) : undefined;
  const reasons = [
    update ?? (cluster.status !== "ACTIVE" && `EKS says ${cluster.status}`),
    lastEnded !== undefined && `${lastEnded} has ended since the last check`,
    cluster.version !== verified.version && `the version went from ${verified.version} to ${cluster.version}`,
    cluster.endpoint !== verified.endpoint && "the endpoint changed",
    cluster.certificateAuthority !== verified.certificateAuthority && "the certificate authority changed",
    cluster.authenticationMode !== verified.authenticationMode && `the mode is now ${cluster.authenticationMode}`,
  ].filter((reason) => reason !== false);
  if (reasons.length === 0 && !edited) return {};
  const reason = reasons.join("; ") || "the arguments changed";
  const moved = (["endpoint", "certificateAuthority"] as const).filter((name) => cluster[name] !== verified[name]);
  return {
    wait: { action: "check", subject: args.clusterName, reason },
    changedOutputs: moved.length > 0 ? [...moved, "kubeconfig"] : [],
  };
}
