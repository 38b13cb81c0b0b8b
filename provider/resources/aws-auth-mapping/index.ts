import { Aws } from "../../aws/connection";
import { hasEndpoint, notReady, viable } from "../../cluster/status";
import { UserError } from "../../core/errors";
import { fromLegacy } from "../../core/legacy";
import { convergeEntries } from "./access-entries/converge";
import { usesAccessEntries } from "./backend";
import { glanceAtAwsAuth, writeAwsAuth } from "./config-map/io";
import { holdsClaims } from "./config-map/plan";
import { grantsOf, outline } from "./grants";
import { letTakeEffect, releaseAwsAuth, unlessGone } from "./move";
import { type Live, liveEntries, liveOf, observe, untilDone } from "./observe";
import { type AccessPlan, entriesRequest, plan } from "./plan";
import { rules } from "./rules";
import { type Args, args, type MappingRun, type Outputs, outputs } from "./schema";

export const awsAuthMapping = fromLegacy<Args, Outputs, never, Live, AccessPlan>({
  kind: "AwsAuthMapping",
  description: "Lets IAM principals log in to an EKS cluster. It owns its own entries and leaves everyone else's.",
  args,
  rules,
  outputs,
  replaceOn: ["clusterName"],
  unusedByDestroy: ["roleMappings", "userMappings", "nodeRoles", "accounts", "triggers"],
  afterFailure: "Everyone else's entries are as they were; running again resumes.",
  subject: ({ clusterName }) => `Access to EKS cluster "${clusterName}"`,
  outline,
  observe,
  isGone: ({ cluster }) => !cluster,
  plan,

  async apply(run, planned, observed) {
    const aws = await Aws.connect(run);
    const wasUp = observed.cluster && hasEndpoint(observed.cluster);
    const { live, backend } = wasUp ? { live: observed, backend: planned.backend } : await planOnceUp(aws, run);
    const principals = await (backend === "configMap" ? grantInAwsAuth : grantAsEntries)(aws, run, live);
    return { outputs: { clusterName: run.args.clusterName, backend, principals } };
  },

  /** Entries go first, so that the guards of aws-auth know who is left depending on it. */
  async destroy(run) {
    const aws = await Aws.connect(run);
    const live = await unlessGone(aws, run, async (cluster) => {
      return { callerArn: aws.callerArn, cluster, ...(await liveEntries(aws, run, cluster)) };
    });
    if (!live) return;
    const { deleted } = await convergeEntries(aws, run, live.entries, entriesRequest(live, run, undefined));
    const mode = live.cluster.authenticationMode;
    if (mode === "API") return;
    // A failed create stores neither its backend nor its mappings, but the entries that it made give it away.
    const usedEntries = mode !== "CONFIG_MAP" && (usesAccessEntries(run.args, mode) || live.entries.size > 0);
    const required =
      run.args.backend === "configMap" || (run.prior ? run.prior.outputs.backend === "configMap" : !usedEntries);
    if (!required && !holdsClaims((await glanceAtAwsAuth(aws, live.cluster)).awsAuth, run, "destroy")) return;
    const accessEntries = live.accessEntries.filter((arn) => !deleted.includes(arn));
    await releaseAwsAuth(aws, run, { purpose: "destroy", required, accessEntries });
  },
});

function planOnceUp(aws: Aws, run: MappingRun): Promise<{ live: Live; backend: AccessPlan["backend"] }> {
  return untilDone(aws, run, "granting access", async (described) => {
    const cluster = viable(described, aws);
    if (!hasEndpoint(cluster)) return notReady(cluster);
    const live = await liveOf(aws, run, cluster);
    const { backend, warnings } = plan(live, run);
    for (const warning of warnings) run.warn(warning);
    return { done: { live, backend } };
  });
}

async function grantInAwsAuth(aws: Aws, run: MappingRun, live: Live): Promise<string[]> {
  await untilDone(aws, run, "granting access", async (described) => {
    const cluster = viable(described, aws);
    if (!hasEndpoint(cluster)) return notReady(cluster);
    if (cluster.authenticationMode === "API") throw new UserError("its authentication mode has just become API.");
    return { done: await writeAwsAuth(aws, run, cluster, "grant", live.accessEntries) };
  });
  if (live.entries.size > 0) {
    await letTakeEffect(run, "configMap", run.runtime.clock.now());
    await convergeEntries(aws, run, live.entries, entriesRequest(live, run, "configMap"));
  }
  return grantsOf(run.args).map(({ principal }) => principal);
}

async function grantAsEntries(aws: Aws, run: MappingRun, live: Live): Promise<string[]> {
  const request = entriesRequest(live, run, "accessEntries");
  const { changedAt, deleted } = await convergeEntries(aws, run, live.entries, request);
  const principals = [...request.grants.keys()];
  const required = run.prior?.outputs.backend === "configMap";
  if (request.awsAuthCounts && (required || holdsClaims(live.awsAuth, run, "vacate"))) {
    await letTakeEffect(run, "accessEntries", changedAt);
    const accessEntries = [...live.accessEntries.filter((arn) => !deleted.includes(arn)), ...principals];
    await releaseAwsAuth(aws, run, { purpose: "vacate", required, accessEntries });
  }
  return principals;
}
