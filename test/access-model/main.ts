import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import type { Tally } from "./support/game";
import { type History, randomHistory, shrink } from "./support/history";
import { describeFailure, type Failure, startModel } from "./support/play";

/** The fault without its principal or its details, so that shrinking stays with the same one. */
const kindOf = ({ faults }: Failure) => faults[0]!.replace(/^\w+: /, "").split(":")[0];

async function main() {
  const { values } = parseArgs({
    options: {
      from: { type: "string", default: "0" },
      count: { type: "string", default: "200" },
      history: { type: "string" },
      sdk: { type: "boolean", default: false },
    },
  });
  const histories: [string, History][] = values.history
    ? [[values.history, JSON.parse(readFileSync(values.history, "utf8"))]]
    : Array.from({ length: Number(values.count) }, (_, at) => Number(values.from) + at).map((seed) => [
        `Seed ${seed}`,
        randomHistory(seed),
      ]);
  const { play, stop } = await startModel(values);
  const tally: Tally = {};
  // Shrinking costs ten plays or more, so only the first failure of each kind is shrunk.
  const kinds = new Set<string | undefined>();
  let failed = 0;
  for (const [name, history] of histories) {
    let failure = await play(history, tally);
    if (!failure) continue;
    failed++;
    const kind = kindOf(failure);
    const shortest = await shrink({ ...history, steps: history.steps.slice(0, failure.at + 1) }, async (shorter) => {
      const found = kinds.has(kind) ? undefined : await play(shorter);
      if (!found || kindOf(found) !== kind) return false;
      failure = found;
      return true;
    });
    kinds.add(kind);
    console.log(`${name} failed: ${describeFailure(shortest, failure)}\n`);
  }
  await stop();
  console.log(`Runs and changes: ${JSON.stringify(tally, Object.keys(tally).sort(), 1)}`);
  console.log(`${histories.length - failed} passed, ${failed} failed`);
  process.exitCode = failed > 0 ? 1 : 0;
}

void main();
