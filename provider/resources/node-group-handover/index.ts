import { Aws } from "../../aws/connection";
import { isGone } from "../../cluster/access";
import { secretsInHealthChecks } from "../../cluster/health-checks";
import type { Resource } from "../../core/resource";
import { byHost, term } from "../../core/wording";
import { execute } from "./execute";
import { type Live, observe, unfinishedWork } from "./observe";
import { type Operation, outcome, plan } from "./plan";
import { type Args, args, type Memory, type Outputs, outputs, rules } from "./schema";

const WAY_ROUND = ` If the fix is in the same ${term("program")} and waits for the handover, make it with kubectl first.`;

export const nodeGroupHandover: Resource<Args, Outputs, Memory, Live, Operation, void> = {
  kind: "NodeGroupHandover",
  description:
    "Moves the pods off a managed node group, within their disruption budgets, before that group is deleted.",
  args,
  rules,
  outputs,
  replaceOn: ["clusterName"],
  precedesDeletes: true,
  stableOutputs: { clusterName: ["clusterName"] },
  afterFailure: `Any Node that was cordoned stays so; running again resumes.${byHost({ flags: "", other: WAY_ROUND })}`,
  secretArguments: secretsInHealthChecks,
  subject: ({ clusterName }) => `Handover of node groups in EKS cluster "${clusterName}"`,
  outline: () => [{ action: "wait", subject: "each listed node group", after: "ready" }],
  observe,
  unfinishedWork,
  isGone,
  plan: (live, _goal, intent) => plan(live, intent),
  execute,
  outcome,
  destroyOnlyChecks: Aws.checkAccount,
};
