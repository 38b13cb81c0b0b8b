import { Aws } from "../../aws/connection";
import { type Cluster, describeCluster } from "../../aws/eks";
import { windowFitsTimeout } from "../../cluster/arguments";
import { waitUntilReady } from "../../cluster/readiness";
import { clusterRefusals } from "../../cluster/status";
import { UpdateLog } from "../../cluster/updates";
import { MINUTE, parseDuration } from "../../core/duration";
import type { Change } from "../../core/plan";
import type { Intent } from "../../core/run";
import { type WaitPlan, waitResource } from "../../core/wait-resource";
import { kubeconfigAs, kubeconfigFor } from "./kubeconfig";
import { loginWarnings, providerProblems, tokenCommandSupportsRoles, unsupportedRoleSetting } from "./login";
import { type Args, args, type Memory, type Outputs, outputs } from "./schema";

/** The endpoint may flap for this long after an update. An older update is no reason to check again. */
const UNSETTLED_FOR = 15 * MINUTE;

export const eksClusterReady = waitResource<Args, Outputs, Memory, Live>({
  kind: "EksClusterReady",
  description: "Waits until an EKS cluster is ACTIVE and its endpoint steadily accepts authenticated requests.",
  args,
  rules: [tokenCommandSupportsRoles, windowFitsTimeout],
  outputs,
  replaceOn: ["clusterName"],
  identifiedBy: "clusterIdentifier",
  stableOutputs: {
    clusterIdentifier: [],
    arn: [],
    endpoint: [],
    certificateAuthority: [],
    kubeconfig: ["tokenCommand", "profile", "assumeRoles"],
  },
  afterFailure: "The cluster is unaffected; running again resumes the wait.",
  subject: ({ clusterName }) => `EKS cluster "${clusterName}"`,
  outline: ({ clusterName }) => [waitFor(clusterName)],
  identityOutputs: ({ kubeconfig }, login) =>
    unsupportedRoleSetting(login) ? {} : { kubeconfig: kubeconfigAs(kubeconfig, login) },
  providerProblems,

  async readStableOutputs(run) {
    const aws = await Aws.connect(run);
    const cluster = await describeCluster(aws, run.args.clusterName);
    return cluster?.endpoint ? stableOutputsOf(cluster, aws.region, run.args) : undefined;
  },

  async observe(run) {
    const { clusterName } = run.args;
    const aws = await Aws.connect(run);
    const cluster = await describeCluster(aws, clusterName);
    const updates = new UpdateLog(aws, { name: clusterName }, run.prior?.memory?.endedUpdates);
    const update = cluster?.status === "ACTIVE" ? await updates.noticeRunning() : undefined;
    const ended = updates.endedWithin(UNSETTLED_FOR).map(({ type, id }) => `${type} ${id}`);
    return { cluster, update, ended, warnings: loginWarnings(run) };
  },

  isGone: ({ cluster }) => !cluster,
  plan: (live, intent) => ({ ...plan(live, intent), refusals: clusterRefusals(live.cluster), warnings: live.warnings }),

  async wait(_live, run) {
    const { clusterName, version, stableFor, checkEndpoint } = run.args;
    const aws = await Aws.connect(run);
    const updates = new UpdateLog(aws, { name: clusterName }, run.prior?.memory?.endedUpdates);
    const stableForMs = parseDuration(stableFor);
    const cluster = await waitUntilReady(aws, { clusterName, version, stableForMs, checkEndpoint, updates });
    return {
      outputs: {
        clusterName,
        ...stableOutputsOf(cluster, aws.region, run.args),
        version: cluster.version,
        authenticationMode: cluster.authenticationMode,
      },
      memory: { endedUpdates: [...updates.ended], ...(updates.denied && { updatesDenied: true }) },
    };
  },

  destroyOnlyChecks: Aws.checkAccount,
});

export interface Live {
  readonly cluster: Cluster | undefined;
  /** The update that is running, worded for a message. */
  readonly update: string | undefined;
  /** The updates that have ended lately and since the last check, worded for a message and oldest first. */
  readonly ended: readonly string[];
  /** What would keep the kubeconfig from logging in. */
  readonly warnings?: readonly string[];
}

function identifierOf(cluster: Cluster): string {
  return `eks-${cluster.incarnation}`;
}

function waitFor(clusterName: unknown): Change {
  return { action: "wait", subject: String(clusterName), after: "ready" };
}

function plan({ cluster, update, ended }: Live, intent: Intent<Args, Outputs, Memory>): WaitPlan {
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

function stableOutputsOf(
  cluster: Cluster,
  region: string,
  login: Args,
): Omit<Outputs, "clusterName" | "version" | "authenticationMode"> {
  const { arn, endpoint, certificateAuthority } = cluster;
  const kubeconfig = kubeconfigFor(cluster, region, login);
  return { clusterIdentifier: identifierOf(cluster), arn, endpoint, certificateAuthority, kubeconfig };
}
