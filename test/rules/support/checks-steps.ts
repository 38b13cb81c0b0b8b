import assert from "node:assert/strict";
import { Obstacle } from "../../../provider/core/errors";
import type { Step } from "../../../provider/core/plan";
import type { ShownPlan } from "../../../provider/core/preview";
import { inWords } from "../../../provider/core/render";
import type { Resource } from "../../../provider/core/resource";
import { Driver } from "../../support/driver";
import type { Check, Trial } from "./check";
import type { Obstruction, Row } from "./row";

const wordsOf = ({ id, changes }: Step<unknown>) => (changes.length > 0 ? changes.map(inWords) : [`step ${id}`]);
const isWait = ({ action }: { action: string }) => action === "wait" || action === "check";

/** A driver whose runs note the steps that core executes, and the step in which each write reaches a server. */
function tracing({ row, world, clock }: Trial) {
  const planned = new Map<unknown, Step<unknown>>();
  const running = new Set<Step<unknown>>();
  const trace = { steps: [] as Step<unknown>[], writes: [] as { what: string; during: Step<unknown>[] }[] };
  const resource: Resource = {
    ...row.resource,
    plan(...given) {
      const plan = row.resource.plan(...given);
      for (const step of plan.steps) planned.set(step.operation, step);
      return plan;
    },
    execute(operation, run) {
      const step = planned.get(operation) ?? assert.fail("an operation ran that no plan had");
      trace.steps.push(step);
      running.add(step);
      // A step that meets an obstacle, such as a conflict with a controller, has not finished and is planned again.
      const unfinished = (error: unknown) => {
        if (error instanceof Obstacle) trace.steps.splice(trace.steps.lastIndexOf(step), 1);
        throw error;
      };
      return row.resource
        .execute(operation, run)
        .catch(unfinished)
        .finally(() => running.delete(step));
    },
  };
  world.fault = ({ what, writes }) => void (writes && trace.writes.push({ what, during: [...running] }));

  /** Compares a run with its preview, and with the writes that the row gives for each change. */
  async function assertRunsAsShown(shown: ShownPlan, act: () => Promise<unknown>): Promise<void> {
    Object.assign(trace, { steps: [], writes: [] });
    await act();
    const made = trace.steps.flatMap(({ changes }) => changes).filter((change) => !isWait(change));
    assert.deepEqual(made.map(inWords), shown.details.filter((change) => !isWait(change)).map(inWords));

    const carriesOut = (change: string, write: string) =>
      row.writes?.some(([says, request]) => says.test(change) && request.test(write));
    for (const { what, during } of trace.writes) {
      const changes = during.flatMap(wordsOf);
      assert.ok(
        changes.some((change) => carriesOut(change, what)),
        `${what} is no part of the step that was running: ${changes.join("; ") || "none"}`,
      );
    }
    for (const change of made.map(inWords)) {
      const isMade = ({ what, during }) => during.flatMap(wordsOf).includes(change) && carriesOut(change, what);
      assert.ok(trace.writes.some(isMade), `no write made the change ${change}`);
    }
  }
  return { driver: new Driver(resource, { clock }), assertRunsAsShown };
}

const FAILED_CLUSTER: Obstruction = {
  what: "a cluster that has failed",
  cause: ({ cluster }) => Object.assign(cluster, { status: "FAILED" }),
  says: /status is FAILED/,
};

function obstructionsOf({ cluster, obstructions = [] }: Row): Obstruction[] {
  return [...(cluster ? [FAILED_CLUSTER] : []), ...obstructions];
}

/** Rule 3: what a preview shows is what an apply does. */
export const stepping: Check[] = [
  {
    rule: 3,
    says: "the writes that the servers receive are the previewed steps, in a create, a repair and a destroy",
    async run(trial) {
      const { row, place, inputs } = trial;
      const { driver, assertRunsAsShown } = tracing(trial);
      await assertRunsAsShown(await driver.preview(inputs), () => driver.up(inputs));
      await row.drift(place);
      await assertRunsAsShown(await driver.preview(inputs), () => driver.up(inputs));
      await row.destroy?.prepare?.(place);
      await assertRunsAsShown(await driver.previewDestroy(), () => driver.destroy());
    },
  },
  {
    rule: 3,
    says: "whatever is in plain sight and fails the apply is refused by the first plan",
    async run(first) {
      let trial: Trial | undefined;
      for (const { what, cause, inputs, says } of obstructionsOf(first.row)) {
        const each = trial ? await trial.again() : first;
        trial = each;
        await cause(each.place);
        await each.withoutWriting(async () => {
          assert.match((await each.preview(inputs)).refusals.join("\n"), says, what);
          assert.match((await each.failure(() => each.preview({ ...inputs, onRefusal: "fail" }))).message, says);
          assert.match((await each.failure(() => each.up(inputs))).message, says);
        });
      }
      assert.ok(trial, "the row names nothing that fails its apply");
    },
  },
];
