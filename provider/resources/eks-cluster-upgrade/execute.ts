import { Aws } from "../../aws/connection";
import { waitUntilReady } from "../../cluster/readiness";
import { UpdateLog } from "../../cluster/updates";
import { parseDuration } from "../../core/duration";
import { messageOf, Obstacle, UserError } from "../../core/errors";
import { soak, waitUntilHealthy } from "./health";
import { overridesInsights } from "./insights";
import { controlPlaneRevision, type Done, type Inventory, type UpgradeRun } from "./live";
import { listNodes } from "./observe";
import type { UpgradePlan } from "./plan";
import { laggingOtherNodes, nodesInWords } from "./preflight";
import { refreshInsights } from "./refresh-insights";
import { inWords, phaseOf, type Step } from "./step";
import { type StepResult, takeStep } from "./take-step";
import { updatableFor } from "./updatable";
import { minorOf } from "./versions";

export async function execute({ live, next }: UpgradePlan, run: UpgradeRun): Promise<Done> {
  const { clusterName, stableFor, checkEndpoint } = run.args;
  const aws = await Aws.connect(run);
  const began = { at: aws.now(), version: live.cluster?.version, endedUpdates: live.endedUpdates };
  const done: Done = { began, log: live.log, taken: [], waitedOut: 0, ...run.done };
  switch (next.to) {
    case "wait for the cluster": {
      const readiness = { clusterName, stableForMs: parseDuration(stableFor), checkEndpoint, updates: live.log };
      const cluster = await waitUntilReady(aws, { ...readiness, version: undefined, checkVersion: true });
      return { ...done, stableAt: controlPlaneRevision({ cluster, endedUpdates: [...live.log.ended] }) };
    }
    case "refresh insights":
      await refreshInsights(aws, clusterName);
      return { ...done, refreshedAfter: done.taken.length };
    case "check health":
      await explainHealthFailure(run, waitUntilHealthy(run), live.cluster?.version, done.taken);
      return { ...done, healthyAfter: done.taken.length };
    case "take steps":
      return takeSteps(aws, run, next.steps, next.inventory, done);
  }
}

/**
 * Takes the first step, with those after it that are of the same kind. Planning again after each would read every
 * node group once for each node group. Each step reads what it updates again just before it writes.
 */
async function takeSteps(
  aws: Aws,
  run: UpgradeRun,
  steps: readonly Step[],
  live: Inventory,
  done: Done,
): Promise<Done> {
  const [first] = steps;
  if (!first) return done;
  if (first.part === "soak") {
    await explainHealthFailure(run, soak(run, first.to), first.to, done.taken);
    return { ...done, soakedAt: first.to, refreshedAfter: undefined };
  }
  const several = first.part === "node group" || first.part === "add-on";
  const end = steps.findIndex(({ part }) => part !== first.part);
  const queue = steps.slice(0, !several ? 1 : end < 0 ? steps.length : end);
  const taken = [...done.taken];
  let { waitedOut, healthyAfter } = done;

  const work = async (): Promise<void> => {
    for (let step = queue.shift(); step; step = queue.shift()) {
      const result = await take(aws, run, step, live, done.log);
      if (result === "waited out") waitedOut++;
      if (result !== "taken" && !step.onlyWait) queue.length = 0;
      if (result !== "taken") continue;
      const count = taken.push(inWords(step));
      // After the control plane's step the endpoint must be stable first, so the next plan runs the health checks.
      if (step.part === "control plane") return;
      await explainHealthFailure(run, waitUntilHealthy(run), live.cluster.version, taken);
      healthyAfter = Math.max(healthyAfter ?? 0, count);
    }
  };
  // After a failure no further step starts, and the steps that are running are followed to their end.
  const failures: unknown[] = [];
  const workers = first.part === "node group" ? Math.min(run.args.nodeGroupConcurrency, queue.length) : 1;
  const stop = (error: unknown): void => {
    queue.length = 0;
    failures.push(error);
  };
  await Promise.all(Array.from({ length: workers }, () => work().catch(stop)));
  if (failures.length > 0) throw combineErrors(failures);
  return { ...done, taken, waitedOut, healthyAfter };
}

function combineErrors(failures: readonly unknown[]): unknown {
  const messages = [...new Set(failures.map(messageOf))];
  const unexpected = failures.find((error) => !(error instanceof UserError));
  return unexpected ?? (messages.length === 1 ? failures[0] : new UserError(messages.join("\n")));
}

function take(aws: Aws, { args }: UpgradeRun, step: Step, live: Inventory, clusterLog: UpdateLog): Promise<StepResult> {
  if (step.part === "other nodes") {
    let fewest = Infinity;
    return aws.run.wait.until<StepResult>(phaseOf(step), async () => {
      const lagging = laggingOtherNodes({ ...live, nodes: await listNodes(aws, live.cluster) }, args, minorOf(step.to));
      if (lagging.length === 0) return { done: "taken" };
      const advice = 'Replace them, or set otherNodes: "warn".';
      fewest = Math.min(fewest, lagging.length);
      return {
        waiting: new Obstacle(`${lagging.length} left: ${nodesInWords(lagging)}`, { advice }),
        reached: `${fewest}`,
      };
    });
  }
  const updatable = updatableFor(aws, args, step, overridesInsights(live, args));
  const log = step.part === "control plane" ? clusterLog : new UpdateLog(aws, updatable.scope);
  return takeStep(aws, step, updatable, log, clusterLog);
}

/** If the health check fails, this adds to its error how far the upgrade has got. */
async function explainHealthFailure(
  { signal }: UpgradeRun,
  check: Promise<void>,
  version: string | undefined,
  taken: readonly string[],
): Promise<void> {
  try {
    await check;
  } catch (error) {
    if (!(error instanceof UserError) || error === signal.reason) throw error;
    const last =
      taken.length > 0
        ? `after ${taken.length} of its steps, the last being to ${taken.at(-1)}`
        : "before it took a step";
    throw new UserError(
      `a health check failed: ${error.message}\nThis run stopped ${last}. The control plane is at ${version}.`,
    );
  }
}
