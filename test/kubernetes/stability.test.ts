import assert from "node:assert/strict";
import { test } from "node:test";
import { MINUTE, SECOND } from "../../provider/core/duration";
import { ProbeBudget } from "../../provider/kubernetes/probe-budget";
import { StabilityWatch } from "../../provider/kubernetes/stability";
import { type Policy, type Schedule, startupSchedule } from "../sandbox/kubernetes/balancer";
import { seededRandom } from "../sandbox/random";
import { countEarly, dropping, lateness, replyingIn } from "../support/ready-lateness";
import { SimulatedClock } from "../support/simulated-clock";
import { simulatedProber } from "../support/simulated-endpoint";

/** When the endpoint was found stable, in simulated time; `undefined` if not within two minutes. */
async function release(policyOn: (clock: SimulatedClock) => Policy, options: any = {}) {
  const clock = new SimulatedClock(0);
  const { prober, probes } = simulatedProber(clock, policyOn(clock), options);
  const watch = new StabilityWatch(prober, options.stableForMs ?? 3 * SECOND, clock);
  await watch.settle(2 * MINUTE, new AbortController().signal);
  watch.stop();
  return { at: watch.isStable() ? clock.now() : undefined, probes };
}

test("on 40 seeded start-ups it is never early, and opens at most 30 connections a second", async () => {
  for (let seed = 0; seed < 40; seed++) {
    const { healthyAt } = startupSchedule(seed, {}, () => 0);
    const { at, probes } = await release((clock) => startupSchedule(seed, {}, clock.now).policy);
    assert.ok(at! >= healthyAt && at! <= healthyAt + 4 * SECOND, `seed ${seed}: ${at} against ${healthyAt}`);
    assert.ok(probes.every((probe, index) => index < 30 || probe.at - probes[index - 30]!.at >= SECOND));
  }
});

test("an endpoint that drops a quarter of its connections never passes, even with a stableFor of zero", async () => {
  for (const verdict of ["hang", "reset"] as const) {
    const random = seededRandom(7);
    const { at } = await release(() => () => (random() < 0.25 ? verdict : "pass"), { stableForMs: 0 });
    assert.equal(at, undefined);
  }
});

test("one failure restarts the window, and a hung probe delays nothing", async () => {
  for (const verdict of ["hang", "reset"] as const) {
    const policy = (clock) => () => (clock.now() === 8 * SECOND ? verdict : "pass");
    const { at } = await release(policy, { stableForMs: 10 * SECOND });
    assert.ok(at! >= 18 * SECOND && at! < 18.2 * SECOND, `${verdict}: ${at}`);
  }
});

test("every routable address must be stable", async () => {
  const policy = (clock) => (address) =>
    address === "a" || (address === "b" && clock.now() > MINUTE) ? "pass" : "reset";
  const { at } = await release(policy, { addresses: ["a", "b", "unroutable"] });
  assert.ok(at! > MINUTE + 3 * SECOND && at! < MINUTE + 4 * SECOND);
});

test("having no route to any address is not success", async () => {
  assert.equal((await release(() => () => "reset", { addresses: ["unroutable"] })).at, undefined);
});

test("an address that appears late gets a window of its own", async () => {
  const addresses = ["a"];
  const policy = (clock) => {
    clock.after(1500, () => addresses.push("b"));
    return () => "pass" as const;
  };
  assert.ok((await release(policy, { addresses })).at! >= 5 * SECOND);
});

test("slow replies are not failures", async () => {
  const { at } = await release(() => () => "pass", { replyMs: () => 2 * SECOND });
  assert.ok(at! >= 5 * SECOND && at! < 5.2 * SECOND);
});

test("uneven replies are not failures: they add little more than the slowest takes", async () => {
  for (const [leastMs, mostMs] of [
    [300, 2000],
    [1, 500],
    [20, 3900],
    [2500, 7500],
  ]) {
    const worst = Math.max(...(await lateness(replyingIn(leastMs, mostMs, ["a", "b", "c"]), 5)));
    assert.ok(worst > 3 && worst <= 3.1 + (mostMs + leastMs) / SECOND, `${leastMs} to ${mostMs} ms: ${worst} s`);
  }
});

test("a few replies that take far longer than the rest do not lengthen the window", async () => {
  const rarelySlow = (seed) => {
    const random = seededRandom(seed);
    return { policy: () => "pass" as const, healthyAt: 0, replyMs: () => (random() < 0.03 ? 3 * SECOND : 20) };
  };
  assert.ok(Math.max(...(await lateness(rarelySlow, 20))) <= 6.1);
});

