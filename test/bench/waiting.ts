import { HOUR, MINUTE } from "../../provider/core/duration";
import type { Aws } from "../sandbox";
import type { SimulatedClock } from "../support/simulated-clock";
import type { Figure } from "./report";

export const LONG_WAIT = 6 * HOUR;

/** Calls and memory while `run` waits for something that takes `LONG_WAIT`. */
export async function costOfWaiting(
  what: string,
  aws: Aws,
  clock: SimulatedClock,
  run: () => Promise<unknown>,
): Promise<Figure[]> {
  const hours: { calls: number; mb: number }[] = [];
  const sample = () => {
    // The stand-in's own log would otherwise count as growth.
    const calls = aws.calls.splice(0).length;
    globalThis.gc!();
    hours.push({ calls, mb: process.memoryUsage().heapUsed / 2 ** 20 });
  };
  aws.calls.length = 0;
  for (let at = HOUR; at <= LONG_WAIT; at += HOUR) clock.after(Math.min(at, LONG_WAIT - MINUTE), sample);
  await run();
  if (hours.length !== LONG_WAIT / HOUR) throw new Error(`${what}: the wait ended after ${hours.length} hours.`);
  const growth = hours.at(-1)!.mb - hours[0]!.mb;
  return [
    { what: `${what}: calls in the busiest hour`, value: Math.max(...hours.map(({ calls }) => calls)), atMost: 600 },
    { what: `${what}: heap growth from hour 1 to hour 6`, value: growth, unit: "MB", atMost: 2 },
  ];
}
