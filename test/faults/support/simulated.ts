import assert from "node:assert/strict";
import { Runtime } from "../../../provider/core/runtime";
import { resources } from "../../../provider/resources";
import { startSandbox } from "../../sandbox";
import { installControllerKinds } from "../../sandbox/kubernetes/controllers";
import { seededRandom } from "../../sandbox/random";
import { Driver } from "../../support/driver";
import { SimulatedClock } from "../../support/simulated-clock";
import { simulateEndpoint } from "../../support/simulated-endpoint";
import { SCENARIO_KINDS, setUpScenario } from "./scenario";
import { startWeather, type Tally } from "./weather";

/**
 * Runs seeds in this process on a simulated clock, against the stand-ins and the real API server. Only the
 * readiness probes, which would take most of the time, do without sockets.
 */
export async function startSimulatedRuns() {
  const clock = new SimulatedClock();
  const sandbox = await startSandbox({ now: clock.now });
  sandbox.applyEnv();
  await installControllerKinds(sandbox.kubernetes.admin, SCENARIO_KINDS);

  /** With `only`, it applies just the steps of these names, and destroys nothing. */
  async function runSeed(seed: number, only?: string[]): Promise<Tally> {
    const scenario = await setUpScenario(sandbox, seed, true);
    const options = { runtime: new Runtime(clock, seededRandom(seed)) };
    const steps = scenario.steps.filter(({ name }) => only?.includes(name) ?? true);
    const chain = steps.map((step) => {
      const resource = resources.find(({ kind }) => kind === step.kind)!;
      return { ...step, driver: new Driver(resource, options) };
    });
    let killed = false;
    const kill = () => {
      killed = true;
      for (const { driver } of chain) driver.kill();
    };
    const weather = startWeather(sandbox, scenario, seed, { hangs: 0.2, clock, kill });

    /** As the engine does it: a diff for what has state, and an apply for what is new or has changed. */
    const up = async () => {
      for (const { name, driver, inputs } of chain) {
        if (!driver.state || (await driver.preview(inputs)).changed) await driver.up(inputs);
        if (killed) return;
        if (name === "gate") scenario.assertHealthy();
      }
    };
    const destroy = async () => {
      for (const { name, driver } of chain.toReversed()) {
        if (name === "network" && sandbox.aws.eks.all.includes(scenario.cluster)) await scenario.deleteCluster();
        if (driver.state) await driver.destroy();
        if (killed) return;
      }
    };
    const untilNotKilled = async (command: () => Promise<void>) => {
      do {
        killed = false;
        options.runtime = new Runtime(clock, seededRandom(seed));
        simulateEndpoint(options.runtime, scenario.endpoint, { replyMs: weather.network?.roundTripMs });
        await command().catch((error) => {
          if (!killed) throw error;
        });
      } while (killed);
    };
    try {
      await untilNotKilled(up);
      weather.stop();
      await scenario.verify(weather.tally.kill, only);
      // A new process does not remember the requests that earlier previews gave up on.
      options.runtime = new Runtime(clock, seededRandom(seed));
      // The gate rightly checks again after the upgrade, which comes later in this chain.
      for (const { name, driver, inputs } of chain.filter(({ name }) => name !== "gate")) {
        assert.deepEqual(
          (await driver.preview(inputs)).changes,
          [],
          `${name} still has something to do: ${driver.warnings}`,
        );
      }

      if (only) return weather.tally;
      process.env.EKS_CONVERGE_DRAIN = scenario.cluster.name;
      weather.resume();
      await untilNotKilled(destroy);
      await scenario.verifyDestroyed();
      return weather.tally;
    } finally {
      weather.stop();
      await scenario.tearDown();
    }
  }

  return { runSeed, stop: () => sandbox.stop() };
}
