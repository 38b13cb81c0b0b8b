import { ClusterAccess, isGone, namesOneCluster, usesAws } from "../../cluster/access";
import { secretComparisons } from "../../cluster/arguments";
import { RecentEvents } from "../../cluster/recent-events";
import { findTarget } from "../../cluster/target";
import { describeAdvice, watchUntil } from "../../cluster/watch";
import { Obstacle, UserError } from "../../core/errors";
import type { Run } from "../../core/run";
import type { Poll } from "../../core/wait";
import { waitResource } from "../../core/wait-resource";
import type { KubeClient } from "../../kubernetes/client";
import { targetInWords } from "../../kubernetes/discovery";
import { fieldVerdict } from "../../kubernetes/fields/verdict";
import { isSecretKind, type KubeObject } from "../../kubernetes/objects";
import { type Live, plan } from "./plan";
import { type Args, args, type Outputs, outputs } from "./schema";

export const objectReady = waitResource<Args, Outputs, undefined, Live>({
  kind: "ObjectReady",
  description: "Waits until any object's fields pass some tests, and returns values from it.",
  args,
  rules: [namesOneCluster],
  outputs,
  replaceOn: ["target", "clusterName"],
  resolvedArguments: ["values"],
  secretOutputs: { values: ({ target }) => isSecretKind(target) },
  secretArguments: (inputs) =>
    ["until", "failWhen"].flatMap((name) => secretComparisons(inputs.target, inputs[name], [name])),
  afterFailure: "Nothing was changed; running again resumes the wait.",
  subject: ({ target }) => `Wait for ${targetInWords(target)}`,
  usesAws,
  outline: () => [{ action: "wait", subject: "the target", after: "ready" }],

  async observe(run) {
    const access = await ClusterAccess.open(run);
    return access.look("reading the target", (client) => findTarget(client, run.args.target));
  },
  isGone,
  plan,

  async wait({ found }, run) {
    const values = (found?.object && fieldVerdict(found.object, run.args).values) ?? (await awaitValues(run));
    return { outputs: { clusterName: run.args.clusterName, values } };
  },

  checkAccount: ClusterAccess.checkAccount,
});

async function awaitValues(run: Run<Args>): Promise<Outputs["values"]> {
  const { target } = run.args;
  const events = new RecentEvents(run);
  const judge = async (object: KubeObject, client: KubeClient): Promise<Poll<Outputs["values"]>> => {
    const { is, message, state = message, values } = fieldVerdict(object, run.args);
    if (values) return { done: values };
    if (is === "failed") throw new UserError(`${message}.`);
    const seen = [message, ...events.describe(client, object)].join("; ");
    return { waiting: new Obstacle(seen, { advice: describeAdvice(target) }), reached: state };
  };
  return watchUntil(await ClusterAccess.open(run), target, judge, { restsUntilChange: true });
}
