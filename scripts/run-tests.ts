// Runs every ordinary test file, or those named, or with --quick only those that need no server and no compiler.
// --build builds the package first, and --isolate gives each file a process of its own.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { run } from "node:test";
import { spec } from "node:test/reporters";
import { parseArgs } from "node:util";
import { POOL_VARIABLE, startPool } from "../test/sandbox/kubernetes/pool";
import { SNAPSHOT_KINDS, snapshotFile, startOptions } from "../test/sandbox/node/snapshots";
import { temporaryDirectory } from "../test/sandbox/processes";
import { isOrdinaryTest, isQuick, longestFirst, needsOwnProcess, testSources } from "../test/support/test-files";
import { compile } from "./load-ts.js";

/** A file spends about half its time waiting for a server or a timer. */
const FILES_AT_ONCE = Math.min(2 * availableParallelism() + 1, 12);

/** Gives the programs to run in place of `files`: those that need their own process, and workers for the others. */
function shareProcesses(files: string[], workers: number, queue: string): string[] {
  const alone = files.filter(needsOwnProcess);
  const shared = files.filter((file) => !alone.includes(file));
  mkdirSync(join(queue, "waiting"));
  for (const [at, file] of shared.entries()) writeFileSync(join(queue, "waiting", String(at).padStart(4, "0")), file);
  process.env.TEST_QUEUE = queue;
  return [...alone, ...shared.slice(0, workers).map(() => "scripts/test-worker.ts")];
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    options: {
      build: { type: "boolean" },
      quick: { type: "boolean" },
      isolate: { type: "boolean" },
      concurrency: { type: "string" },
    },
    allowPositionals: true,
  });
  const named = positionals.length > 0 ? positionals : testSources().filter(isOrdinaryTest);
  const files = longestFirst(values.quick ? named.filter(isQuick) : named);

  const built = values.build && once(spawn("npm", ["run", "-s", "prepare"], { stdio: "inherit" }), "exit");
  // Otherwise the first files to start would each do all of this.
  for (const file of globSync("{components,provider,scripts,test}/**/*.ts")) compile(resolve(file));
  if (built && (await built)[0] !== 0) process.exit(1);
  if (!values.quick) for (const kind of SNAPSHOT_KINDS) snapshotFile(kind);

  // The tests keep every core busy, so more threads would only cost Go's programs time in their scheduler.
  process.env.GOMAXPROCS = "1";
  // Linux then lets a process finish its turn although it has woken another. Where `chrt` is missing, only time is lost.
  spawnSync("chrt", ["--batch", "--pid", "0", String(process.pid)]);
  const pool = await startPool();
  process.env[POOL_VARIABLE] = String(pool.port);
  // With this set the sandbox refuses to start a server, so a file that was wrongly taken for quick fails.
  if (values.quick) process.env.SANDBOX_NO_SERVERS = "true";

  const execArgv = [...startOptions("test"), "--require=./test/sandbox/node/test-tracking.js"];
  const concurrency = Number(values.concurrency ?? FILES_AT_ONCE);
  const queue = temporaryDirectory();
  const programs = values.isolate ? files : shareProcesses(files, concurrency, queue.path);
  const tests = run({ files: programs, execArgv, concurrency });
  tests.on("test:fail", ({ todo }) => {
    if (!todo) process.exitCode = 1;
  });
  await pipeline(tests, new spec(), process.stdout, { end: false }).finally(pool.stop).finally(queue.remove);
}

main();
