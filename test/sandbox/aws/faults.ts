import { seededRandom } from "../random";
import type { AwsError } from "./service";

export interface Call {
  /** Such as `eks:DescribeCluster`. */
  action: string;
  /** The ARN of the user or role, path included. Missing if the key is unknown. */
  principal?: string;
  accessKeyId: string;
  region: string;
  input: Record<string, any>;
  at: number;
  /** `ok`, the error's code, or the fault's name. Missing until the call is answered. */
  outcome?: string;
}

/**
 * `html` is a proxy's error page, `stalled-body` a reply that stops after its headers, and `lost-reply` a call that
 * takes effect before the connection is reset. An `AwsError` is sent as the service would send it.
 */
export type Fault = "throttle" | "5xx" | "reset" | "hang" | "stalled-body" | "html" | "lost-reply" | AwsError;

/** Asked before each call. It may take its time, which delays the call. */
export type FaultHook = (call: Call) => Fault | undefined | Promise<Fault | undefined>;

/** Fails the next `times` calls, of one action if given. */
export function failNext(fault: Fault, times = 1, action?: string): FaultHook {
  let left = times;
  return (call) => ((action ?? call.action) === call.action && left-- > 0 ? fault : undefined);
}

/** Fails a share of all calls. Hangs are left out by default, because each costs a deadline in real time. */
export function randomFaults(
  seed: number,
  rate: number,
  faults: Fault[] = ["throttle", "5xx", "reset", "html", "lost-reply"],
): FaultHook {
  const random = seededRandom(seed);
  return () => (random() < rate ? faults[Math.floor(random() * faults.length)] : undefined);
}

/** Throttles as AWS does, with a bucket that refills at a steady rate. */
export function rateLimit(callsPerSecond: number, burst = callsPerSecond): FaultHook {
  let tokens = burst;
  let last: number | undefined;
  return ({ at }) => {
    tokens = Math.min(burst, tokens + ((at - (last ?? at)) / 1000) * callsPerSecond);
    last = at;
    if (tokens < 1) return "throttle";
    tokens--;
    return undefined;
  };
}
