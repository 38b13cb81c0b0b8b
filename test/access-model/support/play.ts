import { credentialVariables, startSandbox } from "../../sandbox";
import type { Caller } from "../../sandbox/aws/iam";
import { SimulatedClock } from "../../support/simulated-clock";
import { ModelCluster } from "./cluster";
import { callDirectly } from "./direct-aws";
import { Game, type Tally, type Verdict } from "./game";
import { EVERYONE, GRANTS, type History, PRINCIPALS, type Who } from "./history";
import { loadProduct, type Product } from "./process";

export interface Failure extends Verdict {
  /** The index of the step. */
  at: number;
}

/** Makes a faulty product from the sound one. */
export type Break = (sound: Product) => Product;

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const SESSION_SECONDS = 100 * 365 * 86_400;

/** One sandbox, on a simulated clock, for any number of histories. `sdk` sends AWS's calls through the real SDK. */
export async function startModel({ sdk = false } = {}) {
  const clock = new SimulatedClock();
  // The API server's cache runs on real time, so a refusal that it kept would last for much simulated time.
  const starting = startSandbox({ now: clock.now, webhookCacheTtl: "0s" });
  const products = [loadProduct(), loadProduct()];
  const sandbox = await starting;
  const { iam } = sandbox.aws;
  for (const service of sdk ? [] : products.flatMap(({ services }) => services)) callDirectly(service, sandbox.aws);
  const callerOf = (who: Who): Caller => {
    const { accessKeyId } = iam.credentialsFor(PRINCIPALS[who]);
    const role = iam.roles.get(PRINCIPALS[who]);
    return role ? iam.startSession(role, { seconds: SESSION_SECONDS }) : iam.holderOf(accessKeyId)!;
  };
  const callers = Object.fromEntries(EVERYONE.map((who) => [who, callerOf(who)])) as Record<Who, Caller>;
  sandbox.applyEnv(credentialVariables(callers.caller.credentials));
  await sandbox.kubernetes.admin.request("POST", `${RBAC}/clusterrolebindings`, {
    metadata: { name: "owners" },
    roleRef: { kind: "ClusterRole", name: "cluster-admin" },
    subjects: GRANTS.owner.groups.map((name) => ({ kind: "Group", name })),
  });

  async function play(history: History, tally: Tally = {}, alter: Break = (sound) => sound) {
    const cluster = await ModelCluster.add(sandbox, callers, history);
    const game = new Game(cluster, products.map(alter) as [Product, Product], clock, tally);
    try {
      for (const [at, step] of history.steps.entries()) {
        await game.take(step);
        if (game.failure) return { at, ...game.failure } satisfies Failure;
      }
      return undefined;
    } finally {
      await cluster.delete();
      // Nothing here reads these logs, and a thousand histories would fill the memory.
      sandbox.aws.calls.length = sandbox.kubernetes.authenticator.logins.length = 0;
    }
  }
  return { play, stop: sandbox.stop };
}

export function describeFailure({ steps, ...start }: History, { at, faults, details }: Failure): string {
  const played = steps.slice(0, at + 1).map((step) => `    ${JSON.stringify(step)}`);
  return [
    ...faults,
    `  history: ${JSON.stringify(start).slice(0, -1)},"steps":[`,
    `${played.join(",\n")}]}`,
    ...details.map((line) => `  ${line}`),
  ].join("\n");
}
