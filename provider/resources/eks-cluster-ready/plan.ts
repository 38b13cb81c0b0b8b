import type { Cluster } from "../../aws/eks";
import type { Intent, Plan } from "../../core/resource";
import type { Args, Memory, Outputs } from "./schema";

export interface Live {
  readonly cluster: Cluster | undefined;
  /** The update that is running, in words. */
  readonly update: string | undefined;
}

export function identifierOf(cluster: Cluster): string {
  return `eks-${cluster.incarnation}`;
}

export function plan({ cluster, update }: Live, { args, prior }: Intent<Args, Outputs, Memory>): Plan {
  const wait = `wait until ${args.clusterName} is ready`;
  if (!prior) {
    const looksReady = cluster?.status === "ACTIVE" && !update && (args.version ?? cluster.version) === cluster.version;
    return { changes: [`${wait} (now: ${update ?? cluster?.status ?? "not found"})`], looksReady };
  }
  const verified = prior.outputs;
  if (!cluster) return { changes: [`${wait}: the cluster is gone`], replace: true };
  if (identifierOf(cluster) !== verified.clusterIdentifier) {
    return { changes: [`${wait}: the cluster was re-created`], replace: true };
  }
  const reasons = [
    update ?? (cluster.status !== "ACTIVE" && `EKS says ${cluster.status}`),
    cluster.version !== verified.version && `the version went from ${verified.version} to ${cluster.version}`,
    cluster.endpoint !== verified.endpoint && "the endpoint changed",
    cluster.certificateAuthority !== verified.certificateAuthority && "the certificate authority changed",
    cluster.authenticationMode !== verified.authenticationMode && `the mode is now ${cluster.authenticationMode}`,
  ].filter((reason) => reason !== false);
  const changes = reasons.length > 0 ? [`check ${args.clusterName} again: ${reasons.join("; ")}`] : [];
  const moved = (["endpoint", "certificateAuthority"] as const).filter((name) => cluster[name] !== verified[name]);
  return moved.length > 0 ? { changes, changedOutputs: [...moved, "kubeconfig"] } : { changes };
}
