import { permanentError } from "../../causes/cause";
import { ClusterAccess, isGone, namesOneCluster, usesAws } from "../../cluster/access";
import { windowFitsTimeout } from "../../cluster/arguments";
import { clusterRefusals } from "../../cluster/status";
import type { Change } from "../../core/plan";
import type { Intent } from "../../core/run";
import { type WaitPlan, waitResource } from "../../core/wait-resource";
import { term } from "../../core/wording";
import { digestOf } from "./hooks";
import { type Live, type Observation, observe, secretArguments } from "./observe";
import { type Args, args, hasCondition, type Memory, type Outputs, outputs } from "./schema";
import { waitForAdmission } from "./wait";
import { weakProofs } from "./warnings";

const WAIT: Change = { action: "wait", subject: "admission", after: "ready" };

export function plan({ found, cluster }: Live, { args, prior, edited }: Intent<Args, Outputs, Memory>): WaitPlan {
  if (!found) return { wait: WAIT, refusals: clusterRefusals(cluster) };
  if (found.refusals.length > 0) return { refusals: found.refusals };
  const { problems, untried } = found;
  const refusals = problems
    .filter(({ permanent }) => permanent)
    .map((each) => ({ message: permanentError(each).message }));
  if (problems[0]) return { wait: { ...WAIT, before: problems[0].message }, refusals };

  if (edited || !prior?.memory) {
    const skipped = `The caller may not dry-run these, so only ${term("anApply")} will try them: ${untried.join(", ")}.`;
    const warnings = [...weakProofs(found, found.replies, args), ...(untried.length > 0 ? [skipped] : [])];
    return { wait: { ...WAIT, satisfied: untried.length === 0 }, warnings };
  }
  const reason = changeSince(prior.memory, found);
  return reason ? { wait: { action: "check", subject: "admission", reason } } : {};
}

function changeSince({ endpoint, webhooks }: Memory, { memory, hooks }: Observation): string | undefined {
  if (endpoint !== memory.endpoint) return "the cluster has another endpoint";
  if (!webhooks || !hooks) return undefined;
  const changed = hooks.find((hook) => !webhooks.includes(digestOf(hook)));
  if (changed) return `webhook "${changed.name}" has another CA bundle or address, or is new`;
  return hooks.length < webhooks.length ? "a webhook has been removed" : undefined;
}

export const admissionReady = waitResource<Args, Outputs, Memory, Live>({
  kind: "AdmissionReady",
  description: "Waits until a cluster's webhooks and APIs will take the objects that depend on it, proved by dry runs.",
  args,
  rules: [namesOneCluster, hasCondition, windowFitsTimeout],
  outputs,
  replaceOn: ["clusterName"],
  afterFailure: "Nothing was changed; running again resumes the wait.",
  subject: ({ clusterName }) =>
    `Admission in ${clusterName ? `EKS cluster "${clusterName}"` : "the kubeconfig's cluster"}`,
  usesAws,
  secretArguments,
  outline: () => [WAIT],
  observe,
  isGone,
  plan,
  wait: (_live, run) => waitForAdmission(run),
  destroyOnlyChecks: ClusterAccess.checkAccount,
});
