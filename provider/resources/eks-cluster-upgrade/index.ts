import { Aws } from "../../aws/connection";
import { secretsInHealthChecks } from "../../cluster/health-checks";
import type { Resource } from "../../core/resource";
import { byHost, setting, term } from "../../core/wording";
import { execute } from "./execute";
import type { Live } from "./inventory";
import { observe } from "./observe";
import { outcome, plan } from "./plan";
import { type Args, args, type Memory, type Outputs, outputs, rules } from "./schema";
import { type Operation, type Result, stepsTaken } from "./step";

const WAY_ROUND = ` If the fix is in the same ${term("program")} and waits for the upgrade, ${term("set")} ${setting("paused", true)} for one run.`;

function stepsThatStay(taken: readonly string[]): string {
  if (taken.length === 0) return "This run has finished no step.";
  return ["This run has finished these steps, which stay:", ...taken].join("\n  ");
}

export const eksClusterUpgrade: Resource<Args, Outputs, Memory, Live, Operation, Result> = {
  kind: "EksClusterUpgrade",
  description: "Takes an EKS cluster, its node groups and its add-ons to a version, one minor version at a time.",
  args,
  rules,
  outputs,
  replaceOn: ["clusterName"],
  afterFailure: `Once the cause is fixed, running again resumes from the live state.${byHost({ flags: "", other: WAY_ROUND })}`,
  halfDone: (_live, goal, intent) => (goal === "present" ? stepsThatStay(stepsTaken(intent)) : undefined),
  secretArguments: secretsInHealthChecks,
  subject: ({ clusterName }) => `Upgrade of EKS cluster "${clusterName}"`,
  outline: ({ clusterName, version, paused }) =>
    paused === true ? [] : [{ action: "upgrade", subject: String(clusterName), after: version }],
  observe,
  isGone: ({ cluster }) => !cluster,
  plan: (live, _goal, intent) => plan(live, intent),
  execute,
  outcome,
  destroyOnlyChecks: Aws.checkAccount,
};
