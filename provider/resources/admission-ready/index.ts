import { ClusterAccess, isGone, namesOneCluster, usesAws } from "../../cluster/access";
import { windowFitsTimeout } from "../../cluster/arguments";
import { waitResource } from "../../core/wait-resource";
import { type Live, observe, secretArguments } from "./observe";
import { plan, WAIT } from "./plan";
import { type Args, args, hasCondition, type Memory, type Outputs, outputs } from "./schema";
import { waitForAdmission } from "./wait";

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
  checkAccount: ClusterAccess.checkAccount,
});
