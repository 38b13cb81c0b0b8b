import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { SimulatedClock } from "../support/simulated-clock";
import { startBalancer } from "./kubernetes/balancer";
import { latency } from "./latency";
import { listen } from "./net";

test("a balancer delays the set-up and the bytes of a connection, and jitter keeps their order", async (t) => {
  const echo = await listen(
    createServer((socket) => socket.on("data", (data) => socket[/\.$/.test(`${data}`) ? "end" : "write"](data))),
  );
  const balancer = await startBalancer(echo.port, { latency: latency({ ms: 100 }) });
  t.after(() => Promise.all([balancer.stop(), echo.stop()]));
  const began = performance.now();
  const socket = connect({ host: "127.0.0.1", port: balancer.port, noDelay: true });
  socket.write("hello");
  await once(socket, "data");
  assert.ok(performance.now() - began >= 200);

  balancer.latency = latency({ ms: 0, jitterMs: 100 });
  const echoed = text(socket);
  const sent = "abcdefghijklmnopqrstuvwxyz.";
  for (const letter of sent) await delay(1, socket.write(letter));
  assert.equal(await echoed, sent);
});

test("in simulated time, concurrent requests overlap", async () => {
  const clock = new SimulatedClock(0);
  const { oneWay } = latency({ ms: 2000, clock });
  await Promise.all([1, 2, 3].map(() => clock.within(15_000, "a call", () => oneWay().then(oneWay))));
  assert.equal(clock.now(), 2000);
});
