import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { DeadEnds } from "../../provider/core/dead-ends";
import { HOUR, MINUTE, SECOND } from "../../provider/core/duration";
import { GaveUpError, Obstacle } from "../../provider/core/errors";
import { allPages } from "../../provider/core/paging";
import { type Poll, Waiter, type WaitLimits } from "../../provider/core/wait";
import { seededRandom } from "../sandbox/random";
import { SimulatedClock } from "../support/simulated-clock";

function setUp(limits: Partial<WaitLimits> = {}, clock = new SimulatedClock(0)) {
  const shown: { at: number; advice?: string }[] = [];
  const progress = (_: string, advice?: string) => void shown.push({ at: clock.now(), advice });
  const context = { clock, random: seededRandom(1), signal: new AbortController().signal, progress };
  return { clock, shown, wait: new Waiter({ timeoutMs: undefined, stallTimeoutMs: 2 * MINUTE, ...limits }, context) };
}

const blocked = (details = {}) => Promise.reject(new Obstacle("no route", details));

/** One reply: how long it takes, what it says, and whether it comes through a retry inside the wait. */
const reply = fc.record({
  ms: fc.oneof(fc.nat(2 * SECOND), fc.nat(35 * SECOND)),
  says: fc.constantFrom("obstacle", "nothing", "state 1", "state 2", "state 3"),
  paced: fc.boolean(),
  nested: fc.boolean(),
});

/** Repeats the replies for ever. `progressAt` are the times at which the service reports work or a new state. */
async function play(replies: any[], progressAt: number[], kind: "working" | "reached", doneAt = Infinity) {
  const { clock, wait } = setUp();
  const due = [...progressAt];
  const seen = new Set<string>();
  let [turn, lastProgress] = [0, 0];
  const next = async (): Promise<Poll<boolean> | { nested: true }> => {
    const { ms, says, paced, nested } = replies[turn++ % replies.length];
    await clock.sleep(Math.max(ms, paced ? 500 : 0));
    if (clock.now() >= doneAt) return { done: true };
    if (due[0]! <= clock.now()) {
      lastProgress = clock.now();
      const state = `step ${due.shift()}`;
      return kind === "working" ? { working: state } : { waiting: state, reached: state };
    }
    if (says === "obstacle") return nested ? { nested } : blocked();
    if (says === "nothing") return { waiting: "no change", paced };
    if (!seen.has(says)) lastProgress = clock.now();
    seen.add(says);
    return { waiting: says, reached: says, paced };
  };
  const step = async (): Promise<Poll<boolean>> => {
    const poll = await next();
    if (!("nested" in poll)) return poll;
    // A call inside the step meets an obstacle that does not clear for a while.
    const clearsAt = clock.now() + 20 * SECOND;
    await wait.retry("calling", async () => (clock.now() < clearsAt ? blocked() : undefined));
    if (!seen.has("call")) lastProgress = clock.now();
    seen.add("call");
    return blocked();
  };
  const error = await wait.until("waiting", step).then(
    () => undefined,
    (thrown) => thrown,
  );
  return { error, stalledFor: clock.now() - lastProgress };
}

const replies = fc.array(reply, { minLength: 1, maxLength: 8 });
const kinds = fc.constantFrom("working" as const, "reached" as const);

test("whatever the replies, a wait ends stallTimeout after its last progress", async () => {
  const times = fc.array(fc.nat(5 * MINUTE), { maxLength: 6 }).map((all) => all.sort((a, b) => a - b));
  const property = fc.asyncProperty(replies, times, kinds, async (script, progressAt, kind) => {
    const { error, stalledFor } = await play(script, progressAt, kind);
    assert.ok(error instanceof GaveUpError, String(error));
    // The loop's own pause after a report of work is not counted against the service.
    const pause = kind === "working" ? 9 * SECOND : 0;
    assert.ok(stalledFor >= 2 * MINUTE - 1 && stalledFor <= 2 * MINUTE + pause + 1, `${stalledFor} ms`);
  });
  await fc.assert(property, { seed: 11, numRuns: 200 });
});

test("whatever the replies between, a wait never stalls during steady progress", async () => {
  const steadily = Array.from({ length: 60 }, (_, at) => at * 20 * SECOND);
  const property = fc.asyncProperty(replies, kinds, async (script, kind) => {
    assert.equal((await play(script, steadily, kind, 20 * MINUTE)).error, undefined);
  });
  await fc.assert(property, { seed: 11, numRuns: 60 });
});

test("a long series of calls is progress, and making the same series again is not", async () => {
  const { clock, wait } = setUp();
  let attempts = 0;
  const call = () => wait.retry("calling", async () => (++attempts % 2 ? blocked() : clock.sleep(SECOND)));
  const series = async (length: number) => {
    for (let at = 0; at < length; at++) await call();
  };
  await wait.retry("reading", () => series(1000));
  assert.ok(clock.now() > 15 * MINUTE);

  const began = clock.now();
  await assert.rejects(
    wait.retry("reading", () => series(5).then(() => blocked())),
    /no progress for 2m /,
  );
  assert.ok(clock.now() - began < 2 * MINUTE + 10 * SECOND);
});

