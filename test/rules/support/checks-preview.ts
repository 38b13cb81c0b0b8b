import assert from "node:assert/strict";
import { findProblems } from "../../../provider/core/validate";
import { UNKNOWN, type Values } from "../../../provider/core/values";
import { assertBetween, type Check, type Trial } from "./check";

/** Copies of `value`, one for each part of it at any depth, with that part unknown. */
function* withOneUnknown(value: any): Generator<any> {
  for (const [key, part] of typeof value === "object" ? Object.entries(value) : []) {
    for (const changed of [UNKNOWN, ...withOneUnknown(part)]) {
      yield Object.assign(structuredClone(value), { [key]: changed });
    }
  }
}

async function assertUnobservable(trial: Trial): Promise<void> {
  const began = trial.clock.now();
  const { observed, changed } = await trial.preview();
  assertBetween(trial.clock.now() - began, 0, 11_000, "the diff's milliseconds");
  const { guard, resource } = trial.row;
  assert.deepEqual({ observed, changed }, { observed: false, changed: guard ?? resource.precedesDeletes ?? false });
  assert.match(trial.driver.warnings.join("\n"), /Could not observe/);
  assert.equal((await trial.driver.refresh()).gone, false);
  trial.assertNamesObject((await trial.failure(() => trial.preview({ onUnobservable: "fail" }))).message);
}

/** Rule 3. */
export const previewing: Check[] = [
  {
    rule: 3,
    says: "a preview needs only read rights, never writes, and says in words what the apply then does",
    async run(trial) {
      const shown = await trial.withoutWriting(() =>
        trial.as(trial.world.reader.arn, () => trial.preview(trial.row.logsIn)),
      );
      assert.ok(shown.observed && shown.changed);
      assert.deepEqual(shown.refusals, []);
      assert.match(shown.changes.join("\n"), trial.row.creates);
      assert.equal(shown.details.length, shown.changes.length);
      await trial.up();
      await trial.assertHolds();
    },
  },
  {
    rule: 3,
    says: "an unknown value may stand at any depth, in a create and in an update",
    async run(trial) {
      const fresh = trial.newDriver();
      await trial.up();
      await trial.withoutWriting(async () => {
        for (const inputs of withOneUnknown({ ...trial.inputs, triggers: { deep: [1] } })) {
          assert.deepEqual(findProblems(trial.row.resource, inputs), []);
          for (const driver of [fresh, trial.driver]) {
            const { changed, changes } = await driver.preview(inputs);
            assert.ok(changed);
            assert.doesNotMatch(changes.join("\n"), new RegExp(`${UNKNOWN}|undefined|\\[object`));
          }
        }
      });
    },
  },
  {
    rule: 3,
    says: "a changed clusterName or target replaces, and a guard is never replaced",
    appliesTo: (row) => row.cluster || row.guard,
    async run(trial) {
      if (trial.row.guard || trial.row.neverReplaced) return assert.deepEqual(trial.row.resource.replaceOn, []);
      await trial.up();
      const { target } = trial.inputs;
      const moves: Values = { clusterName: "other", ...(target ? { target: { ...target, name: "other" } } : {}) };
      for (const [name, value] of Object.entries(moves)) {
        assert.deepEqual((await trial.preview({ [name]: value })).replaces, [name]);
      }
    },
  },
  {
    rule: 3,
    says: "a diff that is denied, or gets no answer for 10 s, warns or fails as onUnobservable says",
    async run(trial) {
      await trial.up();
      await trial.withoutRights(() => assertUnobservable(trial));
      trial.startOutage();
      await assertUnobservable(trial);
    },
  },
  {
    rule: 3,
    says: "a refusal warns or fails as onRefusal says, stops the apply, and blocks neither refresh nor destroy",
    appliesTo: (row) => row.refusal,
    async run(trial) {
      const { driver, row } = trial;
      const { cause, says } = row.refusal!;
      await trial.up({ onRefusal: "fail" });
      await cause(trial.place);
      await trial.withoutWriting(async () => {
        assert.match((await trial.preview()).refusals.join("\n"), says);
        assert.match(driver.warnings.join("\n"), says);
        assert.match((await trial.failure(() => trial.preview({ onRefusal: "fail" }))).message, says);
        assert.match((await trial.failure(() => trial.up())).message, says);
        assert.equal((await driver.refresh()).gone, false);
        assert.deepEqual((await driver.previewDestroy()).refusals, []);
      });
      await driver.destroy();
    },
  },
  {
    rule: 3,
    says: "destroy has a plan, which needs only read rights and is logged before the first write",
    async run(trial) {
      const { driver, row, world } = trial;
      await trial.readyToDestroy();
      const plan = await trial.withoutWriting(() => trial.as(world.reader.arn, () => driver.previewDestroy()));
      assert.ok(plan.observed);
      if (row.destroy) assert.match(plan.changes.join("\n"), row.destroy.says);
      let loggedFirst: string[] | undefined;
      driver.onWrite = () => {
        loggedFirst ??= [...driver.announced];
      };
      await driver.destroy();
      assert.deepEqual(loggedFirst ?? [], plan.changes);
      await (row.destroy ? trial.assertDestroyed() : trial.assertHolds());
    },
  },
];
