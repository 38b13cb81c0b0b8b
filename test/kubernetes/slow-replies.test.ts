import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { SECOND } from "../../provider/core/duration";
import { Waiter } from "../../provider/core/wait";
import { KubeClient } from "../../provider/kubernetes/client";
import { listen } from "../sandbox/net";
import { SimulatedClock } from "../support/simulated-clock";

test("a preview goes on past 10 s while the API server keeps answering", async (t) => {
  const clock = new SimulatedClock(0);
  const { port, stop } = await listen(
    createServer(async ({ url }, response) => {
      await clock.delayRequest(2 * SECOND);
      if (url === "/absent") response.writeHead(404).end('{"kind":"Status","message":"not found"}');
      else response.end("{}");
    }),
  );
  t.after(stop);
  const login = { headers: {}, tls: {}, refused() {} };
  const server = new URL(`http://127.0.0.1:${port}`);
  const client = new KubeClient({ server, proxy: undefined, logIn: async () => login, advise: () => "" }, clock);
  const wait = new Waiter(
    { timeoutMs: undefined, stallTimeoutMs: Infinity, answerMs: 10 * SECOND },
    { clock, random: () => 0, signal: new AbortController().signal, progress() {} },
  );
  await wait.retry("reading", async () => {
    for (const path of ["/present", "/absent"]) for (let at = 0; at < 6; at++) await client.find(path);
  });
  assert.equal(clock.now(), 24 * SECOND);
});
