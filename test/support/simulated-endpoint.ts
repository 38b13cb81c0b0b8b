import { Obstacle } from "../../provider/core/errors";
import type { Runtime } from "../../provider/core/runtime";
import type { Prober } from "../../provider/kubernetes/stability";
import type { Policy } from "../sandbox/kubernetes/balancer";
import type { SimulatedClock } from "./simulated-clock";

export interface SimulatedNetwork {
  /** The address `"unroutable"` is one that this machine has no route to. */
  addresses?: string[];
  /** Asked for each probe. */
  replyMs?: () => number;
}

/** A balancer's policy without the sockets, for schedules that take too long in real time. */
export function simulatedProber(clock: SimulatedClock, policy: Policy, network: SimulatedNetwork = {}) {
  const { addresses = ["a"], replyMs = () => 20 } = network;
  const probes: { address: string; at: number }[] = [];
  const prober: Prober = {
    addresses: async () => [...addresses],
    async probe(address, signal) {
      probes.push({ address, at: clock.now() });
      const verdict = policy(address);
      await clock.sleep(verdict === "hang" ? Math.max(5000, 2 * replyMs()) : replyMs(), signal);
      if (verdict !== "pass") throw new Obstacle(`TCP to ${address}: ${verdict}`, { advice: prober.advise("TCP") });
    },
    isUnroutable: (address) => address === "unroutable",
    advise: () => "Check the simulated network.",
  };
  return { prober, probes };
}

/** Every gate that runs on this runtime, whose clock must be simulated, probes `policy` instead of its endpoint. */
export function simulateEndpoint(runtime: Runtime, policy: Policy, network?: SimulatedNetwork): void {
  runtime.shared(["prober"], () => () => simulatedProber(runtime.clock as SimulatedClock, policy, network).prober);
}
