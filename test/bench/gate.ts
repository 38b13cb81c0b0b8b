import { eksClusterReady } from "../../provider/resources/eks-cluster-ready";
import { startSandbox, startupSchedule } from "../sandbox";
import { Driver } from "../support/driver";
import { type Figure, percentile } from "./report";

const SCHEDULES = 40;
/** More would measure the machine's TLS throughput, not the gate. */
const AT_ONCE = 8;

/** The gate in real time, through a balancer to the real API server, on endpoints that go from dark to healthy. */
export async function measure(): Promise<Figure[]> {
  const sandbox = await startSandbox();
  sandbox.applyEnv();
  const lateness: number[] = [];
  let busiestSecond = 0;
  let nextSeed = 0;

  const work = async () => {
    for (let seed = nextSeed++; seed < SCHEDULES; seed = nextSeed++) {
      const { name, balancer } = await sandbox.addCluster(`schedule-${seed}`);
      const { policy, healthyAt } = startupSchedule(seed);
      balancer.policy = policy;
      await new Driver(eksClusterReady, { seed }).up({ clusterName: name });
      lateness.push((Date.now() - healthyAt) / 1000);
      const times = balancer.connections.map(({ at }) => at);
      const perSecond = times.map((from) => times.filter((at) => at >= from && at < from + 1000).length);
      busiestSecond = Math.max(busiestSecond, ...perSecond);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work)).finally(sandbox.stop);

  return [
    { what: `Released early, of ${SCHEDULES}`, value: lateness.filter((late) => late < 0).length, atMost: 0 },
    { what: "Late, median", value: percentile(lateness, 0.5), unit: "s", atMost: 4 },
    { what: "Late, worst", value: Math.max(...lateness), unit: "s" },
    { what: "Connections to one address in the busiest second", value: busiestSecond, atMost: 30 },
  ];
}