test("slow replies do not hide dropped connections", async () => {
  const slowStart = (seed, now) => ({ ...replyingIn(300, 2000)(seed, now), ...startupSchedule(seed, {}, now) });
  for (const late of await lateness(slowStart, 20)) assert.ok(late > 0 && late < 10, `${late} s`);
});

test("a full window does not count while later probes go unanswered", async () => {
  // When "b" has filled its window, at 6 s, no probe of "a" has reached its deadline yet.
  const policy = (clock) => (address) =>
    (address === "a" ? clock.now() < 4 * SECOND : clock.now() >= 3 * SECOND) ? "pass" : "hang";
  const { at } = await release(policy, { addresses: ["a", "b"] });
  assert.equal(at, undefined);
});

test("an endpoint that drops only a few connections rarely passes early", async () => {
  assert.ok(countEarly(await lateness(dropping(0.05), 100)) <= 6);
  assert.ok(countEarly(await lateness(dropping(0.1), 100)) <= 1);
});

test("failures far apart lengthen the window by 7 s at most, and one outage not at all", async () => {
  const failingAt = (...spans) =>
    release((clock) => () => (spans.some(([from, to]) => clock.now() >= from && clock.now() < to) ? "reset" : "pass"));
  assert.ok((await failingAt([1000, 9000])).at! < 12.3 * SECOND);
  // The 10 successes between these two ask for 150 in a row.
  assert.equal((await failingAt([1000, 1040], [1440, 1480])).at, 1440 + 150 * 40 + 20);
  assert.equal((await failingAt([0, 40], [2800, 2840])).at, 2840 + 10 * SECOND + 20);
});

/** Timers fire late once more than `capacity` probes have begun in the last second, as in a busy process. */
function crowdOn(capacity: number, policies: Policy[], delayMs = 150) {
  const clock = new SimulatedClock(0);
  const startedAt: number[] = [];
  const rate = () => startedAt.length - 1 - startedAt.findLastIndex((at) => at <= clock.now() - SECOND);
  const budget = new ProbeBudget({
    now: clock.now,
    after: clock.after,
    within: clock.within,
    retry: clock.retry,
    sleep: (ms, signal) => clock.sleep(ms + (rate() > capacity ? delayMs : 0), signal),
  });
  const crowd = policies.map((policy) => {
    const { prober, probes } = simulatedProber(clock, (address) => {
      startedAt.push(clock.now());
      return policy(address);
    });
    return { probes, watch: (stableForMs) => new StabilityWatch(prober, stableForMs, clock, budget) };
  });
  return { clock, crowd, startedAt };
}

test("the probes of a crowd follow what the process can do", async () => {
  for (const [capacity, least, most] of [
    [Infinity, 950, 1050],
    [400, 300, 450],
    [0, 130, 165],
  ]) {
    const { clock, crowd, startedAt } = crowdOn(
      capacity,
      Array(50).fill(() => "pass"),
    );
    const watches = crowd.map(({ watch }) => watch(MINUTE));
    await clock.sleep(8 * SECOND);
    for (const watch of watches) watch.stop();
    const rate = startedAt.filter((at) => at >= 4 * SECOND).length / 4;
    assert.ok(rate >= least && rate <= most, `capacity ${capacity}: ${rate} a second`);
  }
});

test("in a crowd on a busy machine each still needs 60 in a row, and bad endpoints hold up no others", async () => {
  const random = seededRandom(1);
  const policies = Array.from({ length: 40 }, (_, at) => () => (at < 20 && random() < 0.25 ? "reset" : "pass"));
  await Promise.all(
    crowdOn(250, policies).crowd.map(async ({ probes, watch: start }, at) => {
      const watch = start(3 * SECOND);
      await watch.settle(15 * SECOND, new AbortController().signal);
      assert.equal(watch.isStable(), at >= 20);
      assert.ok(at < 20 || probes.length >= 60);
      watch.stop();
    }),
  );
});

test("40 start-ups in a process whose timers are always 30 ms late are never early, and at most 4 s late at the median", async () => {
  const schedules: Schedule[] = [];
  const policies = Array.from({ length: 40 }, (_, seed) => (address) => schedules[seed]!.policy(address));
  const { clock, crowd } = crowdOn(0, policies, 30);
  const all = await Promise.all(
    crowd.map(async ({ watch: start }, seed) => {
      schedules[seed] = startupSchedule(seed, {}, clock.now);
      const watch = start(3 * SECOND);
      await watch.settle(2 * MINUTE, new AbortController().signal);
      watch.stop();
      return clock.now() - schedules[seed].healthyAt;
    }),
  );
  all.sort((a, b) => a - b);
  assert.ok(all[0]! > 0 && all[20]! <= 4 * SECOND, `${all[0]} to ${all[20]} ms`);
});
