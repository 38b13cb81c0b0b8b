import assert from "node:assert/strict";
import { test } from "node:test";
import { HOUR, MINUTE, SECOND } from "../../provider/core/duration";
import { GaveUpError, Obstacle, UserError } from "../../provider/core/errors";
import { Waiter, type WaitLimits } from "../../provider/core/wait";
import { seededRandom } from "../sandbox/random";
import { SimulatedClock } from "../support/simulated-clock";

function setUp(limits: Partial<WaitLimits> = {}) {
  const clock = new SimulatedClock(0);
  const progress: string[] = [];
  const stop = new AbortController();
  const wait = new Waiter(
    { timeoutMs: undefined, stallTimeoutMs: 10 * MINUTE, ...limits },
    { clock, random: seededRandom(1), signal: stop.signal, progress: (status) => progress.push(status) },
  );
  return { clock, progress, stop, wait };
}

const blocked = (details = {}) => Promise.reject(new Obstacle("no route", details));

test("work in progress has no deadline, and polls stay within 10 s of each other", async () => {
  const { clock, wait, progress } = setUp({ stallTimeoutMs: SECOND });
  const polls: number[] = [];
  const result = await wait.until("creating", async () => {
    polls.push(clock.now());
    return clock.now() < 6 * HOUR ? { working: "CREATING" } : { done: "ready" };
  });
  assert.equal(result, "ready");
  assert.ok(polls.every((at, index) => at - (polls[index - 1] ?? 0) <= 10 * SECOND));
  assert.ok(polls.filter((at) => at < HOUR).length <= 600);
  assert.match(progress.at(-1)!, /^creating \(5h59m\d+s\): CREATING$/);
});

test("obstacles end in an error that says what was seen, for how long, and what to do", async () => {
  const { clock, wait } = setUp();
  await assert.rejects(
    wait.retry("connecting", () => blocked({ advice: "Check the route." })),
    new GaveUpError("no progress for 10m while connecting. Last seen: no route.\nCheck the route."),
  );
  assert.equal(clock.now(), 10 * MINUTE);
});

test("progress restarts the stall clock, and the pause after it does not count", async () => {
  const { clock, wait } = setUp({ stallTimeoutMs: 2 * SECOND });
  let polls = 0;
  await wait.until("creating", async () => {
    if (++polls % 3 === 0) return blocked();
    return clock.now() < HOUR ? { working: "CREATING" } : { done: true };
  });
  assert.ok(clock.now() >= HOUR);
});

test("waiting is no progress", async () => {
  const { clock, wait } = setUp({ stallTimeoutMs: MINUTE });
  let polls = 0;
  const flapping = wait.until("probing", async () => {
    await clock.sleep(SECOND);
    return ++polls % 3 === 0 ? blocked() : { waiting: "stable for 2s", paced: true };
  });
  await assert.rejects(flapping, /no progress for 1m/);
});

test("timeout bounds even work in progress", async () => {
  const { clock, wait } = setUp({ timeoutMs: 90 * SECOND });
  await assert.rejects(
    wait.until("creating", async () => ({ working: "CREATING" })),
    new GaveUpError("timed out after 1m30s while creating. Last seen: CREATING."),
  );
  assert.equal(clock.now(), 90 * SECOND);
});

for (const [stallTimeoutMs, expected] of [
  [10 * MINUTE, 30 * SECOND],
  [5 * SECOND, 5 * SECOND],
] as const) {
  test(`a 30 s grace under a stallTimeout of ${stallTimeoutMs} ms lasts ${expected} ms`, async () => {
    const { clock, wait } = setUp({ stallTimeoutMs });
    const grace = { kind: "not-found", ms: 30 * SECOND };
    await assert.rejects(
      wait.retry("looking", () => blocked({ grace })),
      GaveUpError,
    );
    assert.equal(Math.round(clock.now()), expected);
  });
}

test("a retry inside a wait spends the wait's stallTimeout", async () => {
  const { clock, wait } = setUp();
  const nested = wait.retry("outer", () => (clock.now() < 9 * MINUTE ? blocked() : wait.retry("inner", blocked)));
  await assert.rejects(nested, /while inner/);
  assert.equal(clock.now(), 10 * MINUTE);
});

test("what cannot heal fails at once", async () => {
  const { clock, wait } = setUp();
  await assert.rejects(
    wait.retry("calling", () => Promise.reject(new UserError("denied"))),
    /denied/,
  );
  assert.equal(clock.now(), 0);
});

test("an abort ends a wait whose step never returns", async () => {
  const { wait, stop } = setUp();
  const waiting = wait.retry("calling", () => {
    stop.abort(new UserError("interrupted"));
    return new Promise(() => {});
  });
  await assert.rejects(waiting, /interrupted/);
});
