import { Aws } from "../../aws/connection";
import { waitUntilReady } from "../../cluster/readiness";
import { UpdateLog } from "../../cluster/updates";
import { parseDuration } from "../../core/duration";
import { Obstacle, UserError } from "../../core/errors";
import type { Resource, Run } from "../../core/resource";
import type { Inventory, Live } from "./live";
import { listNodes, observe } from "./observe";
import { partOf } from "./parts";
import { inWords, plan, type Step, type Upgrade } from "./plan";
import { insightsAhead, laggingOthers, nodesInWords } from "./preflight";
import { type Args, args, type Memory, type Outputs, outputs, waitingNeedsTheEndpoint } from "./schema";
import { takeStep } from "./take-step";
import { minorOf } from "./versions";

type UpgradeRun = Run<Args, Outputs, Memory>;

export const eksClusterUpgrade: Resource<Args, Outputs, Memory, Live, Upgrade> = {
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
    const taken: string[] = [];
    const startedAt = first.cluster?.version;
    let stableAt: string | undefined;

    for (;;) {
      const live = await observe(aws, run.args, updates);
      const { steps, warnings = [] } = plan(live, { ...run, startedAt });
      for (const warning of warnings) run.warn(warning);
      const [step] = steps;
      const joining = "updates" in live && live.updates.some((each) => each.status === "InProgress" && each.version);
      if (!("updates" in live) || (stableAt !== live.cluster.version && !joining)) {
        const readiness = { clusterName, stableForMs: parseDuration(stableFor), checkEndpoint, updates };
        stableAt = (await waitUntilReady(aws, { ...readiness, version: undefined, checkVersion: true })).version;
        continue;
      }
      if (!step) break;
      const words = inWords(step);
      if (taken.includes(words) && !step.onlyWait) throw new UserError(`something undid the step "${words}".`);
      if (await take(aws, run.args, step, live, updates)) taken.push(words);
    }
    return { outputs: { clusterName, version, steps: taken }, memory: { endedUpdates: [...updates.ended] } };
  },

  destroy: Aws.checkAccount,
};

function clusterLogOf(aws: Aws, run: UpgradeRun): UpdateLog {
  return new UpdateLog(aws, { name: run.args.clusterName }, run.prior?.memory?.endedUpdates);
}

async function take(aws: Aws, args: Args, step: Step, live: Inventory, clusterLog: UpdateLog): Promise<boolean> {
  if (step.part === "other nodes") return waitForOtherNodes(aws, args, step, live);
  const part = partOf(aws, args, step, insightsAhead(live, args, minorOf(live.cluster.version)).length > 0);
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
