import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { test } from "node:test";
import { MINUTE, SECOND } from "../../provider/core/duration";
import { ProbeBudget } from "../../provider/kubernetes/probe-budget";
import { StabilityWatch } from "../../provider/kubernetes/stability";
import { type Policy, startupSchedule } from "../sandbox/kubernetes/balancer";
import { seededRandom } from "../sandbox/random";
import { SimulatedClock } from "../support/simulated-clock";
import { simulatedProber } from "../support/simulated-endpoint";

setMaxListeners(0);

/** When the endpoint was found stable, in simulated time; `undefined` if not within two minutes. */
async function release(policyOn: (clock: SimulatedClock) => Policy, options: any = {}) {
  const clock = new SimulatedClock(0);
  const { prober, probes } = simulatedProber(clock, policyOn(clock), options.addresses, options.latencyMs);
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
  const { at } = await release(() => () => "pass", { latencyMs: 2 * SECOND });
  assert.ok(at! >= 5 * SECOND && at! < 5.2 * SECOND);
});

test("a crowd shares 250 probes a second, each still needs 60 in a row, and bad endpoints hold up no others", async () => {
  const clock = new SimulatedClock(0);
  const budget = new ProbeBudget();
  const crowd = Array.from({ length: 40 }, (_, at) => {
    const random = seededRandom(at);
    const flaky = at < 20;
    const { prober, probes } = simulatedProber(clock, () => (flaky && random() < 0.25 ? "reset" : "pass"));
    return { flaky, probes, watch: new StabilityWatch(prober, 3 * SECOND, clock, budget) };
  });
  await Promise.all(
    crowd.map(async ({ flaky, probes, watch }) => {
      await watch.settle(15 * SECOND, new AbortController().signal);
      assert.equal(watch.isStable(), !flaky);
      assert.ok(probes.length >= 60);
      watch.stop();
    }),
  );
  const probes = crowd.flatMap((each) => each.probes).filter(({ at }) => at >= SECOND && at < 9 * SECOND);
  assert.ok(probes.length <= 8 * 250 + crowd.length, `${probes.length} probes`);
  assert.equal(budget.slowdown(), 1);
});
