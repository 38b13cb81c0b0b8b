import { Aws } from "../../aws/connection";
import type { Cluster } from "../../aws/eks";
import { waitUntilReady } from "../../cluster/readiness";
import { UpdateLog } from "../../cluster/updates";
import { parseDuration } from "../../core/duration";
import { Obstacle, UserError } from "../../core/errors";
import { fromLegacy, type Run } from "../../core/legacy";
import type { Inventory, Live } from "./live";
import { listNodes, observe } from "./observe";
import { partOf } from "./parts";
import { movingTo, plan, type Upgrade } from "./plan";
import { laggingOthers, nodesInWords, overridesInsights } from "./preflight";
import { type Args, args, type Memory, type Outputs, outputs, waitingNeedsTheEndpoint } from "./schema";
import { inWords, type Step } from "./step";
import { takeStep } from "./take-step";
import { minorOf } from "./versions";

type UpgradeRun = Run<Args, Outputs, Memory>;

export const eksClusterUpgrade = fromLegacy<Args, Outputs, Memory, Live, Upgrade>({
  kind: "EksClusterUpgrade",
  description: "Takes an EKS cluster, its node groups and its add-ons to a version, one minor version at a time.",
  args,
  rules: [waitingNeedsTheEndpoint],
  outputs,
  replaceOn: ["clusterName"],
  afterFailure: "An update that EKS has begun goes on by itself; running again resumes from the live state.",
  subject: ({ clusterName }) => `Upgrade of EKS cluster "${clusterName}"`,
  outline: ({ clusterName, version }) => [`take ${clusterName} to version ${version}`],

  async observe(run) {
    const aws = await Aws.connect(run);
    return observe(aws, run.args, clusterLogOf(aws, run));
  },
  isGone: ({ cluster }) => !cluster,
  plan,

  /** Plans afresh before every step, so a first run, a resumed one and one beside someone else's are the same. */
  async apply(run, _plan, first) {
    const { clusterName, version, stableFor, checkEndpoint } = run.args;
    const aws = await Aws.connect(run);
    const updates = clusterLogOf(aws, run);
    const readiness = { clusterName, stableForMs: parseDuration(stableFor), checkEndpoint, updates };
    const began = { at: run.runtime.clock.now(), version: first.cluster?.version };
    const taken = new Set<string>();
    // Any update of the control plane makes the endpoint flap, whoever started it.
    const markOf = (cluster: Cluster): string => `${cluster.incarnation} ${cluster.version} ${updates.ended.size}`;
    let stableAt: string | undefined;

    for (;;) {
      const live = await observe(aws, run.args, updates);
      const { steps, warnings = [] } = plan(live, { args: run.args, prior: run.prior, began });
      for (const warning of warnings) run.warn(warning);
      // A running upgrade is joined and not waited out, so that its failure is reported.
      if (!("updates" in live) || (!movingTo(live) && (isBusy(live) || stableAt !== markOf(live.cluster)))) {
        stableAt = markOf(await waitUntilReady(aws, { ...readiness, version: undefined, checkVersion: true }));
        continue;
      }
      const [step] = steps;
      if (!step) break;
      const words = inWords(step);
      if (taken.has(words) && !step.onlyWait) {
        throw new UserError(`something undid the step "${words}". Stop whatever else sets that version.`);
      }
      if (await take(aws, run.args, step, live, updates)) taken.add(words);
    }
    return { outputs: { clusterName, version, steps: [...taken] }, memory: { endedUpdates: [...updates.ended] } };
  },

  destroy: Aws.checkAccount,
});

function isBusy({ cluster, updates }: Inventory): boolean {
  return cluster.status !== "ACTIVE" || updates.some(({ status }) => status === "InProgress");
}

function clusterLogOf(aws: Aws, run: UpgradeRun): UpdateLog {
  return new UpdateLog(aws, { name: run.args.clusterName }, run.prior?.memory?.endedUpdates);
}

async function take(aws: Aws, args: Args, step: Step, live: Inventory, clusterLog: UpdateLog): Promise<boolean> {
  if (step.part === "other nodes") return waitForOtherNodes(aws, args, step, live);
  const part = partOf(aws, args, step, overridesInsights(live, args));
  const log = step.part === "control plane" ? clusterLog : new UpdateLog(aws, part.scope);
  return takeStep(aws, step, part, log, clusterLog);
}

function waitForOtherNodes(aws: Aws, args: Args, step: Step, live: Inventory): Promise<boolean> {
  let fewest = Infinity;
  return aws.run.wait.until<boolean>(inWords(step), async () => {
    const lagging = laggingOthers({ ...live, nodes: await listNodes(aws, live.cluster) }, args, minorOf(step.to));
    if (lagging.length === 0) return { done: true };
    const seen = `${lagging.length} left: ${nodesInWords(lagging)}`;
    if (lagging.length >= fewest) throw new Obstacle(seen, { advice: 'Replace them, or set otherNodes: "warn".' });
    fewest = lagging.length;
    return { working: seen };
  });
}
