import { Aws } from "../../aws/connection";
import type { Cluster } from "../../aws/eks";
import { hasEndpoint, holdsNothing, notReady, viable } from "../../cluster/status";
import type { Resource, Run } from "../../core/resource";
import { mergeSafely } from "./config-map/safety";
import { eachPrincipalMappedOneWay, grantsOf, outline } from "./grants";
import { observe, storeOf, untilLive } from "./observe";
import { callerIsSafe, type Live, mergeRequest, plan, review } from "./plan";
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
  outline,
  observe,
  isGone: ({ cluster }) => !cluster,
  plan,

  async apply(run) {
    const aws = await Aws.connect(run);
    await untilLive(aws, run, "granting access", async (live) => {
      const cluster = viable(live.cluster, aws);
      if (!hasEndpoint(cluster)) return notReady(cluster);
      for (const warning of review(live, run.args)) run.warn(warning);
      return { done: await write(aws, run, live, cluster) };
    });
    const principals = grantsOf(run.args).map(({ principal }) => principal);
    return { outputs: { clusterName: run.args.clusterName, backend: "configMap", principals } };
  },

  async destroy(run) {
    const aws = await Aws.connect(run);
    await untilLive(aws, run, "releasing access", async (live) => {
      const { cluster } = live;
      // The switch to API mode is one-way, so what is left in aws-auth never counts again.
      if (!cluster || holdsNothing(cluster) || cluster.authenticationMode === "API") {
        return { done: undefined };
      }
      return hasEndpoint(cluster) ? { done: await write(aws, run, live, cluster) } : notReady(cluster);
    });
  },
};

async function write(aws: Aws, run: Run<Args>, live: Live, cluster: Cluster): Promise<void> {
  const store = storeOf(aws, cluster);
  const request = mergeRequest(run, run.operation === "destroy");
  const guards = { ...run.args, aws, client: store.client, callerIsSafe: callerIsSafe(live) };
  await store.update({
    async merge(current) {
      const { next, warnings } = await mergeSafely(current, request, guards);
      // Before the write: if its reply is lost, the next attempt finds nothing to do and nothing to say.
      for (const warning of warnings) run.warn(warning);
      return next;
    },
    beforeWrite: () => run.beforeWrite(),
  });
}
