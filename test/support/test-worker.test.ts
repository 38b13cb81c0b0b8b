import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { cleanEnvironment, REPOSITORY } from "../sandbox/environment";
import { startOptions } from "../sandbox/node/snapshots";
import { Child, temporaryDirectory } from "../sandbox/processes";

const FILES = [
  `mock.method(Math, "random", () => 2);
   process.env.LEFT_BEHIND = "yes";
   it("leaves things behind", () => void setTimeout(() => { globalThis.ended = true; }, 200));`,
  `it("fails", () => assert.fail());`,
  `throw new Error("cannot be loaded");`,
  `it("throws in a timer", () => new Promise(() => setTimeout(() => assert.fail("thrown"))));`,
  `it("leaves a rejection", () => new Promise(() => setTimeout(() => Promise.reject(new Error("rejected")))));`,
  `describe("waits", async () => { await new Promise(setImmediate); it("declares a test late", () => {}); });`,
  `it("finds none of them", () => assert.deepEqual([Math.random() < 1, process.env.LEFT_BEHIND, ended], [true, undefined, true]));`,
];

test("a worker runs every file, reports those that fail, and keeps each from the next", async (t) => {
  const { path: queue, remove } = temporaryDirectory();
  t.after(remove);
  mkdirSync(join(queue, "waiting"));
  for (const [at, source] of FILES.entries()) {
    const file = join(queue, `${at}.js`);
    writeFileSync(
      file,
      `const { describe, it, mock } = require("node:test"), assert = require("node:assert"); ${source}`,
    );
    writeFileSync(join(queue, "waiting", String(at)), relative(REPOSITORY, file));
  }
  const preloads = ["./scripts/load-ts.js", "./test/sandbox/node/test-tracking.js"].flatMap((file) => ["-r", file]);
  const args = [...startOptions("test"), "--test-reporter=tap", ...preloads, "scripts/test-worker.ts"];
  const env = { ...cleanEnvironment(), TEST_QUEUE: queue };
  const { code, output } = await new Child(process.execPath, args, { cwd: REPOSITORY, env }).exited;
  const verdicts = ["ok 1", "not ok 2", "not ok 3", "not ok 4", "not ok 5", "ok 6", "ok 7"];
  assert.deepEqual(output.match(/^(not )?ok \d/gm), verdicts, output);
  assert.match(output, /throws in a timer.*'uncaughtException'.*leaves a rejection.*'unhandledRejection'/s);
  assert.match(output, /^ {8}ok 1 - declares a test late/m);
  assert.equal(code, 1);
});