test("repeating an inner wait is no progress for the outer one", async () => {
  const { clock, wait } = setUp();
  const inner = () => {
    let state = 0;
    return wait.until("rolling", async () => (++state > 3 ? { done: true } : { waiting: "", reached: `${state}` }));
  };
  await assert.rejects(
    wait.retry("patching", () => inner().then(() => blocked())),
    GaveUpError,
  );
  assert.ok(clock.now() < 3 * MINUTE);
});

test("a listing that goes round in a circle stalls", async () => {
  const { wait } = setUp();
  const listing = () =>
    allPages(
      (token) => wait.retry("calling", async () => token),
      (token) => [[1], token === "a" ? "b" : "a"],
    );
  await assert.rejects(wait.retry("listing", listing), /the same page twice/);
});

test("a step that was cut short may write nothing afterwards", async () => {
  const { clock, wait } = setUp();
  const late = Promise.withResolvers<void>();
  let attempts = 0;
  const step = async () => {
    if (attempts++ === 0) return blocked();
    await clock.sleep(HOUR);
    late.resolve(Promise.resolve().then(() => wait.throwIfAbandoned()));
  };
  await assert.rejects(wait.retry("writing", step), /no progress for 2m while writing. Last seen: no route/);
  await assert.rejects(late.promise, GaveUpError);
});

test("advice shows within 30 s of an obstacle that persists, and not for one that passes", async () => {
  const { clock, wait, shown } = setUp();
  await wait.retry("connecting", async () => (clock.now() < MINUTE ? blocked({ advice: "Check the route." }) : true));
  const first = shown.find(({ advice }) => advice === "Check the route.")!;
  assert.ok(first.at >= 10 * SECOND && first.at <= 30 * SECOND, `${first.at}`);
});

test("a preview waits 10 s for each answer, however many there are, and never for work to end", async () => {
  const { clock, wait } = setUp({ answerMs: 10 * SECOND });
  await wait.retry("observing", async () => {
    for (let at = 0; at < 10; at++) await wait.retry("calling", () => clock.sleep(8 * SECOND));
  });
  for (const step of [() => clock.sleep(HOUR).then(() => ({ done: 1 })), async () => ({ working: "UPDATING" })]) {
    const began = clock.now();
    await assert.rejects(wait.until<number>("observing", step), GaveUpError);
    assert.equal(Math.round(clock.now() - began), 10 * SECOND);
  }
});

test("a preview skips only the request that another has just given up on, and an apply skips none", async () => {
  const clock = new SimulatedClock(0);
  const deadEnds = new DeadEnds(clock);
  const sent: string[] = [];
  const request = (name: string, answerMs?: number) => {
    const send = async () => (sent.push(name) && name === "dead" ? blocked() : name);
    return setUp({ answerMs }, clock).wait.retry("calling", () => deadEnds.attempt(name, send));
  };
  await assert.rejects(request("dead", 10 * SECOND), /no progress for 10s/);
  sent.length = 0;
  await assert.rejects(request("dead", 10 * SECOND), /Last seen: no route/);
  assert.equal(await request("other", 10 * SECOND), "other");
  assert.deepEqual([sent, Math.round(clock.now())], [["other"], 10 * SECOND]);
  await assert.rejects(request("dead"), /no progress for 2m/);
});

test("a grace period starts anew once its obstacle has been out of the way", async () => {
  const grace = { kind: "login", ms: 30 * SECOND };
  for (const progresses of [true, false]) {
    const { clock, wait } = setUp();
    let attempts = 0;
    await wait.until("rolling", async () => {
      await clock.sleep(10 * SECOND);
      if (++attempts === 10) return { done: true };
      if (attempts % 4 === 1) return blocked({ grace });
      return { waiting: new Obstacle("pods are starting"), reached: progresses ? `${attempts}` : "same", paced: true };
    });
  }
});

test("a series that outlasts stallTimeout is made again after a failure at its end, but only once", async () => {
  const { clock, wait } = setUp();
  const read = (failures: number) =>
    wait.retry("reading", async () => {
      for (let at = 0; at < 3; at++) await wait.retry("calling", () => clock.sleep(MINUTE));
      if (failures-- > 0) await blocked();
    });
  await read(1);
  const began = clock.now();
  await assert.rejects(read(Infinity), /no progress for 2m /);
  assert.ok(clock.now() - began < 8 * MINUTE + SECOND);
});

test("a failure that has passed is no dead end when a preview gives up on something else", async () => {
  const clock = new SimulatedClock(0);
  const deadEnds = new DeadEnds(clock, ({ message }) => message === "no route");
  const preview = (step: () => Promise<unknown>) => setUp({ answerMs: 10 * SECOND }, clock).wait.retry("reading", step);
  const flaky = () => deadEnds.attempt("flaky", async () => (clock.now() === 0 ? blocked() : "answer"));
  const forbidden = () => deadEnds.attempt("forbidden", () => Promise.reject(new Obstacle("HTTP 403")));
  await assert.rejects(
    preview(() => flaky().then(forbidden)),
    /HTTP 403/,
  );
  assert.equal(await preview(flaky), "answer");
});
