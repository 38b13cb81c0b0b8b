import { isDeepStrictEqual } from "node:util";
import { ClusterAccess, namesOneCluster, type Seen } from "../../cluster/access";
import { secretComparisons } from "../../cluster/arguments";
import { RecentEvents } from "../../cluster/recent-events";
import { findTarget, type TargetLookup, targetRefusals, targetWait } from "../../cluster/target";
import { describeAdvice, watchUntil } from "../../cluster/watch";
import { Obstacle, UserError } from "../../core/errors";
import type { Intent, Run } from "../../core/run";
import { listOfFew } from "../../core/text";
import type { Poll } from "../../core/wait";
import { type WaitPlan, waitResource } from "../../core/wait-resource";
import type { KubeClient } from "../../kubernetes/client";
import { targetInWords } from "../../kubernetes/discovery";
import { summaryOf } from "../../kubernetes/fields/reading";
import { fieldVerdict } from "../../kubernetes/fields/verdict";
import { isSecretKind, type KubeObject } from "../../kubernetes/objects";
import { type Args, args, type Outputs, outputs } from "./schema";

const MAX_CHANGES_NAMED = 5;

type Live = Seen<TargetLookup>;

export const objectReady = waitResource<Args, Outputs, undefined, Live>({
  ...targetWait,
  kind: "ObjectReady",
  description: "Waits until any object's fields pass some tests, and returns values from it.",
  args,
  rules: [namesOneCluster],
  outputs,
  resolvedArguments: ["values"],
  secretOutputs: { values: ({ target }) => isSecretKind(target) },
  secretArguments: (inputs) =>
    ["until", "failWhen"].flatMap((name) => secretComparisons(inputs.target, inputs[name], [name])),

  async observe(run) {
    const access = await ClusterAccess.open(run);
    return access.look("reading the target", (client) => findTarget(client, run.args.target));
  },
  plan,

  async wait({ found }, run) {
    const values = (found?.object && fieldVerdict(found.object, run.args).values) ?? (await awaitValues(run));
    return { outputs: { clusterName: run.args.clusterName, values } };
  },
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

function plan(seen: Live, intent: Intent<Args, Outputs>): WaitPlan {
  const { args, prior, edited } = intent;
  const refusals = targetRefusals(seen, intent);
  if (refusals.length > 0) return { refusals };
  const subject = targetInWords(args.target);
  const verdict = seen.found?.object && fieldVerdict(seen.found.object, args);
  if (verdict?.is === "failed") return { refusals: [{ message: `${verdict.message}.` }] };
  const before = verdict?.message ?? "not found";
  const values = verdict?.values;
  if (!values || !prior) return { wait: { action: "wait", subject, before, satisfied: values !== undefined } };

  const stored = prior.outputs.values;
  if (!edited && isDeepStrictEqual(values, stored)) return {};
  const changed = Object.keys(values).filter((name) => values[name] !== stored[name]);
  const inWords = (name: string): string => {
    if (!Object.hasOwn(stored, name)) return `${name} is new`;
    if (isSecretKind(args.target)) return `${name} has changed`;
    return `${name} has changed from ${summaryOf(stored[name])} to ${summaryOf(values[name])}`;
  };
  const reason = listOfFew(changed.map(inWords), MAX_CHANGES_NAMED) || "no value has changed";
  // An edit often comes with a change to the object that has not been made yet, and that may change any value.
  return { wait: { action: "check", subject, reason }, changedEntries: edited ? undefined : { values: changed } };
}
