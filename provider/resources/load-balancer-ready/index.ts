import { Aws } from "../../aws/connection";
import { isClassic, type ListedBalancer } from "../../aws/elb";
import { ClusterAccess, type Seen } from "../../cluster/access";
import { RecentEvents } from "../../cluster/recent-events";
import { findTarget, type TargetLookup, targetRefusals, targetWait } from "../../cluster/target";
import { describeAdvice, watchUntil } from "../../cluster/watch";
import { SECOND } from "../../core/duration";
import { Obstacle, UserError } from "../../core/errors";
import type { Intent, Outcome, Run } from "../../core/run";
import { type WaitPlan, waitResource } from "../../core/wait-resource";
import { targetInWords } from "../../kubernetes/discovery";
import { reasonOf } from "../../kubernetes/verdict";
import { type BalancerLookup, BalancerReader } from "./reader";
import { type Args, args, type Memory, type Outputs, outputs, targetHasBalancer } from "./schema";
import { addressOf, balancerVerdict, type Exposed, schemeOf } from "./verdict";

/** ELB has no watch. It is asked this often, and at once for a new address. */
const POLL_INTERVAL = 2.5 * SECOND;
const BALANCER_OUTPUTS = ["hostname", "arn", "zoneId"] as const;

type Live = Seen<TargetLookup & { readonly lookup: BalancerLookup }>;
type BalancerRun = Run<Args, Outputs, Memory>;

export const loadBalancerReady = waitResource<Args, Outputs, Memory, Live>({
  ...targetWait,
  kind: "LoadBalancerReady",
  description: "Waits until the AWS load balancer of a Service, an Ingress or a Gateway is active, and describes it.",
  args,
  rules: [targetHasBalancer],
  outputs,
  // New triggers announce a change to the object that has not been made yet, and it may replace the balancer.
  stableOutputs: Object.fromEntries(BALANCER_OUTPUTS.map((name) => [name, ["triggers"]])),
  subject: ({ target }) => `Wait for the load balancer of ${targetInWords(target)}`,
  outline: () => [{ action: "wait", subject: "the target's load balancer", after: "active" }],

  async observe(run) {
    const access = await ClusterAccess.openEks(run);
    return access.look("reading the target", async ({ aws, client }) => {
      const { location, object } = await findTarget(client, run.args.target);
      const lookup = await new BalancerReader(aws, run.args.healthyTargets > 0).read(object && addressOf(object));
      return { location, object, lookup };
    });
  },
  plan,

  async wait({ found }, run) {
    const isReady = found?.object && balancerVerdict(found.object, found.lookup, run).is === "done";
    return isReady && found.lookup.balancer ? outcomeOf(found.object, found.lookup.balancer, run) : awaitBalancer(run);
  },
});

function plan(seen: Live, intent: Intent<Args, Outputs, Memory>): WaitPlan {
  const { args, prior, edited } = intent;
  const refusals = targetRefusals(seen, intent);
  if (refusals.length > 0) return { refusals };
  const { object, lookup } = seen.found ?? {};
  const verdict = object && lookup && balancerVerdict(object, lookup, intent);
  const balancer = verdict?.keepsBalancer ? lookup?.balancer : undefined;
  const changedOutputs = BALANCER_OUTPUTS.filter(
    (name) => !balancer || outputsOf(balancer)[name] !== prior?.outputs[name],
  );
  if (verdict?.is === "failed") return { refusals: [{ message: `${verdict.message}.` }], changedOutputs };
  const satisfied = verdict?.is === "done";
  if (satisfied && !edited && changedOutputs.length === 0) return {};
  const subject = `the load balancer of ${targetInWords(args.target)}`;
  const reason = prior && balancer && changedOutputs.length > 0 ? `it replaces ${prior.outputs.hostname}` : undefined;
  return {
    wait: { action: "wait", subject, before: verdict?.message ?? "not found", reason, satisfied },
    changedOutputs,
  };
}

async function awaitBalancer(run: BalancerRun): Promise<Outcome<Outputs, Memory>> {
  const { target, healthyTargets } = run.args;
  const { clock } = run.runtime;
  const reader = new BalancerReader(await Aws.connect(run), healthyTargets > 0);
  const events = new RecentEvents(run);
  let latest:
    | { readonly address: string | undefined; readonly at: number; readonly lookup: BalancerLookup }
    | undefined;

  return watchUntil<Outcome<Outputs, Memory>>(await ClusterAccess.open(run), target, async (object, client) => {
    const address = addressOf(object);
    if (!latest || latest.address !== address || clock.now() - latest.at >= POLL_INTERVAL) {
      latest = { address, at: clock.now(), lookup: await reader.read(address) };
    }
    const { lookup } = latest;
    const { is, message, state = message, advice, provisioning } = balancerVerdict(object, lookup, run);
    if (is === "done" && lookup.balancer) return { done: outcomeOf(object, lookup.balancer, run) };
    if (is === "failed") throw new UserError(`${message}.`);
    if (provisioning) return { working: message };
    const seen = [message, ...events.describe(client, object, { orOthers: true })].join("; ");
    return { waiting: new Obstacle(seen, { advice: advice ?? describeAdvice(target) }), reached: state };
  });
}

function outcomeOf(object: Exposed, balancer: ListedBalancer, run: BalancerRun): Outcome<Outputs, Memory> {
  const { hostname, state, stateReason: reason } = balancer;
  if (state === "active_impaired")
    run.warn(`${hostname} routes traffic, but AWS says that it cannot scale${reasonOf({ reason })}.`);
  return {
    outputs: { clusterName: run.args.clusterName, ...outputsOf(balancer) },
    memory: { scheme: schemeOf(object) },
  };
}

function outputsOf({ id, hostname, zoneId }: ListedBalancer): Omit<Outputs, "clusterName"> {
  return { hostname, arn: isClassic(id) ? "" : id, zoneId };
}
