import type { Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { seededRandom } from "./random";

export interface Latency {
  /** Draws the time of one round trip. */
  roundTripMs(): number;
  /** Waits for one direction of a round trip. */
  oneWay(): Promise<void>;
}

export interface LatencyOptions {
  /** The shortest round trip. */
  ms: number;
  /** Each round trip takes up to this much longer, at random. */
  jitterMs?: number;
  seed?: number;
  /** Makes AWS and Compute Engine spend simulated time. A balancer always spends real time. */
  clock?: { delayRequest(ms: number): Promise<void> };
}

export function latency({ ms, jitterMs = 0, seed = 1, clock }: LatencyOptions): Latency {
  const random = seededRandom(seed);
  const roundTripMs = () => ms + jitterMs * random();
  const wait = (time: number) => (clock ? clock.delayRequest(time) : delay(time));
  return { roundTripMs, oneWay: () => wait(Math.round(roundTripMs() / 2)) };
}

/**
 * Joins a client to a server, delaying everything in order by half a round trip. The kernel has already answered the
 * client's SYN, so the round trip of the TCP handshake is added to the client's first bytes.
 */
export function spliceWithLatency(client: Socket, server: Socket, current: () => Latency | undefined): void {
  const roundTripMs = () => current()?.roundTripMs() ?? 0;

  function forward(from: Socket, to: Socket, notBefore: number): void {
    const queue: { at: number; deliver(): void }[] = [];
    const flush = () => {
      while (queue[0] && queue[0].at <= performance.now()) queue.shift()!.deliver();
      if (queue[0]) setTimeout(flush, queue[0].at - performance.now()).unref();
    };
    const later = (deliver: () => void) => {
      const at = Math.max(performance.now(), notBefore) + roundTripMs() / 2;
      if (queue.push({ at, deliver }) === 1) flush();
    };
    from.on("data", (chunk) => later(() => to.writable && !to.write(chunk) && from.pause()));
    to.on("drain", () => from.resume()).on("close", () => from.resume());
    from.on("error", () => {}).on("close", () => later(() => to.end(() => to.destroy())));
  }

  forward(client, server, performance.now() + roundTripMs());
  forward(server, client, 0);
}
