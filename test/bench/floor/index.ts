import { setTimeout as delay } from "node:timers/promises";
import { SECOND } from "../../../provider/core/duration";
import { type Cluster, latency, type Sandbox, startSandbox } from "../../sandbox";
import { rounded, type Table } from "../report";
import { COMMANDS } from "./commands";
import { HOSTS, type Host } from "./hosts";
import { type Job, PROBE, ROUND_TRIP_MS } from "./job";
import { RESOURCES } from "./resources";

/** These choose some jobs and hosts, for working on them. `FLOOR_TRACE` prints every request. */
const ONLY_JOBS = new RegExp(process.env.FLOOR_JOBS ?? "");
const ONLY_HOSTS = new RegExp(process.env.FLOOR_HOSTS ?? "", "i");
const MOST_TIMES_FLOOR = 2;
/** A service's SDK loads on first use, which is after the first request. That alone is more than the smallest floors. */
const LOADING_SECONDS = 0.3;

interface Timing {
  floor: number;
  seconds: number;
  /** The longest chain of requests in which each could have waited for the one before. */
  depth: number;
}

let places = 0;

/** When each of the product's requests and connections arrived, in order. */
async function arrivals({ aws, gce, kubernetes }: Sandbox, { balancer }: Cluster, since: number): Promise<number[]> {
  const toCloud = [...aws.calls.splice(0), ...gce.calls.splice(0)].map(({ at, action }) => ({ at, what: action }));
  const toCluster = (await kubernetes.requests())
    .filter(({ user }) => !user?.startsWith("system:"))
    .map(({ at, verb, resource, uri }) => ({ at, what: `${verb} ${resource ?? uri}` }));
  // A balancer notes a connection as it begins, and then delays it by the round trips of TCP and of TLS.
  const handshakes = balancer.connections.flatMap(({ at }) =>
    ["TCP", "TLS"].map((what, trips) => ({ at: at + (trips + 0.5) * ROUND_TRIP_MS, what })),
  );
  const all = [...toCloud, ...toCluster, ...handshakes].filter(({ at }) => at >= since).sort((a, b) => a.at - b.at);
  if (process.env.FLOOR_TRACE) console.log(all.map(({ at, what }) => `${at - since} ${what}`).join("\n"));
  return all.map(({ at }) => at);
}

function depthOf(times: number[]): number {
  const chain: number[] = [];
  // Timers and the logs are exact only to a millisecond or two.
  for (const at of times) if (at - (chain.at(-1) ?? -Infinity) >= ROUND_TRIP_MS - 2) chain.push(at);
  return chain.length;
}

async function time(sandbox: Sandbox, host: Host, job: Job, size: number): Promise<Timing> {
  const name = `floor-${++places}`;
  const cluster = await sandbox.addCluster(name, job.cluster?.(sandbox, size));
  const run = await host.prepare(await job.prepare({ sandbox, cluster, name }, size));
  const { aws, gce } = sandbox;
  aws.latency = gce.latency = cluster.balancer.latency = latency({ ms: ROUND_TRIP_MS });
  try {
    const times = await arrivals(sandbox, cluster, await run());
    const floor = (job.trips(size, host.inOrder) * ROUND_TRIP_MS + (job.waitMs?.(size) ?? 0)) / SECOND;
    return { floor, seconds: (times.at(-1)! - times[0]! + ROUND_TRIP_MS) / SECOND, depth: depthOf(times) };
  } finally {
    // A probe can still be on its way when its process has ended, and would count for the next job.
    await delay(PROBE * ROUND_TRIP_MS);
    aws.latency = gce.latency = undefined;
    await cluster.delete();
    await job.tidy?.(sandbox);
  }
}

const sizesOf = ({ size }: Job) => (size ? [size[0], 10 * size[0]] : [1]);

/** The timings of each job, at each size. Every request in a sandbox is counted, so each host has its own. */
async function timeAll(name: string, jobs: Job[]): Promise<Timing[][]> {
  const sandbox = await startSandbox();
  try {
    const host = await HOSTS[name]!(sandbox);
    const all: Timing[][] = [];
    for (const job of jobs) {
      const timings: Timing[] = [];
      for (const size of job.isCommand && !host.inOrder ? [] : sizesOf(job)) {
        timings.push(await time(sandbox, host, job, size).catch(asFailure(`${job.name} through ${name}`)));
      }
      all.push(timings);
    }
    return all;
  } finally {
    await sandbox.stop();
  }
}

/** Every resource and command through each host, at two sizes, against the round trips that it cannot avoid. */
export async function measure(): Promise<Table> {
  const hosts = Object.keys(HOSTS).filter((name) => ONLY_HOSTS.test(name));
  const jobs = [...RESOURCES, ...COMMANDS].filter(({ name }) => ONLY_JOBS.test(name));
  const measured = await Promise.all(hosts.map((name) => timeAll(name, jobs)));
  const cell = (timings: Timing[] = [], key: keyof Timing) => timings.map((each) => rounded(each[key])).join(", ");
  const isMet = ({ seconds, floor }: Timing) => seconds <= MOST_TIMES_FLOOR * floor + LOADING_SECONDS;
  const rows = jobs.map((job, at) => {
    const byHost = measured.map((ofHost) => ofHost[at] ?? []);
    // The floor of several resources is higher in a file, where they run in order.
    const floors = new Set(byHost.map((timings) => cell(timings, "floor")).filter(Boolean));
    const ratio = Math.max(...byHost.flat().map(({ seconds, floor }) => seconds / floor));
    return [
      job.name,
      job.size ? `${sizesOf(job).join(", ")} ${job.size[1]}` : "",
      [...floors].join("; "),
      ...byHost.map((timings) => cell(timings, "seconds")),
      cell(byHost[0], "depth"),
      `${ratio.toFixed(1)}${byHost.flat().every(isMet) ? "" : ": **missed**"}`,
    ];
  });
  const heading = ["Job", "Sizes", "Floor, s", ...hosts.map((name) => `${name}, s`), "Depth", "Worst ratio"];
  return { rows: [heading, ...rows], met: measured.flat(2).every(isMet) };
}

/** One job that fails costs its own figures, and not the table. */
function asFailure(what: string): (error: unknown) => Timing {
  return (error) => {
    console.error(`${what} failed:`, error);
    return { floor: Number.NaN, seconds: Number.NaN, depth: Number.NaN };
  };
}
