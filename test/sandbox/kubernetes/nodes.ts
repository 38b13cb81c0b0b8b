import { setTimeout as sleep } from "node:timers/promises";
import { mapFewAtOnce } from "../../../provider/core/paging";
import { until } from "../../support/until";
import type { ClusterState, StoredNodegroup } from "../aws/clusters";
import { App, type AppOptions, create } from "./apps";
import type { Kubernetes } from "./index";
import { type KubeletOptions, startKubelet } from "./kubelet";
import { Scheduler } from "./scheduler";

export interface NodeOptions {
  labels?: Record<string, string>;
  taints?: { key?: string; value?: string; effect?: string }[];
  kubeletVersion?: string;
  allocatable?: Record<string, string>;
  /** The Node turns Ready this long after it registers, and only once `canBeReady` holds, as when it has a CNI. */
  readyAfterMs?: number;
  canBeReady?(): boolean;
}

export interface GroupOptions extends Pick<NodeOptions, "allocatable" | "readyAfterMs" | "canBeReady"> {
  /** Its Nodes take these in turn. */
  zones?: string[];
}

const GROUP = "eks.amazonaws.com/nodegroup";
const NOT_READY = "node.kubernetes.io/not-ready";
const NO_CNI =
  "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized";
const EFFECTS = { NO_SCHEDULE: "NoSchedule", NO_EXECUTE: "NoExecute", PREFER_NO_SCHEDULE: "PreferNoSchedule" };
const ALLOCATABLE = { cpu: "4", memory: "16Gi", pods: "110" };
const AT_ONCE = 10;

const isReady = (node: any) => node?.status.conditions?.[0].status === "True";
const readyCondition = (ready: boolean) =>
  ready
    ? { type: "Ready", status: "True" }
    : { type: "Ready", status: "False", reason: "KubeletNotReady", message: NO_CNI };

/** What EKS and the cloud's controllers put on a managed group's Node. */
function nodeOfGroup(group: StoredNodegroup, zone: string): NodeOptions {
  const { nodegroupName = "", amiType = "", capacityType = "ON_DEMAND", instanceTypes, version = "1.34" } = group;
  return {
    kubeletVersion: `v${version}.1-eks-113cf36`,
    labels: {
      [GROUP]: nodegroupName,
      "eks.amazonaws.com/capacityType": capacityType,
      "kubernetes.io/arch": amiType.includes("ARM_64") ? "arm64" : "amd64",
      "kubernetes.io/os": amiType.startsWith("WINDOWS") ? "windows" : "linux",
      "node.kubernetes.io/instance-type": instanceTypes?.[0] ?? "t3.medium",
      "topology.kubernetes.io/zone": zone,
      "topology.ebs.csi.aws.com/zone": zone,
      ...group.labels,
    },
    taints: group.taints?.map(({ key, value, effect }) => ({ key, value, effect: effect && EFFECTS[effect] })),
  };
}

