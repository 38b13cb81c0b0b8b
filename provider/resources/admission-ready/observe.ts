import { ClusterAccess, type Seen } from "../../cluster/access";
import { SECOND } from "../../core/duration";
import { Obstacle } from "../../core/errors";
import { Progress } from "../../core/progress";
import type { KubeClient } from "../../kubernetes/client";
import { isForbidden } from "../../kubernetes/errors";
import { ConnectionObstacle, send } from "../../kubernetes/transport";
import { DryRun, dryRunLimiter, type Failure, type Replies, type Send } from "./dry-run";
import type { LocatedCheck } from "./reach";
import type { AdmissionRun } from "./schema";
import { hideSecretData } from "./secrets";
import { type Snapshot, takeSnapshot } from "./snapshot";

/** A webhook's own timeout is 10 s by default, which is all the time that a preview has. */
const PREVIEW_DEADLINE = 5 * SECOND;

export interface Observation extends Snapshot {
  /** The labels of the checks that the caller has no right to dry-run. */
  readonly untried: readonly string[];
  readonly replies: Replies;
}

export type Live = Seen<Observation>;

class NoReply extends Error {}

/** A snapshot, with the outcome of one dry run of each check among its problems. */
export async function observe(run: AdmissionRun): Promise<Live> {
  hideSecretData(run);
  // A webhook that flaps can pass one dry run, so an apply always waits. The wait takes its own snapshots.
  if (!run.readOnly) return { gone: false };
  const access = await ClusterAccess.open(run);
  return access.look("trying the manifests", async (client) => {
    const snapshot = await takeSnapshot(client, run);
    const replies: Replies = new Map();
    const outcomes = await Promise.all(snapshot.checks.map((check) => tryOnce(client, run, check, replies)));
    return {
      ...snapshot,
      replies,
      problems: [...snapshot.problems, ...outcomes.filter((outcome) => typeof outcome === "object")],
      untried: snapshot.checks.filter((_, at) => outcomes[at] === "forbidden").map(({ label }) => label),
    };
  });
}

async function tryOnce(
  { endpoint, clock }: KubeClient,
  run: AdmissionRun,
  check: LocatedCheck,
  replies: Replies,
): Promise<Failure | "forbidden" | undefined> {
  const request: Send = async (what) => {
    // A failure to log in is not a webhook's silence, so it must come first.
    await endpoint.logIn();
    const ended = await dryRunLimiter(run.runtime, endpoint).turn(run.signal);
    try {
      return await send(
        endpoint,
        { ...what, newConnection: true, deadlineMs: PREVIEW_DEADLINE, signal: run.signal },
        clock,
      );
    } catch (error) {
      throw error instanceof Obstacle && !(error instanceof ConnectionObstacle) ? new NoReply() : error;
    } finally {
      ended();
    }
  };
  const dryRun = new DryRun(check, endpoint, replies);
  try {
    const failure = await dryRun.attempt(request);
    return failure?.renamed ? await dryRun.attempt(request) : failure;
  } catch (error) {
    if (isForbidden(error)) return "forbidden";
    if (!(error instanceof NoReply)) throw error;
    return { message: `${check.label} got no reply in 5s`, advice: "A webhook's port may be blocked." };
  } finally {
    Progress.current()?.completedCall();
  }
}
