import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { Limiter } from "../../provider/core/limiter";
import { SimulatedClock } from "./simulated-clock";

test("no time passes while a file is being read, although something sleeps", async () => {
  const clock = new SimulatedClock(0);
  const slept = clock.sleep(1000);
  for (let reads = 0; reads < 20; reads++) await readFile(__filename);
  assert.equal(clock.now(), 0);
  await slept;
  assert.equal(clock.now(), 1000);
});

test("a request that is queued behind a delayed one lets that delay pass", async () => {
  const clock = new SimulatedClock(0);
  const limiter = new Limiter(clock, { concurrency: 1, longestWaitMs: 2000 });
  await Promise.all([300, 200].map((ms) => limiter.run(() => clock.within(5000, "it", () => clock.delayRequest(ms)))));
  assert.equal(clock.now(), 500);
});
