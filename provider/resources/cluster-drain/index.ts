import { namesOneCluster, usesAws } from "../../cluster/access";
import type { Resource } from "../../core/legacy";
import { isConfirmedByEnvironment, nameToConfirm } from "./confirmation";
import { execute } from "./execute";
import { observe } from "./observe";
import { type DrainPlan, PERMISSION_CHECK, plan } from "./plan";
import { type Args, args, exclusionsCanMatch, type Outputs, outputs } from "./schema";
import type { Done, Live, Memory } from "./state";

type ClusterDrain = Resource<Args, Outputs, Memory, Live, DrainPlan, Done>;

/** No host can tell a stack's destroy from the removal of this one resource, so the environment must confirm it. */
export const clusterDrain: ClusterDrain = {
  kind: "ClusterDrain",
  description: "On a confirmed destroy, deletes what holds load balancers and nodes while the controllers still run.",
  args,
  rules: [namesOneCluster, exclusionsCanMatch],
  outputs,
  replaceOn: [],
  stableOutputs: { clusterName: ["clusterName"] },
  afterFailure: "Nothing was changed; running again checks again.",
  subject: (given) => `Drain of ${given.clusterName ? "cluster" : "context"} ${nameToConfirm(given)}`,
  usesAws,
  outline: () => [PERMISSION_CHECK],
  observe: (run) => observe(run, isConfirmedByEnvironment(run.args)),
  isGone: ({ gone }) => gone,
  plan,
  execute,
  outcome: (_, { args: { clusterName }, done, prior }) => ({
    outputs: { clusterName },
    ...(done?.checked ? { memory: done.checked } : prior?.memory && { memory: prior.memory }),
  }),
};

/** For a caller that has the user's confirmation already. */
export const confirmedDrain: ClusterDrain = { ...clusterDrain, observe: (run) => observe(run, true) };
