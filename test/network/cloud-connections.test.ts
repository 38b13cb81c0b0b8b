import assert from "node:assert/strict";
import { createServer } from "node:http";
import type { Socket } from "node:net";
import { after, before, describe, it } from "node:test";
import { createClient, sendOnce, sts } from "../../provider/aws/service";
import { systemClock } from "../../provider/core/clock";
import { fetchText } from "../../provider/network/agent";
import { type Sandbox, startSandbox } from "../sandbox";
import { listen } from "../sandbox/net";

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox({ kubernetes: false });
  sandbox.applyEnv();
});
after(() => sandbox.stop());

describe("when the kept connections to a cloud fall silent", { concurrency: true }, () => {
  for (const method of ["GET", "DELETE"]) {
    it(`a ${method} is sent ${method === "GET" ? "once more" : "only once"}, and the next request works`, async (t) => {
      const open = new Set<Socket>();
      let silent = new Set<Socket>();
      let unanswered = 0;
      const server = createServer({ keepAliveTimeout: 60_000 }, ({ socket }, response) => {
        open.add(socket);
        if (silent.has(socket)) unanswered++;
        else response.end();
      });
      const { port, stop } = await listen(server);
      t.after(stop);
      const send = (verb: string, signal = t.signal) =>
        fetchText(new URL(`http://127.0.0.1:${port}`), { method: verb, headers: {}, body: undefined, signal });
      await Promise.all([send("GET"), send("GET"), send("GET")]);
      silent = new Set(open);
      if (method === "GET") await send(method);
      else await assert.rejects(send(method, AbortSignal.timeout(5000)), /abort/i);
      await send("POST");
      assert.equal(unanswered, 1);
    });
  }

  it("an AWS read that travels as a POST is sent once more", async () => {
    const { aws } = sandbox;
    const endpoints = { urlOf: () => aws.url, fips: false, dualStack: false, ca: undefined };
    const client = createClient(systemClock, sts, {
      region: aws.region,
      endpoints,
      credentials: aws.admin.credentials,
    });
    const ask = () => sendOnce(systemClock, sts, client, "GetCallerIdentity", {});
    aws.fault = () => (aws.calls.length === 2 ? "hang" : undefined);
    await ask();
    assert.equal((await ask()).Arn, aws.admin.arn);
    assert.equal(aws.calls.length, 3);
  });
});
