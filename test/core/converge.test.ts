import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { z } from "zod";
import { commonArguments } from "../../provider/core/arguments";
import { MINUTE, SECOND } from "../../provider/core/duration";
import { Obstacle, TrippedError, UserError, WrongAccountError } from "../../provider/core/errors";
import { Driver } from "../support/driver";
import { SimulatedClock } from "../support/simulated-clock";

/** A resource that keeps its items in a set, one write a round. `beforeWrite` plays whatever else is going on. */
function setUp(traits: object = {}) {
  const clock = new SimulatedClock(0);
  const world = { items: new Set<string>(), writes: 0, refusals: [] as object[], beforeWrite() {}, afterWrite() {} };
  const resource: any = {
    kind: "Items",
    args: z.strictObject({ items: z.array(z.string()), ...commonArguments }),
    replaceOn: [],
    afterFailure: "Running again resumes.",
    subject: () => "The items",
    observe: async () => new Set(world.items),
    plan: (live, goal, { args }) => ({
      refusals: goal === "present" ? world.refusals : [],
      changes: args.items
        .filter((item) => live.has(item) !== (goal === "present"))
        .map((subject) => ({ action: goal === "present" ? "add" : "remove", subject })),
    }),
    async execute({ changes: [{ action, subject }] }, run) {
      await run.beforeWrite();
      world.beforeWrite();
      world.writes++;
      world.items[action === "add" ? "add" : "delete"](subject);
      world.afterWrite();
    },
    outcome: (live) => ({ outputs: { count: live.size } }),
    ...traits,
  };
  return { clock, world, driver: new Driver(resource, { clock }) };
}

const failWith = (error: Error) => () => {
  throw error;
};
const two = { items: ["a", "b"] };
afterEach(() => void delete process.env.EKS_CONVERGE_DELETE_UNREACHABLE);

test("observe, plan and execute repeat until nothing is left, and a destroy says its plan once", async () => {
  const { world, driver } = setUp();
  assert.deepEqual(await driver.up(two), { count: 2 });
  assert.deepEqual((await driver.previewDestroy()).changes, ["- a", "- b"]);
  await driver.destroy();
  assert.deepEqual([driver.announced, world.writes, world.items.size], [["- a", "- b"], 4, 0]);
});

test("a change that keeps being undone ends the run, and so does one that keeps meeting an obstacle", async () => {
  const { clock, world, driver } = setUp();
  world.afterWrite = () => world.items.clear();
  await assert.rejects(driver.up({ items: ["a"] }), /done 5 times, and is still to do:\n {2}\+ a/);
  world.beforeWrite = failWith(new Obstacle("conflict"));
  await assert.rejects(driver.up(two), /no progress for 10m while applying. Last seen: conflict/);
  assert.equal(Math.round(clock.now()), 10 * MINUTE);
});

test("a refusal stops an apply before any write, warns in a preview, and blocks neither refresh nor destroy", async () => {
  const { world, driver } = setUp();
  const strict = { ...two, onRefusal: "fail" };
  await driver.up(strict);
  world.refusals = [{ message: "someone else has it" }];
  assert.deepEqual((await driver.preview(two)).changes, ["! refused: someone else has it"]);
  assert.match(driver.warnings.join(), /applying will fail/);
  await assert.rejects(driver.preview(strict), /someone else has it/);
  await assert.rejects(driver.up({ items: ["c"] }), /someone else has it/);
  assert.equal(world.writes, 2);
  assert.deepEqual((await driver.refresh()).drift, ["! refused: someone else has it"]);
  await driver.destroy();
  assert.equal(world.items.size, 0);
});

test('onDrift: "warn" leaves drift alone until an input changes', async () => {
  const { world, driver } = setUp();
  await driver.up({ ...two, onDrift: "warn" });
  world.items.delete("a");
  assert.equal((await driver.preview({ ...two, onDrift: "warn" })).changed, false);
  assert.match(driver.warnings.join(), /has drifted.*\n {2}\+ a$/);
  assert.deepEqual((await driver.preview({ ...two, onDrift: "warn", triggers: 1 })).changes, ["+ a"]);
});

test("a destroy that cannot finish names the ways out, and one of them works within 30 s", async () => {
  const { clock, world, driver } = setUp();
  await driver.up(two);
  world.beforeWrite = failWith(new Obstacle("no route"));
  await assert.rejects(driver.destroy(), /running again resumes.*EKS_CONVERGE_DELETE_UNREACHABLE=true/s);

  process.env.EKS_CONVERGE_DELETE_UNREACHABLE = "true";
  const began = clock.now();
  await driver.destroy();
  assert.equal(Math.round(clock.now() - began), 30 * SECOND);
  assert.match(driver.warnings.join(), /no route.*left undone:\n {2}- a\n {2}- b$/s);
});

test("giving up covers a refusal, but not the wrong account, a guard that trips or an interrupt", async () => {
  const { world, driver } = setUp();
  await driver.up(two);
  process.env.EKS_CONVERGE_DELETE_UNREACHABLE = "true";
  for (const error of [new WrongAccountError("another account"), new TrippedError("orphans")]) {
    world.beforeWrite = failWith(error);
    await assert.rejects(
      driver.destroy(),
      ({ message }) => message.includes(error.message) && !/UNREACHABLE/.test(message),
    );
  }
  driver.onWrite = () => driver.kill();
  await assert.rejects(driver.destroy(), /killed/);
  driver.onWrite = undefined;
  world.beforeWrite = failWith(new UserError("the volume cannot shrink"));
  await driver.destroy();
  assert.match(driver.warnings.join(), /cannot shrink/);
});

test("a destroy that only tidies up gives up by itself after 30 s, once the account is known", async () => {
  const leftIfDestroyFails = "The items stay.";
  const { clock, world, driver } = setUp({ leftIfDestroyFails, usesAws: () => false });
  await driver.up(two);
  world.beforeWrite = failWith(new WrongAccountError("another account"));
  await assert.rejects(driver.destroy(), /another account/);
  world.beforeWrite = failWith(new Obstacle("no route"));
  const began = clock.now();
  await driver.destroy();
  assert.equal(Math.round(clock.now() - began), 30 * SECOND);
  assert.match(driver.warnings.join(), /counts as destroyed.*no route.*The items stay/s);

  const loggedOut = setUp({ leftIfDestroyFails });
  await loggedOut.driver.up(two);
  loggedOut.world.beforeWrite = failWith(new UserError("no credentials"));
  await assert.rejects(loggedOut.driver.destroy(), /no credentials/);
});
