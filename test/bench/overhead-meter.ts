import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment, Sandbox } from "../sandbox";

/** The engine kills its provider, which therefore notes its peak as it goes. A rename is never seen half done. */
const RECORDER = `
  if (process.argv[1]?.includes("dynamic-provider")) {
    const fs = require("node:fs"), file = __dirname + "/" + process.pid;
    setInterval(() => {
      if (!fs.existsSync(__dirname)) process.exit(1); // The benchmark was interrupted.
      fs.writeFileSync(file, String(process.resourceUsage().maxRSS));
      fs.renameSync(file, file + ".peak");
    }, 25).unref();
  }
`;

/** Times one pulumi command, which must take `env`, and finds the peak resident size of its provider process. */
export async function metered<Result>(sandbox: Sandbox, command: (env: Environment) => Promise<Result>) {
  const folder = mkdtempSync(join(sandbox.directory, "meter-"));
  writeFileSync(join(folder, "recorder.js"), RECORDER);
  const callsBefore = sandbox.aws.calls.length;
  const began = performance.now();
  const result = await command({
    NODE_OPTIONS: `--require ${JSON.stringify(join(folder, "recorder.js"))}`,
    // The sandbox's cache would hide the cost of loading code, which users pay.
    NODE_DISABLE_COMPILE_CACHE: "1",
  });
  const seconds = (performance.now() - began) / 1000;
  const peaks = readdirSync(folder)
    .filter((name) => name.endsWith(".peak"))
    .map((name) => Number(readFileSync(join(folder, name), "utf8")) / 1024);
  if (peaks.length === 0) throw new Error("No provider process recorded its memory");
  return { result, seconds, megabytes: Math.max(...peaks), calls: sandbox.aws.calls.slice(callsBefore) };
}
