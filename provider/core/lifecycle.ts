import { randomBytes } from "node:crypto";
import { ActiveRun } from "./active-run";
import type { CommonArgs } from "./arguments";
import { converge } from "./converge";
import { type Host, type Request, statelessRequest } from "./host";
import { changesOf } from "./plan";
import { inWords } from "./render";
import type { Resource, Task, WritingTask } from "./resource";
import type { Run } from "./run";
import { PartialFailure, STATE_VERSION, type State } from "./state";
import { gaveUp, mayGiveUpOn, userAllowsGivingUp } from "./unreachable";
import { mapValues, pickBy, plainJson, type Values } from "./values";

export function newInstance(): string {
  return randomBytes(8).toString("hex");
}

/** Creates, updates or resumes a resource. All three observe, plan and execute until nothing is left to do. */
export async function apply(resource: Resource, host: Host, request: Request, state?: State): Promise<State> {
  const run = new ActiveRun("apply", resource, host, request, state);
  const stateWith = (rest: Partial<State>): State =>
    plainJson({
      stateVersion: STATE_VERSION,
      inputs: request.inputs,
      secretPaths: request.secretPaths,
      owner: run.claim.owner,
      instance: run.claim.instance,
      pin: run.actingIn,
      ...rest,
    });
  try {
    return stateWith(resource.outcome(await run.perform(() => converge(resource, run)), run));
  } catch (error) {
    if (!run.beganWriting && !run.discardedMemory) throw run.explain(error);
    throw new PartialFailure(run.explain(error), stateWith(partialState(resource, request, run)));
  }
}

export async function destroy(resource: Resource, host: Host, state: State): Promise<void> {
  const run = new ActiveRun("destroy", resource, host, state, state);
  try {
    await run.perform(() => resource.destroyOnlyChecks?.(run) ?? converge(resource, run));
  } catch (error) {
    if (!mayGiveUpOn(error) || host.signal.aborted) throw run.explain(error);
    const { subject } = run;
    // Credentials that never logged in may be another account's, so their failure must not count as success.
    const accountIsKnown = run.actingIn !== undefined || resource.usesAws?.(state.inputs) === false;
    if (userAllowsGivingUp()) run.warn(gaveUp(subject, error, leftUndone(resource, run, state)));
    else if (resource.leftIfDestroyFails && accountIsKnown) {
      run.warn(
        `${subject} counts as destroyed, but could not tidy up: ${error.message}\n${resource.leftIfDestroyFails}`,
      );
    } else throw run.explain(error);
  }
}

/** Without a plan to go by, only the stored inputs can say what the resource may have left. */
function leftUndone(resource: Resource, run: ActiveRun, { inputs }: State): string[] {
  if (resource.destroyOnlyChecks) return [];
  const planned = changesOf([...run.pending]);
  if (planned.length > 0) return planned.map((change) => inWords(run.mask(change)));
  const made = (resource.outline?.(inputs) ?? []).filter(({ action }) => action === "add");
  if (made.length === 0) return ["whatever its destroy would have removed or restored"];
  return made.map(({ subject, within }) => inWords(run.mask({ action: "remove", subject, within })));
}

/**
 * Runs work that only reads and stores nothing, with a resource's validation, waiting and errors. A wrong name or a
 * refused login gets no grace.
 */
export async function runTask<Args extends CommonArgs, Result>(
  task: Task<Args>,
  host: Host,
  inputs: Values,
  work: (run: Run<Args>) => Promise<Result>,
): Promise<Result> {
  const run = new ActiveRun("task", task, host, statelessRequest(inputs), undefined);
  try {
    return await run.perform(() => work(run as Run<CommonArgs> as Run<Args>));
  } catch (error) {
    throw run.explain(error);
  }
}

/** Runs a task's steps until none is left, and returns what `report` makes of the last observation. */
export async function applyTask<Args extends CommonArgs, Outputs extends Values, Memory, Live, Op, Result, Report>(
  task: WritingTask<Args, Outputs, Memory, Live, Op, Result>,
  host: Host,
  inputs: Values,
  report: (live: Live, intent: Parameters<typeof task.plan>[2]) => Report,
): Promise<Report> {
  const run = new ActiveRun("apply", task, host, statelessRequest(inputs), undefined);
  try {
    return report((await run.perform(() => converge(task, run))) as Live, run as never);
  } catch (error) {
    throw run.explain(error);
  }
}

/** A host may have to carry partial state inside an error, so it holds little more than what destroy needs. */
function partialState(
  resource: Resource,
  request: Request,
  { prior, secrets, discardedMemory }: ActiveRun,
): Partial<State> {
  return {
    // Secret inputs stay, because they are what destroy keeps out of its messages.
    inputs: pickBy(request.inputs, (_, name) => !resource.unusedByDestroy?.includes(name) || secrets.covers(name)),
    // The earlier lists are no longer true, and may hold secrets of earlier inputs, which nothing would now mark.
    outputs: prior && mapValues(prior.outputs, (value) => (Array.isArray(value) ? [] : value)),
    memory: discardedMemory ? discardedMemory.instead : prior?.memory,
    partial: true,
  };
}
