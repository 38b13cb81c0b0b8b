import assert from "node:assert/strict";
import { after, before, type TestContext, test } from "node:test";
import { AwsSession } from "../../provider/aws/session";
import { KubeClient } from "../../provider/kubernetes/client";
import { ProbeWindow } from "../../provider/kubernetes/probe-window";
import { Ebs } from "../../provider/resources/orphan-disk-guard/clouds/ebs";
import { startSimulatedRuns } from "./support/simulated";

let runs: Awaited<ReturnType<typeof startSimulatedRuns>>;
before(async () => {
  runs = await startSimulatedRuns();
});
after(() => runs.stop());

test("a sample of the fault run passes, and meets every kind of fault", async () => {
  const met = new Set<string>();
  for (let seed = 0; seed < 3; seed++) for (const what of Object.keys(await runs.runSeed(seed))) met.add(what);
  const kinds = ["5xx", "expiry", "hang", "html", "kill", "lost-reply", "reset", "rival write", "throttle"];
  assert.deepEqual([...met].sort(), [...kinds, "skewed seed", "slow seed"].sort());
});

/** Replaces a method of the product for one test. */
function wrap(t: TestContext, { prototype }: any, method: string, broken: (original: any, ...args: any[]) => unknown) {
  const original = prototype[method];
  t.mock.method(prototype, method, function (this: unknown, ...args: unknown[]) {
    return broken(original.bind(this), ...args);
  });
}

/** Each has the steps that it bears on, which are the only ones to run. */
const BREAKS: Record<string, [(t: TestContext) => void, RegExp, string[]]> = {
  "a gate that opens at the first success": [
    (t) =>
      wrap(t, ProbeWindow, "state", (state, now) => ({ ...state(now), stable: state(now).streakMs !== undefined })),
    /still flapping/,
    ["stack", "gate"],
  ],
  "aws-auth written without its resourceVersion": [
    (t) =>
      wrap(t, KubeClient, "request", (send, request, writer) => {
        if (request.method !== "PUT") return send(request, writer);
        return send(
          {
            ...request,
            body: { ...request.body, metadata: { ...request.body.metadata, resourceVersion: undefined } },
          },
          writer,
        );
      }),
    /a foreign entry was lost/,
    ["stack", "mapping"],
  ],
  "credentials that are not resolved afresh": [
    (t) => wrap(t, AwsSession, "distrust", () => {}),
    /have expired|HTTP 401/,
    ["stack", "mapping", "patch", "upgrade", "guard"],
  ],
  "a guard that ignores tags": [
    (t) => {
      const bare = (disk) => disk && { ...disk, tags: {} };
      wrap(t, Ebs, "list", async (list, selector) => (await list(selector)).map(bare));
      wrap(t, Ebs, "read", async (read, disk) => bare(await read(disk)));
    },
    /a protected disk was deleted/,
    ["guard"],
  ],
  "a snapshot begun without looking for an earlier one": [
    (t) => {
      const known = new Set<string>();
      wrap(t, Ebs, "startSnapshot", async (start, ...args) => {
        const begun = await start(...args);
        known.add(begun.id);
        return begun;
      });
      wrap(t, Ebs, "snapshotsOf", async (find, disk) => (await find(disk)).filter(({ id }) => known.has(id)));
    },
    /after one complete snapshot/,
    ["guard"],
  ],
};

/** Every fourth seed from here has nothing to drain or hand over, so it is the quickest to set up. */
let lastSeed = 999;
for (const [name, [sabotage, symptom, steps]] of Object.entries(BREAKS)) {
  test(`the run catches ${name}`, async (t) => {
    sabotage(t);
    const untilCaught = async () => {
      for (let tried = 0; tried < 100; tried++) {
        lastSeed += 4;
        await runs.runSeed(lastSeed, steps);
      }
    };
    await assert.rejects(untilCaught, symptom);
  });
}
