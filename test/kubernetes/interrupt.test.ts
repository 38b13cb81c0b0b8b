import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { writePatch } from "../../provider/cluster/patching";
import { systemClock } from "../../provider/core/clock";
import { KubeClient } from "../../provider/kubernetes/client";
import { listen } from "../sandbox/net";

test("a write is not sent if the run is stopped during its login", async (t) => {
  let requests = 0;
  const { port, stop } = await listen(createServer((_, response) => response.end(`{"count":${++requests}}`)));
  t.after(stop);
  const running = new AbortController();
  async function logIn() {
    running.abort(new Error("stopped"));
    return { headers: {}, tls: {}, refused() {} };
  }
  const server = new URL(`http://127.0.0.1:${port}`);
  const client = new KubeClient({ server, proxy: undefined, logIn, advise: () => "" }, systemClock);
  const access: any = {
    run: { beforeWrite: async () => running.signal.throwIfAborted() },
    retry: (_phase: string, work: (client: KubeClient) => unknown) => work(client),
  };
  const location: any = { target: { kind: "ConfigMap", name: "a" }, collection: "/all", path: "/all/a" };
  await assert.rejects(writePatch(access, location, { type: "merge", body: {} }), /stopped/);
  assert.equal(requests, 0);
});
