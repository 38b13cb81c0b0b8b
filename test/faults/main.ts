import { parseArgs } from "node:util";
import { startEngineRuns } from "./engine";
import { startSimulatedRuns } from "./simulated";
import type { Tally } from "./weather";

async function main() {
  const { values } = parseArgs({
    options: { from: { type: "string", default: "0" }, count: { type: "string" }, engine: { type: "boolean" } },
  });
  const from = Number(values.from);
  const count = Number(values.count ?? (values.engine ? 20 : 1000));
  const { runSeed, stop } = await (values.engine ? startEngineRuns() : startSimulatedRuns());
  const total: Tally = {};
  let failed = 0;
  for (let seed = from; seed < from + count; seed++) {
    try {
      for (const [what, times] of Object.entries(await runSeed(seed))) total[what] = (total[what] ?? 0) + times;
    } catch (error) {
      failed++;
      console.log(`Seed ${seed} failed: ${(error as Error).message}`);
      console.log(`  Replay: npm run faults -- ${values.engine ? "--engine " : ""}--from ${seed} --count 1`);
    }
    if ((seed - from + 1) % 50 === 0) console.log(`${seed - from + 1} of ${count}`);
  }
  await stop();
  console.log(
    `Injected: ${Object.entries(total)
      .sort()
      .map(([what, times]) => `${what} ${times}`)
      .join(", ")}`,
  );
  console.log(`${count - failed} passed, ${failed} failed`);
  process.exitCode = failed > 0 ? 1 : 0;
}

void main();
