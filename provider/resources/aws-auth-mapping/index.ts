import { ClusterAccess, type EksCluster, isGone, type Seen } from "../../cluster/access";
import type { Resource } from "../../core/legacy";
import type { Change } from "../../core/plan";
import { NO_ENTRIES } from "./access-entries/entry";
import { usesAccessEntries } from "./backend";
import { Snapshot } from "./config-map/snapshot";
import { outline } from "./declared";
import { execute } from "./execute";
import type { LiveAccess } from "./live";
import { readAccess } from "./observe/access";
import { outcomeOf } from "./outcome";
import { type AccessPlan, planAccess } from "./plan";
import { type CompletedWrites, type Memory, type Request, requestOf } from "./request";
import { rules } from "./rules";
import { type Args, args, type Outputs, outputs, subject } from "./schema";

export const awsAuthMapping: Resource<Args, Outputs, Memory, Seen<LiveAccess>, AccessPlan, CompletedWrites> = {
  kind: "AwsAuthMapping",
  description: "Lets IAM principals log in to an EKS cluster. It owns its own entries and leaves everyone else's.",
  args,
  rules,
  outputs,
  replaceOn: ["clusterName"],
  stableOutputs: { principals: ["roleMappings", "userMappings", "nodeRoles", "accounts", "backend"] },
  unusedByDestroy: ["roleMappings", "userMappings", "nodeRoles", "accounts", "triggers"],
  afterFailure: "Everyone else's entries are as they were; running again resumes.",
  subject,
  outline,
  isGone,

  async observe(run) {
    const access = await ClusterAccess.openEks(run);
    const read = (eks: EksCluster): Promise<LiveAccess> =>
      readAccess(eks, requestOf(run, run.goal, eks.cluster.authenticationMode));
    if (run.goal === "absent") {
      const found = await access.unlessGone("releasing access", read);
      return found ? { found } : { gone: true };
    }
    const leavesAwsAuth = run.prior?.outputs.backend === "configMap" && usesAccessEntries(run.args, undefined);
    return access.look(leavesAwsAuth ? "releasing access" : "reading access", read);
  },

  plan(seen, goal, intent) {
    if (!("gone" in seen)) return planAccess(seen.found, requestOf(intent, goal, seen.found.mode));
    if (goal === "absent") return { changes: [] };
    return planBeforeCluster(requestOf(intent, goal, seen.cluster?.authenticationMode), intent.args.clusterName);
  },

  execute,

  outcome({ found }, intent) {
    if (!found) throw new Error("A plan had no changes, although the cluster is not up");
    return outcomeOf(found, requestOf(intent, "present", found.mode), intent.args.clusterName);
  },
};

/**
 * A cluster that is not up yet has no entries, and its authentication mode may still change. So the plan assumes a mode
 * that suits the request.
 */
function planBeforeCluster(request: Request, clusterName: string): AccessPlan {
  const mode = request.backend === "configMap" ? "CONFIG_MAP" : "API";
  const empty = { mode, entries: NO_ENTRIES, awsAuth: new Snapshot(), caller: { arn: "", refused: true } };
  const { changes, refusals = [] } = planAccess(empty, { ...request, formerBackend: undefined });
  const wait: Change = { action: "wait", subject: `EKS cluster "${clusterName}"` };
  return { changes: [wait, ...changes], refusals };
}
