import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { z } from "zod";
import { commonArguments } from "../../provider/core/arguments";
import { MINUTE, SECOND } from "../../provider/core/duration";
import { Obstacle, TrippedError, UserError, WrongAccountError } from "../../provider/core/errors";
import { Driver } from "../support/driver";
import { SimulatedClock } from "../support/simulated-clock";

/** A resource that keeps its items in a set, one write a step. `beforeWrite` plays whatever else is going on. */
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
      steps: args.items
        .filter((item) => live.has(item) !== (goal === "present"))
        .map((subject) => ({ action: goal === "present" ? "add" : "remove", subject }))
        .map((change) => ({ id: change.subject, changes: [change], operation: change })),
    }),
    async execute({ action, subject }, run) {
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

/** A resource whose every plan has these steps, each of which takes a second and returns its own id. */
function scripted(steps: object[], during: (id: string, run: any) => unknown = () => {}, refusals: object[] = []) {
  const log: string[] = [];
  const { clock, driver } = setUp({
    observe: async () => log.push("observe"),
    plan: () => ({
      refusals,
      steps: steps.map(({ id, kind = "work", ...rest }: any) => ({
        id,
        once: true,
        changes: [{ action: "run", subject: id }],
        operation: { kind, id },
        ...rest,
      })),
    }),
    async execute({ id }, run) {
      log.push(`${id} at ${Math.round(clock.now() / SECOND)}`);
      await during(id, run);
      await clock.sleep(SECOND);
      return id;
    },
    outcome: (_live, { finished }) => ({ outputs: { results: finished.map(({ result }) => result) } }),
  });
  return { log, driver };
}

test("steps run in order, are planned again only where one asks for it, and are remembered", async () => {
  const { log, driver } = scripted([{ id: "a" }, { id: "b", afterwards: "replan" }, { id: "c", afterwards: "finish" }]);
  assert.deepEqual((await driver.preview(two)).changes, ["run a", "run b", "run c"]);
  log.length = 0;
  assert.deepEqual(await driver.up(two), { results: ["a", "b", "c"] });
  assert.deepEqual(log, ["observe", "a at 0", "b at 1", "observe", "c at 2"]);
});

test("a step that meets an obstacle has not finished, and no later step of that plan runs", async () => {
  let conflicts = 1;
  const { log, driver } = scripted([{ id: "a" }, { id: "b" }, { id: "c" }], (id) => {
    if (id === "b" && conflicts-- > 0) throw new Obstacle("conflict");
  });
  assert.deepEqual(await driver.up(two), { results: ["a", "b", "c"] });
  assert.deepEqual(log, ["observe", "a at 0", "b at 1", "observe", "b at 1", "c at 2", "observe"]);
});

test("steps of one kind run side by side up to their limit, and after a failure none starts and each is named", async () => {
  const steps = [..."abc"].map((id) => ({ id, concurrency: 2 }));
  const passing = scripted([...steps, { id: "d", kind: "other", concurrency: 2 }]);
  await passing.driver.up(two);
  assert.deepEqual(passing.log.slice(1, -1), ["a at 0", "b at 0", "c at 1", "d at 2"]);

  const failing = scripted(steps, (id) => Promise.reject(new UserError(`${id} failed`)));
  await assert.rejects(failing.driver.up(two), /a failed\nb failed/);
  assert.deepEqual(failing.log, ["observe", "a at 0", "b at 0"]);
});

test("what a step has done is said while those beside it still run, so a kill does not lose it", async () => {
  const steps = [..."abc"].map((id) => ({ id, concurrency: 2 }));
  const saidBefore: string[][] = [];
  const { driver } = scripted(steps, (id, run) => {
    saidBefore.push([...driver.notes]);
    run.noteDone(`Deleted ${id}`);
  });
  await driver.up(two);
  assert.deepEqual(saidBefore.at(-1), ["Deleted a", "Deleted b"]);
});

test("a tripped check stays one when steps beside it fail too, so a destroy never gives up on it", async () => {
  const steps = [..."ab"].map((id) => ({ id, concurrency: 2 }));
  for (const Other of [TrippedError, UserError]) {
    const { driver } = scripted(steps, (id) => Promise.reject(new (id === "a" ? Other : TrippedError)(`${id} failed`)));
    await assert.rejects(driver.up(two), (error) => error instanceof TrippedError && /a failed\nb/.test(error.message));
  }
});

test("nothing can write outside a step", async () => {
  const { driver } = setUp({ observe: (run) => run.beforeWrite() });
  await assert.rejects(driver.up(two), /A write was attempted outside a step/);
  await assert.rejects(driver.preview(two), /A write was attempted outside a step/);
});

test("an unconfirmed refusal lets the steps run, and fails the run if it is still there after the last", async () => {
  const { world, driver } = setUp();
  world.refusals = [{ message: "it may be stale", unconfirmed: true }];
  await assert.rejects(driver.up(two), /it may be stale/);
  assert.equal(world.writes, 2);
});

test("an unconfirmed refusal stops the later steps once it has been read afresh, and no run finishes over it", async () => {
  const refusals = [{ message: "it may be stale", unconfirmed: true }];
  const refreshed = scripted([{ id: "refresh", afterwards: "replan" }, { id: "write" }], undefined, refusals);
  await assert.rejects(refreshed.driver.up(two), /it may be stale/);
  assert.deepEqual(refreshed.log, ["observe", "refresh at 0", "observe"]);

  const finishing = scripted([{ id: "write", afterwards: "finish" }], undefined, refusals);
  await assert.rejects(finishing.driver.up(two), /it may be stale/);
  assert.deepEqual(finishing.log, ["observe"]);
});

test("a finished wait that is left out still has the steps after it planned anew, if any ran before it", async () => {
  const steps: object[] = [{ id: "read back", afterwards: "replan" }, { id: "release" }];
  const { log, driver } = scripted(steps, (id) => id === "read back" && steps.unshift({ id: "grant" }));
  await driver.up(two);
  assert.deepEqual(log, ["observe", "read back at 0", "observe", "grant at 1", "observe", "release at 2", "observe"]);
});
