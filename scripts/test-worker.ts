// Runs test files one after another, each as a suite, until none is left in the queue that run-tests.ts has made.
// The SDKs run about three times as fast once V8 has optimised them, which takes longer than most files last.
import { AsyncResource } from "node:async_hooks";
import { once } from "node:events";
import { readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, mock } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { applyEnvironment, REPOSITORY } from "../test/sandbox/environment";
import { returnControlPlanes } from "../test/sandbox/kubernetes/pool";

const QUEUE = String(process.env.TEST_QUEUE);

/** Of several workers that rename an entry, only one succeeds. */
function takeFile(): string | undefined {
  for (const entry of readdirSync(join(QUEUE, "waiting")).sort()) {
    try {
      renameSync(join(QUEUE, "waiting", entry), join(QUEUE, entry));
      return readFileSync(join(QUEUE, entry), "utf8");
    } catch {
      // Another worker has it.
    }
  }
}

/** A folder's helpers may register hooks or keep state as they load, so each file gets its own copy. */
function forgetHelpers(): void {
  for (const file of Object.keys(require.cache)) {
    if (/^\/test\/(?!sandbox\/|support\/)/.test(file.replace(REPOSITORY, ""))) delete require.cache[file];
  }
}

/** Resolves when a process that ran only this file would have ended. The test runner must not take that for the end. */
async function untilOver(file: string): Promise<void> {
  const watchdog = setTimeout(() => fail(`${file} left ${process.getActiveResourcesInfo()} running`), 120_000).unref();
  const listeners = process.listeners("beforeExit");
  process.removeAllListeners("beforeExit");
  await once(process, "beforeExit");
  for (const listener of listeners) process.on("beforeExit", listener);
  clearTimeout(watchdog);
  // Node says so again only if its loop has run since.
  await nextTurn();
}

function fail(reason: unknown): never {
  console.error(reason);
  process.exit(1);
}

// Node takes a suite's parent from the asynchronous context, which by then would be that of the last file.
const declareAtTop = AsyncResource.bind((file: string) => describe(file, () => void require(join(REPOSITORY, file))));

async function main(): Promise<void> {
  for (let file = takeFile(); file; file = takeFile()) {
    const restoreEnvironment = applyEnvironment({ ...process.env });
    await declareAtTop(file);
    await untilOver(file);
    returnControlPlanes();
    mock.reset();
    restoreEnvironment();
    forgetHelpers();
  }
}

main().catch(fail);
