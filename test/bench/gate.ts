import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { REPOSITORY, type Sandbox, startSandbox, startupSchedule } from "../sandbox";
import { drawChart } from "./chart";
import { PEERS, type Peer, type Trial } from "./peers";
import { type Figure, percentile } from "./report";

const SCHEDULES = 40;

/** One peer on its own copy of each schedule. */
async function race(sandbox: Sandbox, peer: Peer, label: string) {
  const lateness: number[] = [];
  const trials: Trial[] = [];
  for (let seed = 0; seed < SCHEDULES; seed++) {
    const cluster = await sandbox.addCluster(`${label}-${seed}`, { policy: () => "hang" });
    let healthyAt = Number.NaN;
    const begin = () => {
      ({ policy: cluster.balancer.policy, healthyAt } = startupSchedule(seed));
    };
    trials.push({ seed, cluster, begin, release: () => lateness.push((Date.now() - healthyAt) / 1000) });
  }
  await peer.run(sandbox, trials);
  if (lateness.filter(Number.isFinite).length !== SCHEDULES)
    throw new Error(`${peer.name} did not finish every schedule`);
  const inTime = lateness.filter((late) => late >= 0);
  const name = `${peer.name}${peer.real ? "" : " (re-enacted)"}`;
  return { name, trials, early: SCHEDULES - inTime.length, late: percentile(inTime, 0.5), worst: Math.max(...inTime) };
}

function busiestSecond({ cluster }: Trial): number {
  const times = cluster.balancer.connections.map(({ at }) => at);
  return Math.max(...times.map((from) => times.filter((at) => at >= from && at < from + 1000).length));
}

/** The gate and its peers in real time, through balancers to the real API server, on the same schedules. */
export async function measure(): Promise<Figure[]> {
  const sandbox = await startSandbox();
  sandbox.applyEnv();
  const results = await Promise.all(PEERS.map((peer, at) => race(sandbox, peer, `peer${at}`))).finally(sandbox.stop);
  writeFileSync(join(REPOSITORY, "docs/early-late.svg"), drawChart(results, SCHEDULES));
  const [ours, ...others] = results;
  return [
    { what: `${ours!.name}: released early, of ${SCHEDULES}`, value: ours!.early, atMost: 0 },
    { what: `${ours!.name}: late, median`, value: ours!.late, unit: "s", atMost: 4 },
    { what: `${ours!.name}: late, worst`, value: ours!.worst, unit: "s" },
    {
      what: `${ours!.name}: connections in the busiest second`,
      value: Math.max(...ours!.trials.map(busiestSecond)),
      atMost: 30,
    },
    ...others.flatMap(({ name, early, late }) => [
      { what: `${name}: released early, of ${SCHEDULES}`, value: early },
      ...(early < SCHEDULES ? [{ what: `${name}: late when not early, median`, value: late, unit: "s" }] : []),
    ]),
  ];
}
