import type { Plan } from "../../core/legacy";
import type { Change, Goal } from "../../core/plan";
import type { Outcome } from "../../core/run";
import { ownRecord } from "../../kubernetes/patch/claims";
import { fingerprintOf } from "../../kubernetes/patch/fields";
import { readLedger } from "../../kubernetes/patch/ledger";
import { claimantFor, type DeploymentPlan, heldWarning, pausedSince, planDeployment } from "./deployments";
import { type JobStep, remainingJobs } from "./jobs";
import type { Live, LiveRollout } from "./observe";
import { ownerOf } from "./owner";
import { progressOf } from "./progress";
import type { Memory, Outputs, RolloutIntent } from "./schema";

/** The steps, in the order in which they are taken. */
export interface RolloutPlan extends Plan {
  /** Deployments that do not exist yet. Nothing else is done until they all do. */
  readonly missing?: readonly string[];
  /** The writes that only remove this rollout's claims from a Deployment. */
  readonly releases: readonly DeploymentPlan[];
  readonly work?: {
    /** An earlier run left a Job, which must end first. */
    readonly joinsJob: boolean;
    readonly before: readonly JobStep[];
    readonly deployments: readonly DeploymentPlan[];
    readonly awaitsRollouts: boolean;
    readonly after: readonly JobStep[];
  };
}

export function plan({ found }: Live, goal: Goal, intent: RolloutIntent): RolloutPlan {
  const { args, claim, done } = intent;
  const owner = ownerOf(found?.progress, intent);
  const holder = found?.progress?.instance;
  const takenOver = holder !== undefined && claim.instance !== undefined && holder !== claim.instance;
  // A replacement is created before the old resource is destroyed, and the claims are then the replacement's.
  const dropped = goal === "absent" && takenOver ? [] : (found?.dropped ?? []);
  const releases = dropped.flatMap((each) => planDeployment(each, owner, intent)).filter(({ write }) => write);
  const releaseChanges = releases.flatMap(({ changes }) => changes);
  if (goal === "absent") return { changes: releaseChanges, releases };

  const progress = progressOf(found?.progress, args.revision);
  const [before, after] = [remainingJobs(args, "before", progress), remainingJobs(args, "after", progress)];
  const existing = (found?.deployments ?? []).flatMap((each) => planDeployment(each, owner, intent));
  const missing = args.deployments
    .map(({ name }) => name)
    .filter((name) => !existing.some((each) => each.name === name));
  const held = missing.length === 0 ? pausedSince(progress, existing, intent) : [];
  const deployments = held.length > 0 ? [] : existing;
  const awaitsRollouts = !progress.rolledOut || missing.length > 0 || deployments.some(({ patches }) => patches);
  const unfinished = done ? undefined : found?.progress?.current;

  const run = ({ name }: JobStep): Change => ({ action: "run", subject: `Job ${name}` });
  const changes: Change[] = [
    ...releaseChanges,
    ...(unfinished
      ? [{ action: "wait", subject: `Job ${unfinished.job}`, reason: "an earlier run began it" } as const]
      : []),
    ...before.map(run),
    ...deployments.flatMap((each) => each.changes),
    ...missing.map((name): Change => ({ action: "patch", subject: `Deployment ${name}`, reason: "once it exists" })),
    ...(awaitsRollouts ? [{ action: "wait", subject: "the rollouts" } as const] : []),
    ...after.map(run),
  ];
  if (changes.length === 0 && found && needsRecord(found, intent)) {
    changes.push({ action: "record", subject: "that the progress belongs to this resource" });
  }
  return {
    changes,
    refusals: [...(found?.refusals ?? []), ...deployments.flatMap(({ refusals }) => refusals)],
    warnings: [
      ...deployments.flatMap(({ warnings }) => warnings),
      ...held.map(heldWarning),
      ...(takenOver && !claim.creating ? [sharedOwnerWarning(owner)] : []),
    ],
    missing,
    releases,
    work: { joinsJob: unfinished !== undefined, before, deployments, awaitsRollouts, after },
  };
}

export function outcome({ found }: Live, intent: RolloutIntent): Outcome<Outputs, Memory> {
  const { clusterName, revision, deployments } = intent.args;
  const fingerprints = (found?.deployments ?? []).flatMap(({ name, effect }) =>
    effect?.differing.length === 0 && !intent.secrets.covers("deployments")
      ? [[name, fingerprintOf(effect.before, effect.fields)]]
      : [],
  );
  const memory = {
    recordedUnder: deployments[0]?.name ?? "",
    settled: Object.fromEntries(fingerprints),
    claimsAs: found && holdsClaims(found, intent) ? ownerOf(found.progress, intent) : undefined,
  };
  return { outputs: { clusterName, revision }, memory };
}

function holdsClaims({ deployments, progress }: LiveRollout, intent: RolloutIntent): boolean {
  const claimant = claimantFor(ownerOf(progress, intent));
  const isClaimed = ({ effect }: LiveRollout["deployments"][number]): boolean =>
    effect !== undefined && ownRecord(readLedger(effect.before).owners, claimant) !== undefined;
  return deployments.some(isClaimed);
}

/**
 * Whether the record needs a write: it is under another Deployment's name, or a create must take over an earlier
 * instance's claims.
 */
function needsRecord(found: LiveRollout, intent: RolloutIntent): boolean {
  const { claim, edited, done } = intent;
  if (!edited || done || found.refusals.length > 0) return false;
  const takesOver = claim.creating && claim.instance !== undefined && claim.instance !== found.progress?.instance;
  return !found.isInPlace || (takesOver && holdsClaims(found, intent));
}

function sharedOwnerWarning(owner: string): string {
  return (
    `Another StagedRollout has written this one's progress record, so both have the owner ${JSON.stringify(owner)}, ` +
    "and they can undo each other's patches and run each other's Jobs again.\n" +
    "  If both are wanted, give each a first Deployment of its own. If the other no longer exists, the next release ends this warning."
  );
}
