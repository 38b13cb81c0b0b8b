import { request } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../../provider/core/duration";
import type { Cluster, Sandbox } from "../sandbox";
import { tofuWith } from "./tofu";

/** A way to wait for a cluster. It calls `begin` as it starts on one, and `release` when it would let work go on. */
export interface Peer {
  name: string;
  real: boolean;
  run(sandbox: Sandbox, trials: Trial[]): Promise<unknown>;
}

export interface Trial {
  cluster: Cluster;
  begin(): void;
  /** Now, unless a time is given. */
  release(at?: number): void;
}

/** The re-enacted peers' own request timeouts are not on record, so both get this one. */
const REQUEST_TIMEOUT = 5 * SECOND;

function answers({ endpoint, kubernetes }: Cluster): Promise<boolean> {
  const options = { ca: kubernetes.ca, agent: false, signal: AbortSignal.timeout(REQUEST_TIMEOUT) };
  return new Promise((resolve) => {
    request(`${endpoint}/healthz`, options, (response) => resolve(response.resume().statusCode === 200))
      .on("error", () => resolve(false))
      .end();
  });
}

function each(atOnce: number, wait: (trial: Trial, sandbox: Sandbox) => Promise<unknown>): Peer["run"] {
  return (sandbox, trials) => {
    const queue = [...trials];
    const work = async () => {
      for (let trial = queue.shift(); trial; trial = queue.shift()) {
        trial.begin();
        await wait(trial, sandbox);
        trial.release();
      }
    };
    return Promise.all(Array.from({ length: Math.min(atOnce, trials.length) }, work));
  };
}

async function httpDataSources(sandbox: Sandbox, trials: Trial[]) {
  const sourceOf = ({ cluster }: Trial) => ({
    url: `${cluster.endpoint}/healthz`,
    ca_cert_pem: cluster.kubernetes.ca,
    request_timeout_ms: REQUEST_TIMEOUT,
    retry: { attempts: 60, min_delay_ms: 1000, max_delay_ms: 5000 },
  });
  const tofu = await tofuWith(sandbox, {
    data: { http: Object.fromEntries(trials.map((trial, at) => [`t${at}`, sourceOf(trial)])) },
  });
  await tofu.stream(["plan", `-parallelism=${trials.length}`], ({ type, hook }) => {
    const trial = trials[Number(hook?.resource?.resource_name.slice(1))];
    if (type === "apply_start") trial?.begin();
    if (type === "apply_complete") trial?.release();
  });
}

export const PEERS: Peer[] = [
  { name: "OpenTofu http with retries", real: true, run: httpDataSources },
  {
    name: "AWS CLI waiter",
    real: true,
    run: each(1, async ({ cluster }, sandbox) => {
      const { code, output } = await sandbox.run("aws", ["eks", "wait", "cluster-active", "--name", cluster.name]);
      if (code !== 0) throw new Error(output);
    }),
  },
  {
    name: "pulumi-eks",
    real: false,
    run: each(Infinity, async ({ cluster }) => {
      for (let tries = 0; tries < 60 && !(await answers(cluster)); tries++) await sleep(5 * SECOND);
    }),
  },
  {
    name: "eksctl",
    real: false,
    run: each(Infinity, async ({ cluster }) => {
      let successes = 0;
      while (!((await answers(cluster)) && ++successes === 6)) await sleep(20 * SECOND);
    }),
  },
  { name: "30 s sleep", real: false, run: each(Infinity, () => sleep(30 * SECOND)) },
];
