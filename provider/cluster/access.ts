import { z } from "zod";
import { type AwsArgs, clusterName } from "../aws/arguments";
import { Aws } from "../aws/connection";
import { type Cluster, describeCluster } from "../aws/eks";
import { text } from "../core/arguments";
import { SECOND } from "../core/duration";
import { ArgumentError, Obstacle } from "../core/errors";
import type { Rule } from "../core/resource";
import type { Run } from "../core/run";
import { digest, type Values } from "../core/values";
import type { Poll } from "../core/wait";
import { KubeClient } from "../kubernetes/client";
import { AccessObstacle } from "../kubernetes/errors";
import { selectContext } from "../kubernetes/kubeconfig/context";
import { KubeconfigEndpoint } from "../kubernetes/kubeconfig/endpoint";
import { credentialsIn } from "../kubernetes/kubeconfig/secrets";
import { eksClient } from "./endpoint";
import { hasEndpoint, holdsNothing, notReady, viable } from "./status";

/** A watch wakes its wait far more often than EKS needs asking. */
const CLUSTER_MAX_AGE = 5 * SECOND;
/** An observation and the write that follows it, and resources that run side by side, share one answer. */
const SHARED_MAX_AGE = SECOND;

export const accessArguments = {
  clusterName: clusterName.optional().describe("The EKS cluster. Give this or `kubeconfig`."),
  kubeconfig: z
    .union([text, z.record(z.string(), z.unknown())], "must be a kubeconfig, as text or as an object")
    .optional()
    .meta({
      description: "A kubeconfig for any cluster, as text or as an object. It is kept secret.",
      credential: true,
    }),
  context: text.optional().describe("The kubeconfig's context. Defaults to its current one."),
};

export const accessOutputs = {
  clusterName: z
    .string()
    .optional()
    .describe("The EKS cluster's name, once this is done. Pass it to whatever must wait."),
};

export type AccessArgs = z.output<z.ZodObject<typeof accessArguments>> & AwsArgs;

export const namesOneCluster: Rule<AccessArgs> = {
  reads: ["clusterName", "kubeconfig", "context"],
  check({ clusterName, kubeconfig, context }) {
    if (clusterName && kubeconfig) return [{ path: "kubeconfig", message: 'cannot be given with "clusterName"' }];
    if (clusterName) return context ? [{ path: "context", message: 'applies only with "kubeconfig"' }] : [];
    if (!kubeconfig) return [{ path: "clusterName", message: 'is required unless "kubeconfig" is given' }];
    const selected = selectContext(kubeconfig, context);
    return "message" in selected ? [selected] : [];
  },
};

export function usesAws({ kubeconfig }: Values): boolean {
  return kubeconfig === undefined;
}

/** A look at a cluster: what was read in it, or that it is gone, or that it cannot be read yet. */
export type Seen<Found> =
  | { readonly found: Found }
  | { readonly found?: undefined; readonly gone: boolean; readonly cluster?: Cluster | undefined };

export function isGone(seen: Seen<unknown>): boolean {
  return "gone" in seen && seen.gone;
}

/** An EKS cluster that has an endpoint. Nothing is sent to that endpoint until `client` is used. */
export interface EksCluster {
  readonly aws: Aws;
  readonly cluster: Cluster;
  readonly client: KubeClient;
}

/** `handle` is what each step is given. For EKS it is made afresh, because the endpoint may have been replaced. */
type Way<Handle> = { readonly aws: Aws; handleFor(cluster: Cluster): Handle } | { readonly handle: Handle };

/** The way into a cluster, by its EKS name or by a kubeconfig. */
export class ClusterAccess<Handle = KubeClient> {
  private constructor(
    readonly run: Run<AccessArgs>,
    private readonly way: Way<Handle>,
  ) {}

