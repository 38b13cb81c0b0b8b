import { ClusterAccess, type Seen } from "../../cluster/access";
import { unlessTriggered } from "../../cluster/patching";
import type { Obstacle } from "../../core/errors";
import { mapFewAtOnce } from "../../core/paging";
import type { Refusal } from "../../core/plan";
import { refusalsFrom } from "../../core/plan";
import { type Values, valueAt } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import { mustLocate, type Target } from "../../kubernetes/discovery";
import { isForbidden, KubeError } from "../../kubernetes/errors";
import type { KubeObject } from "../../kubernetes/objects";
import { effectOf, noEffect } from "../../kubernetes/patch/effect";
import { withField } from "../../kubernetes/patch/path";
import { READS_AT_ONCE } from "../../kubernetes/transport";
import { attemptName, manifestOf, remainingJobs } from "./jobs";
import { ProgressRecord, type RecordSearch, UnreadableRecord } from "./record";
import { createJob } from "./run-job";
import type { Args } from "./schema";
import { hasFinished, type LiveDeployment, progressOf, type RolloutRun, wasWritten } from "./state";

export const PAUSED = ["spec", "paused"];

export interface LiveRollout extends RecordSearch {
  /** The declared Deployments that exist, in order. None for a destroy. */
  readonly deployments: readonly LiveDeployment[];
  /** The Deployments that are no longer declared, and may still have this rollout's claims. */
  readonly dropped: readonly LiveDeployment[];
  /** The refusals that come from the progress record and from the dry runs of the Jobs. */
  readonly refusals: readonly Refusal[];
  /** The server's answer to a dry run that was forbidden. */
  readonly forbidden: Obstacle | undefined;
}

export type Live = Seen<LiveRollout>;

export function deploymentTarget({ namespace }: Args, name: string): Target {
  return { apiVersion: "apps/v1", kind: "Deployment", namespace, name };
}

export async function observe(run: RolloutRun): Promise<Live> {
  // A destroy only releases claims, so without any it does not need the cluster.
  if (run.goal === "absent" && run.prior && !run.edited && run.prior.memory?.claimsAs === undefined) {
    await ClusterAccess.checkAccount(run);
    return { gone: true };
  }
  return (await ClusterAccess.open(run)).observe("reading the Deployments", (client) => read(client, run));
}

async function read(client: KubeClient, run: RolloutRun): Promise<LiveRollout> {
  const { args } = run;
  const refusals: Refusal[] = [];
  const { progress, isInPlace } = await new ProgressRecord(run).search(client).catch((error: unknown): RecordSearch => {
    if (!(error instanceof UnreadableRecord)) throw error;
    refusals.push(...refusalsFrom(error));
    return { progress: undefined, isInPlace: false };
  });

  const declared = new Map(run.goal === "present" ? args.deployments.map(({ name, patch = {} }) => [name, patch]) : []);
  const names = new Set([...args.deployments.map(({ name }) => name), ...(progress?.deployments ?? [])]);
  const all = await mapFewAtOnce([...names], READS_AT_ONCE, (name) => readOne(client, run, name, declared.get(name)));
  const existing = all.filter((each) => each !== undefined);
  const deployments = existing.filter(({ location }) => declared.has(location.target.name));
  const dropped = existing.filter(({ location }) => !declared.has(location.target.name));

  // The namespace may not exist before a Deployment does, so the Jobs' dry runs wait for one. They end once work begins.
  let forbidden = deployments.find(({ effect }) => effect.forbidden)?.effect.forbidden;
  const triesJobs = deployments.length > 0 && !hasFinished(run, "run", "write");
  const stages = triesJobs ? (["before", "after"] as const) : [];
  for (const job of stages.flatMap((stage) => remainingJobs(args, stage, progressOf(progress, args.revision)))) {
    await createJob(client, args.namespace, job, manifestOf(job, attemptName(job))).catch((error: unknown) => {
      if (isForbidden(error)) forbidden = error;
      else if (error instanceof KubeError) refusals.push(...refusalsFrom(error));
      else throw error;
    });
  }
  return { progress, isInPlace, deployments, dropped, refusals, forbidden };
}

/** Without a `patch` the Deployment is no longer declared. */
async function readOne(
  client: KubeClient,
  run: RolloutRun,
  name: string,
  patch: Values | undefined,
): Promise<LiveDeployment | undefined> {
  const location = await mustLocate(client, deploymentTarget(run.args, name));
  const object = await client.find<KubeObject>(location.path);
  if (!object || !patch) return object && { location, effect: noEffect(object) };
  // A Deployment's one write is its patch, and `paused: false` if it is paused.
  const body = valueAt(object, PAUSED) === true ? (withField(patch, PAUSED, false) as Values) : patch;
  const options = { settled: unlessTriggered(run.prior?.memory?.settled[name], run), written: wasWritten(run, name) };
  return { location, effect: await effectOf(client, location, object, { type: "strategic", body }, options) };
}
