import assert from "node:assert/strict";
import { startSandbox } from "../sandbox";
import type { PulumiCommand } from "../sandbox/pulumi/command";
import { type Step, setUpScenario } from "./scenario";
import { startWeather, type Tally } from "./weather";

function programOf(steps: Step[]): string {
  return `
    const converge = require("eks-converge");
    let dependsOn = [];
    for (const { name, kind, inputs } of ${JSON.stringify(steps)}) {
      dependsOn = [new converge[kind](name, inputs, { dependsOn })];
    }`;
}

/** Runs seeds in real time under the real engine, which a kill ends with SIGKILL. */
export async function startEngineRuns() {
  const sandbox = await startSandbox();

  async function runSeed(seed: number): Promise<Tally> {
    const scenario = await setUpScenario(sandbox, seed, false);
    const project = sandbox.project({ stack: `seed-${seed}` }).write(programOf(scenario.steps));
    let up: PulumiCommand;
    let killing: Promise<unknown> | undefined;
    const kill = () => {
      if (up.running) killing ??= up.kill();
      return killing;
    };
    const weather = startWeather(sandbox, scenario, seed, { hangs: 0.02, kill });
    try {
      for (;;) {
        up = project.start("up");
        const { code, output } = await up.result;
        if (!killing) {
          assert.equal(code, 0, output);
          break;
        }
        await killing;
        killing = undefined;
      }
      weather.stop();
      await scenario.verify(weather.tally.kill);
      return weather.tally;
    } finally {
      weather.stop();
      await project.stop();
      await scenario.tearDown();
    }
  }

  return { runSeed, stop: sandbox.stop };
}