  static async open(run: Run<AccessArgs>): Promise<ClusterAccess> {
    const { kubeconfig, context } = run.args;
    if (!kubeconfig) {
      const aws = await Aws.connect(run);
      return new ClusterAccess(run, { aws, handleFor: (cluster) => eksClient(aws, cluster) });
    }
    const selected = selectContext(kubeconfig, context);
    if ("message" in selected) throw new ArgumentError([selected]);
    run.secrets.add(credentialsIn(selected));
    const { clock } = run.runtime;
    const key = digest(JSON.stringify(selected));
    const endpoint = run.runtime.shared(["kubeconfig", key], () => new KubeconfigEndpoint(selected, clock));
    endpoint.attach(run);
    const client = run.runtime.shared(["kubeconfig-client", key], () => new KubeClient(endpoint, clock));
    return new ClusterAccess(run, { handle: client });
  }

  /** For work that calls EKS too, and may need no route to the endpoint. */
  static async openEks(run: Run<AccessArgs>): Promise<ClusterAccess<EksCluster>> {
    const aws = await Aws.connect(run);
    const handleFor = (cluster: Cluster): EksCluster => ({
      aws,
      cluster,
      get client() {
        return eksClient(aws, cluster);
      },
    });
    return new ClusterAccess(run, { aws, handleFor });
  }

  /** The destroy of a resource that removes nothing. */
  static async checkAccount(run: Run<AccessArgs>): Promise<void> {
    if (!run.args.kubeconfig) await Aws.checkAccount(run);
  }

  /** Reads without waiting for the cluster. */
  look<Found>(phase: string, read: (handle: Handle) => Promise<Found>): Promise<Seen<Found>> {
    return this.poll<Seen<Found>>(
      phase,
      async (handle) => ({ done: { found: await read(handle) } }),
      (cluster) => ({ done: { gone: !cluster, cluster } }),
    );
  }

  /** Waits for the cluster, and repeats `step` until it is done. */
  until<T>(phase: string, step: (handle: Handle) => Promise<Poll<T>>): Promise<T> {
    return this.poll(phase, step, (cluster, aws) => notReady(viable(cluster, aws)));
  }

  retry<T>(phase: string, request: (handle: Handle) => Promise<T>): Promise<T> {
    return this.until(phase, async (handle) => ({ done: await request(handle) }));
  }

  /** For a destroy: a cluster that is gone, going or new has nothing to clean up. */
  unlessGone<T>(phase: string, request: (handle: Handle) => Promise<T>): Promise<T | undefined> {
    return this.poll<T | undefined>(
      phase,
      async (handle) => ({ done: await request(handle) }),
      (cluster) => (!cluster || holdsNothing(cluster) ? { done: undefined } : notReady(cluster)),
    );
  }

  private poll<T>(
    phase: string,
    step: (handle: Handle) => Promise<Poll<T>>,
    withoutEndpoint: (cluster: Cluster | undefined, aws: Aws) => Poll<T>,
  ): Promise<T> {
    const { way, run } = this;
    if ("handle" in way) return run.wait.until(phase, () => step(way.handle));
    let maxAgeMs = Math.max(way.aws.maxAgeMs, SHARED_MAX_AGE);
    return run.wait.until(phase, async () => {
      const cluster = await describeCluster(way.aws, run.args.clusterName ?? "", maxAgeMs);
      maxAgeMs = SHARED_MAX_AGE;
      if (!cluster || !hasEndpoint(cluster)) return withoutEndpoint(cluster, way.aws);
      maxAgeMs = CLUSTER_MAX_AGE;
      return excusingUpdates(cluster, () => step(way.handleFor(cluster)));
    });
  }
}

/** An update explains an endpoint that is away, however long it takes. It does not explain a refused login. */
async function excusingUpdates<T>(cluster: Cluster, step: () => Promise<Poll<T>>): Promise<Poll<T>> {
  try {
    return await step();
  } catch (error) {
    const away = error instanceof Obstacle && !(error instanceof AccessObstacle);
    if (away && cluster.status === "UPDATING") return { working: `EKS says UPDATING; ${error.message}` };
    throw error;
  }
}
