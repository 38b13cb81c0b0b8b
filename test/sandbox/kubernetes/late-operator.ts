import { setTimeout as sleep } from "node:timers/promises";
import { seededRandom } from "../random";
import type { Kubernetes } from ".";
import { configurationPath, type Decide, definition, onCreate, startWebhookServer } from "./admission";
import { setEndpoint } from "./pod-server";

export const PHASES = ["unregistered", "refusing", "flapping", "new CA"] as const;
export type Phase = "not installed" | (typeof PHASES)[number] | "healthy";

export interface OperatorSchedule {
  /** How long each phase lasts. */
  ms: Record<(typeof PHASES)[number], number>;
  /** The share of calls that are dropped while it flaps. */
  dropRate: number;
  /** The Deployment becomes Available this long after it is created, and at the latest when the webhook first answers. */
  availableAfterMs: number;
  seed: number;
}

/** Any phase may outlast the default `stableFor`, so no fixed delay gets through them all. */
export function operatorSchedule(seed: number): OperatorSchedule {
  const random = seededRandom(seed);
  const between = (low: number, high: number) => low + random() * (high - low);
  const ms = {
    unregistered: between(1000, 5000),
    refusing: between(1000, 4000),
    flapping: between(3000, 8000),
    "new CA": between(1000, 4000),
  };
  return { ms, dropRate: between(0.25, 0.75), availableAfterMs: between(500, ms.unregistered + ms.refusing), seed };
}

export interface OperatorOptions {
  schedule: OperatorSchedule;
  namespace?: string;
  /** Of the kind Widget. */
  group?: string;
  /** Of the Deployment, the Service and both webhook configurations. */
  name?: string;
  failurePolicy?: "Fail" | "Ignore";
  onPhase?(phase: Phase): void;
}

export type LateOperator = Awaited<ReturnType<typeof startLateOperator>>;

/** The operator's webhooks give a Widget without a size the size "small", and deny one with negative `replicas`. */
export const widgetRules: Decide = ({ spec }, type) => {
  if (type === "validating") return spec.replicas < 0 ? { deny: "spec.replicas must not be negative" } : undefined;
  return spec.size ? undefined : { patch: [{ op: "add", path: "/spec/size", value: "small" }] };
};

/**
 * Plays the pod of the operator in examples/admission. Once someone creates its Deployment, its webhooks are
 * unregistered, then refuse connections, then drop calls, then serve a CA that is not in `caBundle` yet, and then work.
 */
export async function startLateOperator(kubernetes: Kubernetes, options: OperatorOptions) {
  const {
    schedule,
    namespace = "widgets",
    group = "example.com",
    name = "widget-operator",
    failurePolicy = "Fail",
  } = options;
  const { admin } = kubernetes;
  const service = { namespace, name };
  const deployment = `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`;
  const random = seededRandom(schedule.seed + 1);
  const drops = () => operator.phase === "flapping" && random() < schedule.dropRate;
  const server = await startWebhookServer(kubernetes, (...call) => (drops() ? "reset" : widgetRules(...call)), service);
  const pod = kubernetes.podNetwork.addPod();
  const stopped = new AbortController();
  const pause = (ms: number) => sleep(ms, undefined, { signal: stopped.signal });
  const types = ["mutating", "validating"] as const;

  async function register(): Promise<void> {
    const hook = { rules: onCreate(`widgets.${group}`), failurePolicy };
    await Promise.all(types.map((type) => server.register(type, name, { name: `${type}.widgets.${group}`, ...hook })));
  }

  async function becomeAvailable(): Promise<void> {
    await pause(Math.min(schedule.availableAfterMs, schedule.ms.unregistered + schedule.ms.refusing));
    await setEndpoint(kubernetes, service, pod);
    const conditions = [
      { type: "Available", status: "True", reason: "MinimumReplicasAvailable" },
      { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
    ];
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await admin.request("PATCH", `${deployment}/status`, { status: { observedGeneration: 1, ...counts, conditions } });
  }

  function enter(phase: Phase): void {
    operator.phase = phase;
    options.onPhase?.(phase);
  }

  async function goThroughPhases(): Promise<void> {
    const begin = {
      unregistered: () => {},
      refusing: register,
      flapping: () => Object.assign(pod, { port: server.port }),
      "new CA": server.rotateCa,
    };
    for (const phase of PHASES) {
      await begin[phase]();
      enter(phase);
      await pause(schedule.ms[phase]);
    }
    await register();
    operator.healthyAt = Date.now();
    enter("healthy");
  }

  async function run(): Promise<void> {
    while ((await admin.request("GET", deployment)).status !== 200) await pause(100);
    await Promise.all([becomeAvailable(), goThroughPhases()]);
  }

  const labels = { app: name };
  const operator = {
    name,
    phase: "not installed" as Phase,
    /** When the new CA bundle had been stored. */
    healthyAt: Number.POSITIVE_INFINITY,
    /** Resolves once it is healthy, or has been stopped. */
    finished: run().catch((error) => {
      if (!stopped.signal.aborted) throw error;
    }),
    /** What to install, in an existing namespace, for whoever does not use the example. */
    manifests: [
      definition({ group, kind: "Widget" }),
      {
        apiVersion: "v1",
        kind: "Service",
        metadata: service,
        spec: { selector: labels, ports: [{ port: 443, targetPort: 9443 }] },
      },
      {
        apiVersion: "apps/v1",
        kind: "Deployment",
        metadata: service,
        spec: {
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers: [{ name: "main", image: name }] } },
        },
      },
    ],
    widget: (widgetName: string, spec: object = {}) => ({
      apiVersion: `${group}/v1`,
      kind: "Widget",
      metadata: { namespace, name: widgetName },
      spec,
    }),
    widgetsPath: `/apis/${group}/v1/namespaces/${namespace}/widgets`,
    async stop() {
      stopped.abort();
      await operator.finished;
      for (const type of types) await admin.request("DELETE", configurationPath(type, name));
      await server.stop();
    },
  };
  return operator;
}
