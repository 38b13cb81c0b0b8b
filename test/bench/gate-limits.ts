import { setMaxListeners } from "node:events";
import { MINUTE, SECOND } from "../../provider/core/duration";
import { StabilityWatch } from "../../provider/kubernetes/stability";
import { type Policy, startupSchedule } from "../sandbox";
import { SimulatedClock } from "../support/simulated-clock";
import { simulatedProber } from "../support/simulated-endpoint";
import { type Figure, percentile } from "./report";

type Course = (seed: number, now: () => number) => { policy: Policy; healthyAt: number };

/** Seconds from when the endpoint was healthy for good until the gate's probing found it stable. */
async function lateness(course: Course, seeds: number, stableForMs = 3 * SECOND): Promise<number[]> {
  const all: number[] = [];
  for (let seed = 0; seed < seeds; seed++) {
    const clock = new SimulatedClock(0);
    const { policy, healthyAt } = course(seed, clock.now);
    const watch = new StabilityWatch(simulatedProber(clock, policy).prober, stableForMs, clock);
    await watch.settle(5 * MINUTE, new AbortController().signal);
    watch.stop();
    all.push((clock.now() - healthyAt) / SECOND);
  }
  return all;
}

const dropping =
  (dropRate: number): Course =>
  (seed, now) =>
    startupSchedule(seed, { dropRate }, now);

/** It comes up, is healthy for 5 s, and then flaps again. */
const relapsing: Course = (seed, now) => {
  const first = startupSchedule(seed, {}, now);
  const relapseAt = first.healthyAt + 5 * SECOND;
  const second = startupSchedule(seed + 1, { darkMs: relapseAt }, now);
  return { healthyAt: second.healthyAt, policy: (address) => (now() < relapseAt ? first : second).policy(address) };
};

/** The gate's probing on a simulated clock, for more schedules than real time allows, and for those that it cannot win. */
export async function measure(): Promise<Figure[]> {
  setMaxListeners(0);
  const early = (all: number[]) => all.filter((late) => late < 0).length;
  const usual = await lateness((seed, now) => startupSchedule(seed, {}, now), 1000);
  const figures: Figure[] = [
    { what: "Dropping 25 to 75%: released early, of 1000", value: early(usual), atMost: 0 },
    { what: "Dropping 25 to 75%: late, median", value: percentile(usual, 0.5), unit: "s", atMost: 4 },
  ];
  const hard = { "Dropping 10%": dropping(0.1), "Dropping 5%": dropping(0.05), "Bad again after 5 s": relapsing };
  for (const [name, course] of Object.entries(hard)) {
    for (const seconds of [3, 10]) {
      const value = early(await lateness(course, 200, seconds * SECOND));
      figures.push({ what: `${name}, stableFor ${seconds} s: released early, of 200`, value });
    }
  }
  return figures;
}
