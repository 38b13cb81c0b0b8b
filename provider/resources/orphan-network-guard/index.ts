import type { Resource } from "../../core/legacy";
import { execute } from "./execute";
import type { Done, Live } from "./live";
import { observe } from "./observe";
import { type GuardPlan, outcome, plan } from "./plan";
import { type Args, args, type Outputs, outputs } from "./schema";

export const orphanNetworkGuard: Resource<Args, Outputs, unknown, Live, GuardPlan, Done> = {
  kind: "OrphanNetworkGuard",
  description: "Finds what an EKS cluster's controllers left in a VPC, and reports it, fails, or deletes it.",
  args,
  outputs,
  replaceOn: [],
  afterFailure: "Anything that was deleted is named above; running again resumes.",
  subject: ({ clusterName, vpcId }) => `leftovers of cluster ${clusterName} in ${vpcId}`,
  runsUnobserved: ({ action, sweepOn }) => action !== "report" && sweepOn.includes("up"),
  observe,
  isGone: (live) => live.is === "no VPC",
  plan,
  execute,
  outcome,
};
