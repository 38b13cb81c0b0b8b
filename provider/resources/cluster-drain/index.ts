import { usesAws } from "../../cluster/access";
import type { Resource } from "../../core/resource";
import { stillSuspended } from "./account";
import { execute } from "./execute";
import { observe } from "./observe";
import { outcome, PERMISSION_CHECK, plan } from "./plan";
import { type Args, args, isConfirmedByEnvironment, nameToConfirm, type Outputs, outputs, rules } from "./schema";
import type { Live, Memory, Operation } from "./state";

type ClusterDrain = Resource<Args, Outputs, Memory, Live, Operation, Memory | undefined>;

export const drainConfirmedBy = (isConfirmed: (given: Args) => boolean): ClusterDrain => ({
  kind: "ClusterDrain",
  description: "On a confirmed destroy, deletes what holds load balancers and nodes while the controllers still run.",
  args,
  rules,
  outputs,
  replaceOn: [],
  replaceOnNewValue: ["clusterIdentifier"],
  stableOutputs: { clusterName: ["clusterName"] },
  afterFailure: "Nothing was deleted; running again resumes.",
  halfDone: (live, goal, intent) => (goal === "absent" ? stillSuspended(live?.contents, intent) : undefined),
  subject: (given) => `Drain of ${given.clusterName ? "cluster" : "context"} ${nameToConfirm(given)}`,
  usesAws,
  outline: () => [PERMISSION_CHECK],
  observe: (run) => observe(run, isConfirmed(run.args)),
  isGone: ({ gone }) => gone,
  plan,
  execute,
  outcome,
});

/** No host can tell a stack's destroy from the removal of this one resource, so the environment must confirm it. */
export const clusterDrain = drainConfirmedBy(isConfirmedByEnvironment);
