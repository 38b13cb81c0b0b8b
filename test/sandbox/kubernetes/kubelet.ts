import { setTimeout as sleep } from "node:timers/promises";
import type { Kubernetes } from "./index";

export type PodFate =
  /** Running and ready. The default. */
  | "ready"
  /** Exits with 0. The default for a Job's pod. */
  | "succeed"
  /** Stays Pending, its container still being created. */
  | "hold"
  /** Running, but neither ready nor finished. */
  | "run"
  /** Stays Pending for this reason, such as ImagePullBackOff. */
  | { waiting: string; message?: string }
  /** Crashes. The pod fails if its restartPolicy is Never, and otherwise is in CrashLoopBackOff. */
  | { exitCode: number; reason?: string; message?: string };

export interface SeenPod {
  namespace: string;
  name: string;
  /** Of the first container. */
  image: string;
  labels: Record<string, string>;
  /** The name of the Job that it belongs to. */
  job: string | undefined;
  /** The latest one given to it. */
  fate?: PodFate;
  object: any;
}

/** `undefined` leaves the pod to earlier rules, and then to the default. */
export type PodRule = (pod: SeenPod) => PodFate | undefined;

export interface Kubelet {
  /** Every pod so far, once each, in the order first seen. Removed ones stay. */
  pods: SeenPod[];
  /** Adds a rule, which is asked again and again about every unfinished pod. Returns what takes it away. */
  decide(rule: PodRule): () => void;
  /** The first such pod, past or future, once its status has been written. */
  waitForPod(matches: (pod: SeenPod) => boolean): Promise<SeenPod>;
  /** A ready Node, for DaemonSets. Other pods need none. */
  addNode(name: string, labels?: Record<string, string>): Promise<void>;
  stop(): Promise<void>;
}

const INTERVAL = 40;

function statusOf(pod: any, fate: PodFate) {
  const now = new Date().toISOString();
  const status = (phase: string, state: object, more: object = {}) => ({
    phase,
    conditions: [{ type: "Ready", status: fate === "ready" ? "True" : "False", lastTransitionTime: now }],
    containerStatuses: pod.spec.containers.map(({ name, image }: any) => ({
      name,
      image,
      imageID: image,
      ready: fate === "ready",
      restartCount: 0,
      state,
      ...more,
    })),
  });
  if (fate === "ready" || fate === "run") return status("Running", { running: { startedAt: now } });
  if (fate === "hold") return status("Pending", { waiting: { reason: "ContainerCreating" } });
  if (fate === "succeed") return status("Succeeded", { terminated: { exitCode: 0, reason: "Completed" } });
  if ("waiting" in fate) return status("Pending", { waiting: { reason: fate.waiting, message: fate.message } });
  const crashed = { terminated: { reason: "Error", finishedAt: now, ...fate } };
  if (pod.spec.restartPolicy === "Never") return status("Failed", crashed);
  return status("Running", { waiting: { reason: "CrashLoopBackOff" } }, { lastState: crashed, restartCount: 1 });
}

/** Stands in for the scheduler and the kubelets: it runs nothing, and only says what became of each pod. */
export async function startKubelet({ admin }: Pick<Kubernetes, "admin">): Promise<Kubelet> {
  const byUid = new Map<string, SeenPod>();
  const pods: SeenPod[] = [];
  const rules: PodRule[] = [];
  let stopped = false;

  async function tend(object: any): Promise<void> {
    const { uid, namespace, name, labels = {}, ownerReferences = [], deletionTimestamp } = object.metadata;
    const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    const job = ownerReferences.find(({ kind }: any) => kind === "Job")?.name;
    const pod = byUid.get(uid) ?? { namespace, name, labels, job, image: object.spec.containers[0].image, object };
    if (!byUid.has(uid)) pods.push(pod);
    byUid.set(uid, pod);
    pod.object = object;
    if (deletionTimestamp) {
      await admin.request("DELETE", path, { gracePeriodSeconds: 0, preconditions: { uid } }).catch(() => {});
      return;
    }
    if (["Succeeded", "Failed"].includes(object.status.phase)) return;
    const fate = rules.reduceRight<PodFate | undefined>((found, rule) => found ?? rule(pod), undefined);
    const next = fate ?? (job ? "succeed" : "ready");
    if (JSON.stringify(next) === JSON.stringify(pod.fate)) return;
    const patch = { metadata: { uid }, status: statusOf(object, next) };
    const reply = await admin.request("PATCH", `${path}/status`, patch).catch(() => {});
    if (reply?.status === 200) pod.fate = next;
  }

  async function repeat(work: () => Promise<unknown>): Promise<void> {
    // The timer does not hold the process, so a test may just stop the sandbox.
    for (; !stopped && !admin.closed; await sleep(INTERVAL, undefined, { ref: false })) await work();
  }

  const live = new Map<string, unknown>();
  repeat(() => {
    live.clear();
    return admin.watch("/api/v1/pods", ({ type, object }) => {
      if (type === "DELETED") live.delete(object.metadata.uid);
      else if (type !== "ERROR") live.set(object.metadata.uid, object);
    });
  });
  const running = repeat(() => Promise.all([...live.values()].map(tend)));

  return {
    pods,
    decide(rule) {
      rules.push(rule);
      return () => void (rules.includes(rule) && rules.splice(rules.indexOf(rule), 1));
    },
    async waitForPod(matches) {
      for (const deadline = Date.now() + 120_000; !stopped && Date.now() < deadline; await sleep(INTERVAL)) {
        const found = pods.find((pod) => pod.fate && matches(pod));
        if (found) return found;
      }
      throw new Error(`no pod matched ${matches}`);
    },
    async addNode(name, labels = {}) {
      const status = { conditions: [{ type: "Ready", status: "True" }] };
      const reply = await admin.request("POST", "/api/v1/nodes", { metadata: { name, labels }, status });
      if (reply.status !== 201) throw new Error(`could not add a Node: ${JSON.stringify(reply.body)}`);
      // Admission taints a new Node as not ready.
      await admin.request("PATCH", `/api/v1/nodes/${name}`, { spec: { taints: null } });
    },
    async stop() {
      stopped = true;
      await Promise.all([running, sleep(2 * INTERVAL)]);
    },
  };
}
