import { Aws } from "../../aws/connection";
import type { Cluster } from "../../aws/eks";
import { hasEndpoint, notReady, viable } from "../../cluster/status";
import type { Resource, Run } from "../../core/resource";
import { mergeSafely } from "./config-map/safety";
import { eachPrincipalMappedOneWay, grantsOf } from "./grants";
import { observe, observeOnce, storeOf } from "./observe";
import { callerIsSafe, type Live, mergeRequest, plan } from "./plan";
import { type Args, args, type Outputs, outputs } from "./schema";

export const awsAuthMapping: Resource<Args, Outputs, never, Live> = {
  kind: "AwsAuthMapping",
  description: "Lets IAM principals log in to an EKS cluster. It owns its own entries and leaves everyone else's.",
  args,
  rules: [eachPrincipalMappedOneWay],
  outputs,
  replaceOn: ["clusterName"],
  bulky: ["roleMappings", "userMappings", "nodeRoles", "accounts", "triggers"],
  afterFailure: "Everyone else's entries are as they were; running again resumes.",
  subject: ({ clusterName }) => `Access to EKS cluster "${clusterName}"`,
  observe,
  isGone: ({ cluster }) => !cluster,
  plan,

  async apply(run) {
    const aws = await Aws.connect(run);
    await run.wait.until("granting access", async () => {
      const live = await observeOnce(aws, run);
      const cluster = viable(live.cluster, aws);
      if (!hasEndpoint(cluster)) return notReady(cluster);
      for (const warning of plan(live, run).warnings ?? []) run.warn(warning);
      return { done: await write(aws, run, live, cluster) };
    });
    const principals = grantsOf(run.args).map(({ principal }) => principal);
    return { outputs: { clusterName: run.args.clusterName, backend: "configMap", principals } };
  },

  async destroy(run) {
    const aws = await Aws.connect(run);
    await run.wait.retry("releasing access", async () => {
      const live = await observeOnce(aws, run);
      // Without a map to read, the cluster is gone, going, new, or has stopped honouring aws-auth for good.
      if (live.cluster && live.awsAuth) await write(aws, run, live, live.cluster);
    });
  },
};

async function write(aws: Aws, run: Run<Args>, live: Live, cluster: Cluster): Promise<void> {
  const store = storeOf(aws, cluster);
  const request = mergeRequest(run, run.operation === "destroy");
  const guards = { ...run.args, aws, client: store.client, callerIsSafe: callerIsSafe(live) };
  await store.update(async (current) => {
    const { next, warnings } = await mergeSafely(current, request, guards);
    for (const warning of warnings) run.warn(warning);
    if (next !== current) await run.beforeWrite();
    return next;
  });
}
