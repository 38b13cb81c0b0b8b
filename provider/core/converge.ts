import type { ActiveRun } from "./active-run";
import { Obstacle, TrippedError, UserError, WrongAccountError } from "./errors";
import { mapFewAtOnce } from "./paging";
import { changesOf, errorFor, type Operation, type Step } from "./plan";
import { inWords } from "./render";
import type { WritingTask } from "./resource";
import { firstFew } from "./text";

/** If a step comes back after it has finished this often, another writer is undoing it. */
const MOST_FINISHES = 5;
const MOST_CHANGES_NAMED = 5;

type Steps = readonly Step<unknown>[];

/**
 * Observes, plans and runs the steps until a plan has none, and returns the last observation.
 *
 * It always ends: a step that keeps meeting obstacles stalls, and one that keeps coming back fails.
 */
export async function converge(resource: WritingTask, run: ActiveRun): Promise<unknown> {
  const finishes = new Map<string, number>();
  const started = new Set<string>();
  const announced = new Set<string>();
  const wordsOf = (steps: Steps): string[] => changesOf(steps).map((change) => inWords(run.mask(change)));

  const announce = (steps: Steps): void => {
    // A step that only reports says so itself when it runs.
    const acting = steps.filter(({ changes }) => changes.some(({ action }) => action !== "report"));
    const unannounced = wordsOf(acting).filter((line) => !announced.has(line));
    for (const line of unannounced) announced.add(line);
    if (unannounced.length > 0) run.host.announce?.(unannounced);
  };

  const runStep = async (step: Step<unknown>): Promise<void> => {
    if (finishes.get(step.id) === MOST_FINISHES) throw undoneError(wordsOf([step]));
    started.add(step.id);
    const result = await resource.execute(step.operation, run);
    finishes.set(step.id, (finishes.get(step.id) ?? 0) + 1);
    run.finished.push({ ...step, result });
    run.pending.delete(step);
  };

  const round = async (): Promise<{ readonly live: unknown } | undefined> => {
    const live = await resource.observe(run);
    run.observed = live;
    const plan = resource.plan(live, run.goal, run);
    if (plan.discardsMemory) run.discardMemory();
    const isDue = ({ id, once }: Step<unknown>): boolean => !(once && finishes.has(id));
    const steps = plan.steps.filter(isDue);
    run.pending = new Set(steps);
    for (const warning of plan.warnings ?? []) run.warn(warning);
    const endWithNotes = (): { readonly live: unknown } => {
      for (const note of plan.notes ?? []) run.note(note);
      return { live };
    };
    const ended = steps.length === 0 ? endWithNotes() : undefined;
    // Only a later plan can clear a refusal that is unconfirmed, and only if a step that reads afresh is still to run.
    const isFinal =
      ended ||
      steps.find(({ afterwards }) => afterwards)?.afterwards === "finish" ||
      plan.steps.some((step) => step.afterwards === "replan" && !isDue(step));
    if (plan.refusals?.some(({ unconfirmed }) => isFinal || !unconfirmed)) throw errorFor(plan.refusals);
    if (ended) return ended;
    if (run.goal === "absent") announce(steps);

    const before = started.size + run.finished.length;
    run.runningSteps = true;
    try {
      for (const planned of groupsOf(plan.steps)) {
        const group = planned.filter((step) => run.pending.has(step));
        await runGroup(group, runStep);
        if (group.some(({ afterwards }) => afterwards === "finish")) return endWithNotes();
        // A step that is left out still stands between those before it and those that must be planned after them.
        if (run.pending.size < steps.length && planned.some(({ afterwards }) => afterwards === "replan")) break;
      }
    } catch (error) {
      // A round that got further than any before it is planned again at once. Any other backs off, and may stall.
      if (!(error instanceof Obstacle) || started.size + run.finished.length === before) throw error;
    } finally {
      run.runningSteps = false;
    }
    return undefined;
  };

  for (;;) {
    const ended = await run.wait.retry(run.goal === "absent" ? "destroying" : "applying", round);
    if (ended) return ended.live;
  }
}

/** Splits the steps into the groups that may run side by side. */
function groupsOf(steps: Steps): Steps[] {
  const kindOf = (step: Step<unknown> | undefined): string | undefined =>
    step?.concurrency ? (step.operation as Operation).kind : undefined;
  const groups: Step<unknown>[][] = [];
  for (const step of steps) {
    const last = groups.at(-1);
    if (last && step.concurrency && kindOf(last[0]) === kindOf(step)) last.push(step);
    else groups.push([step]);
  }
  return groups;
}

/** After a failure no further step starts, and those that are running are followed to their end. */
async function runGroup(group: Steps, runStep: (step: Step<unknown>) => Promise<void>): Promise<void> {
  const failures: unknown[] = [];
  await mapFewAtOnce(group, group[0]?.concurrency ?? 1, async (step) => {
    if (failures.length === 0) await runStep(step).catch((error: unknown) => failures.push(error));
  });
  if (failures.length > 0) throw combined(failures);
}

/** A bug comes before the user's errors, and those before an obstacle. No error of the user's hides another. */
function combined(failures: readonly unknown[]): unknown {
  const bug = failures.find((error) => !(error instanceof UserError || error instanceof Obstacle));
  const errors = failures.filter((error) => error instanceof UserError);
  const messages = new Set(errors.map(({ message }) => message));
  // A destroy never gives up on these two kinds, so they keep their class.
  const Kind = [WrongAccountError, TrippedError].find((each) => errors.some((error) => error instanceof each));
  return bug ?? (messages.size > 1 ? new (Kind ?? UserError)([...messages].join("\n")) : (errors[0] ?? failures[0]));
}

function undoneError(changes: readonly string[]): UserError {
  return new UserError(
    [
      `this was done ${MOST_FINISHES} times, and is still to do:`,
      ...firstFew(changes, MOST_CHANGES_NAMED).map((change) => `  ${change}`),
      "Something else keeps undoing it. Find that writer in the audit log or CloudTrail, and stop it.",
    ].join("\n"),
  );
}
