import type { Aws } from "../../../aws/connection";
import { Obstacle, UserError } from "../../../core/errors";
import type { Run } from "../../../core/legacy";
import type { Args } from "../schema";
import { perform, readEntry } from "./client";
import type { Action, Entry } from "./decision";
import { decide, type Entries, type EntriesRequest, planEntries, refuseConflicts } from "./plan";
import { NodeGuard } from "./safety";

export interface Converged {
  /** When a wanted entry last changed. */
  readonly changedAt: number;
  /** The principals that no longer have an entry, which a listing may go on showing. */
  readonly deleted: readonly string[];
}

interface Job {
  readonly aws: Aws;
  readonly run: Run<Args>;
  readonly request: EntriesRequest;
  readonly nodes: NodeGuard;
}

/** Brings the owner's entries in line with the request. */
export async function convergeEntries(
  aws: Aws,
  run: Run<Args>,
  entries: Entries,
  request: EntriesRequest,
): Promise<Converged> {
  const job = { aws, run, request, nodes: new NodeGuard(aws, run.args.clusterName, request) };
  const planned = planEntries(entries, request);
  // Nodes that would be locked out are found before anything is written.
  for (const [arn, decision] of planned) await job.nodes.check(arn, entries.get(arn), decision);
  let changedAt = 0;
  const deleted: string[] = [];
  for (const [arn, { actions }] of planned) {
    const writes = actions.length > 0;
    const entry = writes ? await inTurn(job, arn, () => convergeOne(job, arn)) : entries.get(arn);
    if (!entry) deleted.push(arn);
    // For a change made here our own clock is the better witness, since AWS's may differ from it.
    else if (request.grants.has(arn))
      changedAt = Math.max(changedAt, writes ? run.runtime.clock.now() : entry.changedAt);
  }
  return { changedAt, deleted };
}

/** Decides again after every round of writes, and ends when there is nothing left to do. */
function convergeOne(job: Job, arn: string): Promise<Entry | undefined> {
  const { aws, run, request, nodes } = job;
  const done = { began: false, created: false, rounds: 0 };
  return run.wait.until<Entry | undefined>(`writing the access entry of ${arn}`, async () => {
    const entry = await readEntry(aws, run.args.clusterName, arn);
    const justLeft = done.began;
    const keptBecause = await nodes.check(arn, entry, decide(arn, entry, request, { justLeft }));
    const decision = decide(arn, entry, request, { justLeft, keptBecause });
    refuseConflicts([decision], request);
    if (decision.actions.length === 0) return { done: entry };
    if (decision.warning) run.warn(decision.warning);
    done.began = true;
    for (const action of decision.actions) {
      await send(job, arn, entry, action).catch(async (error: unknown) => {
        // An entry without its policies would go on overriding what aws-auth gives.
        const undo = done.created && request.awsAuthCounts && error instanceof UserError && !run.signal.aborted;
        if (undo) await send(job, arn, entry, { to: "delete" }).catch(() => warnOfLeftover(run, arn));
        throw error;
      });
      done.created ||= action.to === "create";
    }
    // A second round means that EKS shows the first late, or that someone is undoing it. Neither is progress.
    if (++done.rounds > 1) throw new Obstacle("EKS does not show what was written");
    return { waiting: "checking what was written", reached: "written", paced: true };
  });
}

function send({ aws, run }: Job, arn: string, entry: Entry | undefined, action: Action): Promise<void> {
  return perform(aws, run.args.clusterName, arn, entry?.arn ?? "", action);
}

function warnOfLeftover(run: Run<Args>, arn: string): void {
  run.warn(`The access entry of ${arn} lacks its policies and overrides aws-auth. Run again, or delete it.`);
}

/** Mappings of one process that share a principal take turns, since an entry has no conditional write. */
function inTurn<T>({ aws, run }: Job, arn: string, work: () => Promise<T>): Promise<T> {
  const queue = aws.shared<{ last: Promise<unknown> }>(["entry-turn", run.args.clusterName, arn], () => ({
    last: Promise.resolve(),
  }));
  const result = queue.last.then(work);
  queue.last = result.catch(() => {});
  return result;
}
