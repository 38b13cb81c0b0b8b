import { kubernetesPatch } from "../../../provider/resources/kubernetes-patch";
import { rolloutReady } from "../../../provider/resources/rollout-ready";
import { stagedRollout } from "../../../provider/resources/staged-rollout";
import { until } from "../../support/until";
import { deployment, job } from "../../support/workloads";
import type { Place, Row } from "./row";

const pathOf = ({ name }: Place) => `/apis/apps/v1/namespaces/${name}/deployments`;
const read = (place: Place) => place.world.send("GET", `${pathOf(place)}/web`);
const edit = (place: Place, patch: object) => place.world.send("PATCH", `${pathOf(place)}/web`, patch);
const targetOf = ({ name }: Place) => ({ apiVersion: "apps/v1", kind: "Deployment", namespace: name, name: "web" });
const running = (image: string, container = {}) => ({
  spec: { replicas: 1, template: { spec: { containers: [{ name: "main", image, ...container }] } } },
});
const withPassword = (value: string) => running("app:2", { env: [{ name: "PASSWORD", value }] });
const imageOf = async (place: Place) => (await read(place)).spec.template.spec.containers[0].image;

async function rolledOut(place: Place): Promise<boolean> {
  const { metadata, spec, status } = await read(place);
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  return status.observedGeneration === metadata.generation && counts.every((count = 0) => count === spec.replicas);
}

const PATCH_OF_WEB = /^PATCH \/apis\/apps\/v1\/namespaces\/[^/]+\/deployments\/web\?/;
const PROGRESS_RECORD = /^(POST|PUT) \/api\/v1\/namespaces\/[^/]+\/configmaps/;

const onWeb = {
  cluster: () => ({}),
  logsIn: {},
  named: /web|place-/,
  async setUp(place: Place) {
    await place.world.send("POST", "/api/v1/namespaces", { metadata: { name: place.name } });
    await place.world.send("POST", pathOf(place), deployment("web"));
    await until("web has rolled out", () => rolledOut(place));
  },
};

const patchingWeb = {
  ...onWeb,
  /** A claim's annotation starts a new generation that nobody need wait for, so the pods are what counts. */
  async holds(place: Place) {
    const { items } = await place.world.send("GET", `/api/v1/namespaces/${place.name}/pods`);
    const runs = ({ spec, status }: any) => spec.containers[0].image === "app:2" && status.phase === "Running";
    return (await imageOf(place)) === "app:2" && items.some(runs);
  },
  drift: (place: Place) => edit(place, running("app:3")),
  /** Each rollout leaves a ReplicaSet. */
  effects: async ({ world, name }: Place) => ({
    rollouts: (await world.send("GET", `/apis/apps/v1/namespaces/${name}/replicasets`)).items.length,
    jobPods: world.kubelet.pods.filter((pod) => pod.namespace === name && pod.job).length,
  }),
  refusal: {
    async cause(place: Place) {
      const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
      await place.world.send("POST", `/apis/autoscaling/v2/namespaces/${place.name}/horizontalpodautoscalers`, {
        metadata: { name: "scaler" },
        spec: { scaleTargetRef, maxReplicas: 3 },
      });
      await edit(place, { spec: { replicas: 2 } });
    },
    says: /scaler/,
  },
};

const patch: Row = {
  ...patchingWeb,
  resource: kubernetesPatch,
  inputs: (place) => ({ clusterName: place.name, target: targetOf(place), patch: running("app:2") }),
  creates: /image.*app:2/,
  writes: [[/image|replicas/, PATCH_OF_WEB]],
  destroy: { says: /image.*app:1/, done: async (place) => (await imageOf(place)) === "app:1" },
  withSecret: (_, secret) => ({ patch: withPassword(secret), restoreOnDelete: false }),
  ownership: {
    rival: { patch: running("app:9") },
    other: { patch: { metadata: { labels: { other: "yes" } } } },
    otherHolds: async (place) => (await read(place)).metadata.labels?.other === "yes",
  },
};

const rollout: Row = {
  ...onWeb,
  resource: rolloutReady,
  inputs: (place) => ({ clusterName: place.name, target: targetOf(place) }),
  creates: /wait .*Deployment/,
  holds: rolledOut,
  obstructions: [
    {
      what: "a paused Deployment with work pending",
      async cause(place) {
        const { metadata } = await edit(place, { spec: { ...running("app:3").spec, paused: true } });
        await until("it is seen", async () => (await read(place)).status.observedGeneration === metadata.generation);
      },
      says: /paused/,
    },
  ],
  /** The new pod is held until the Deployment is watched, so a preview always finds the rollout under way. */
  async drift(place) {
    const { requests, kubelet } = place.world;
    const from = requests.length;
    const watched = () =>
      requests.slice(from).some(({ what }) => what.includes(`/${place.name}/`) && /watch=/.test(what));
    kubelet.decide(({ namespace, image }) =>
      namespace === place.name && image === "app:3" && !watched() ? "hold" : undefined,
    );
    await edit(place, running("app:3"));
  },
};

const release = ({ name }: Place) => ({
  clusterName: name,
  namespace: name,
  revision: "A",
  deployments: [{ name: "web", patch: running("app:2") }],
});

const staged: Row = {
  ...patchingWeb,
  resource: stagedRollout,
  inputs: release,
  writes: [
    [/Deployment web/, PATCH_OF_WEB],
    [/^step (open|begin|markRolling|takeOver)$|^wait for the rollouts$/, PROGRESS_RECORD],
  ],
  creates: /image.*app:2/,
  withSecret: (_, secret) => ({ deployments: [{ name: "web", patch: withPassword(secret) }] }),
};

/** The Job controller takes a second over each Job. */
const stagedWithJob: Row = {
  ...staged,
  variant: "with a Job",
  onlyRules: [1],
  inputs: (place) => ({ ...release(place), before: [job("migrate")] }),
};

export const workloadRows = [patch, rollout, staged, stagedWithJob];
