// Runs test files one after another, each as a suite, until none is left in the queue that run-tests.ts has made.
// The SDKs run about three times as fast once V8 has optimised them, which takes longer than most files last.
import { AsyncResource } from "node:async_hooks";
import { readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, mock } from "node:test";
import { applyEnvironment, REPOSITORY } from "../test/sandbox/environment";
import { returnControlPlanes } from "../test/sandbox/kubernetes/pool";
import { until } from "../test/support/until";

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

/** What keeps this process alive, but for the pipes to the runner. A child's pipes end with the child. */
const activeResources = () => process.getActiveResourcesInfo().filter((kind) => kind !== "PipeWrap");

// Node takes a suite's parent from the asynchronous context, which by then would be that of the last file.
const declareAtTop = AsyncResource.bind((file: string) => describe(file, () => void require(join(REPOSITORY, file))));

async function main(): Promise<void> {
  for (let file = takeFile(); file; file = takeFile()) {
    const restoreEnvironment = applyEnvironment({ ...process.env });
    await declareAtTop(file);
    // A file is over when its own process would have ended.
    await until(`all that ${file} started has ended`, () => activeResources().length === 0);
    returnControlPlanes();
    mock.reset();
    restoreEnvironment();
    forgetHelpers();
  }
}

main().catch((error) => {
  console.error(error, activeResources());
  process.exit(1);
});