/** Nodes with a scheduler and kubelets. Unlike with `startKubelet` alone, a pod runs only on a Ready Node that can take it. */
export async function startNodes(
  { admin }: Pick<Kubernetes, "admin">,
  timing: Pick<KubeletOptions, "podStartMs" | "podStopMs"> = {},
) {
  const scheduler = new Scheduler(admin);
  const apps = new Map<string, App>();
  /** The names of each group's Nodes, oldest first. */
  const members = new Map<string, string[]>();
  let serial = 0;
  const running = () => !scheduler.stopped && !admin.closed;
  const pause = (ms: number) => sleep(ms, undefined, { ref: false });

  const kubelet = await startKubelet(
    { admin },
    {
      ...timing,
      runs: ({ spec }) => isReady(scheduler.nodes.get(spec.nodeName)),
      onEvent(pod, deleted) {
        apps.get(`${pod.metadata.namespace}/${pod.metadata.labels?.app}`)?.see(pod, deleted);
        scheduler.see(pod, deleted);
      },
    },
  );
  void (async () => {
    for (; running(); await pause(50)) {
      await admin.watch("/api/v1/nodes", ({ type, object }) => {
        if (type === "DELETED") scheduler.nodes.delete(object.metadata.name);
        else if (type !== "ERROR") scheduler.nodes.set(object.metadata.name, object);
        scheduler.retry();
      });
    }
  })();

  /** Does what the kubelet and then the node lifecycle controller would. */
  async function setReady(name: string, ready: boolean): Promise<void> {
    const path = `/api/v1/nodes/${name}`;
    let reply = await admin.request("PATCH", `${path}/status`, { status: { conditions: [readyCondition(ready)] } });
    while (reply.status === 200) {
      const { metadata, spec } = reply.body;
      const taints = (spec.taints ?? []).filter(({ key }: any) => key !== NOT_READY);
      if (!ready) taints.push({ key: NOT_READY, effect: "NoSchedule" });
      const patch = { metadata: { resourceVersion: metadata.resourceVersion }, spec: { taints } };
      if ((await admin.request("PATCH", path, patch)).status !== 409) return;
      reply = await admin.request("GET", path);
    }
  }

  async function add(name: string, options: NodeOptions = {}): Promise<void> {
    const { labels, taints, kubeletVersion = "v1.34.1", readyAfterMs = 0, canBeReady = () => true } = options;
    const allocatable = { ...ALLOCATABLE, ...options.allocatable };
    await create(admin, "/api/v1/nodes", {
      metadata: { name, labels: { "kubernetes.io/hostname": name, ...labels } },
      spec: { taints },
      status: { allocatable, capacity: allocatable, nodeInfo: { kubeletVersion }, conditions: [readyCondition(false)] },
    });
    if (readyAfterMs === 0 && canBeReady()) return setReady(name, true);
    void (async () => {
      for (await pause(readyAfterMs); running() && !canBeReady(); ) await pause(50);
      if (running()) await setReady(name, true).catch(() => {});
    })();
  }

  /** Ends a Node and its pods, drained or not. Resolves to the pods that this killed, those of DaemonSets aside. */
  async function remove(name: string): Promise<string[]> {
    await admin.request("DELETE", `/api/v1/nodes/${name}`);
    await until(`the scheduler has lost ${name}`, () => !scheduler.nodes.has(name));
    const { items } = (await admin.request("GET", `/api/v1/pods?fieldSelector=spec.nodeName=${name}`)).body;
    const pods = new Map<string, any>([...scheduler.podsOn(name), ...items].map((pod) => [pod.metadata.uid, pod]));
    const killed: string[] = [];
    await mapFewAtOnce([...pods.values()], AT_ONCE, async ({ metadata, status }) => {
      const options = { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } };
      const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
      const deleted = (await admin.request("DELETE", path, options)).status < 300;
      const spared = metadata.ownerReferences?.[0]?.kind === "DaemonSet" || /Succeeded|Failed/.test(status.phase);
      if (deleted && !spared) killed.push(metadata.name);
    });
    nodes.killed.push(...killed);
    return killed;
  }

  const nodes = {
    kubelet,
    /** Every pod that has ended with its Node. */
    killed: [] as string[],
    add,
    remove,
    setReady,
    namesIn: (group: string) => [...(members.get(group) ?? [])],

    /** Makes or ends Nodes until the group has its desired number. As in EKS, only new Nodes follow other changes. */
    async sync(group: StoredNodegroup, { zones = ["us-west-2a", "us-west-2b"], ...options }: GroupOptions = {}) {
      const { nodegroupName = "", scalingConfig } = group;
      const size = scalingConfig?.desiredSize ?? 2;
      const names = members.get(nodegroupName) ?? [];
      members.set(nodegroupName, names);
      const [surplus, had] = [names.splice(size), names.length];
      while (names.length < size)
        names.push(
          `${nodegroupName
            .toLowerCase()
            .replace(/[^a-z0-9]/g, "-")
            .slice(0, 50)}-${++serial}`,
        );
      await mapFewAtOnce(names.slice(had), AT_ONCE, (name, at) =>
        add(name, { ...nodeOfGroup(group, zones[(had + at) % zones.length]!), ...options }),
      );
      await mapFewAtOnce(surplus, AT_ONCE, remove);
    },

    ready: (group: string) =>
      until(`the Nodes of ${group} are Ready`, () =>
        nodes.namesIn(group).every((name) => {
          const node = scheduler.nodes.get(name);
          return isReady(node) && !node.spec.taints?.some(({ key }: any) => key === NOT_READY);
        }),
      ),

    async removeGroup(group: string): Promise<string[]> {
      const names = nodes.namesIn(group);
      members.delete(group);
      return (await mapFewAtOnce(names, AT_ONCE, remove)).flat();
    },

    /** Adds a group to the EKS stand-in. Unless `canBeReady` is given, it resolves once the Nodes are Ready. */
    async addGroup(
      cluster: ClusterState,
      nodegroupName: string,
      given: StoredNodegroup & GroupOptions & { size?: number } = {},
    ): Promise<StoredNodegroup> {
      const { size = 2, zones, allocatable, readyAfterMs, canBeReady, ...fields } = given;
      const scalingConfig = { minSize: 0, desiredSize: size, maxSize: Math.max(size, 1) };
      const group = { nodegroupName, version: cluster.version, scalingConfig, createdAt: new Date(), ...fields };
      cluster.nodegroups.push(group);
      await nodes.sync(group, { zones, allocatable, readyAfterMs, canBeReady });
      if (!canBeReady) await nodes.ready(nodegroupName);
      return group;
    },

    deleteGroup(cluster: ClusterState, name: string): Promise<string[]> {
      cluster.nodegroups = cluster.nodegroups.filter(({ nodegroupName }) => nodegroupName !== name);
      return nodes.removeGroup(name);
    },

    /** Resolves once all its pods are ready. */
    async addApp(name: string, options: AppOptions): Promise<App> {
      const app = new App(admin, name, options);
      apps.set(`${app.namespace}/${name}`, app);
      await app.create();
      return app;
    },

    async stop(): Promise<void> {
      scheduler.stopped = true;
      await kubelet.stop();
    },
  };
  return nodes;
}

export type Nodes = Awaited<ReturnType<typeof startNodes>>;
