import { Aws } from "../../aws/connection";
import { describeCluster } from "../../aws/eks";
import { windowFitsTimeout } from "../../cluster/arguments";
import { waitUntilReady } from "../../cluster/readiness";
import { clusterRefusals } from "../../cluster/status";
import { UpdateLog } from "../../cluster/updates";
import { parseDuration } from "../../core/duration";
import { waitResource } from "../../core/wait-resource";
import { kubeconfigAs, kubeconfigFor } from "./kubeconfig";
import { loginWarnings, providerProblems, tokenCommandSupportsRoles, unsupportedRoleSetting } from "./login";
import { identifierOf, type Live, plan, waitFor } from "./plan";
import { type Args, args, type Memory, type Outputs, outputs } from "./schema";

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

  async observe(run) {
    const { clusterName } = run.args;
    const aws = await Aws.connect(run);
    const cluster = await describeCluster(aws, clusterName);
    const updates = new UpdateLog(aws, { name: clusterName }, run.prior?.memory?.endedUpdates);
    const update = cluster?.status === "ACTIVE" ? await updates.noticeRunning() : undefined;
    const ended = updates.finished.map(({ type, id }) => `${type} ${id}`);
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
        clusterIdentifier: identifierOf(cluster),
        arn: cluster.arn,
        endpoint: cluster.endpoint,
        certificateAuthority: cluster.certificateAuthority,
        version: cluster.version,
        authenticationMode: cluster.authenticationMode,
        kubeconfig: kubeconfigFor(cluster, aws.region, run.args),
      },
      memory: { endedUpdates: [...updates.ended], ...(updates.denied && { updatesDenied: true }) },
    };
  },

  checkAccount: Aws.checkAccount,
});
