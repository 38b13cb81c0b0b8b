import assert from "node:assert/strict";
import { SECOND } from "../../../provider/core/duration";
import { UNDO_CHECK_DELAY } from "../../../provider/resources/kubernetes-patch/execute";
import { send } from "../../permissions/support/rbac";
import { Records } from "../../resources/helm-release-guard/support/records";
import { exposed } from "../../resources/load-balancer-ready/support/exposed";
import { objectAt } from "../../resources/object-ready/support/objects";
import { emptiedVpc } from "../../resources/orphan-network-guard/support/setup";
import { GCE_PROJECT } from "../../sandbox";
import { ingress } from "../../sandbox/kubernetes/controller-objects";
import { Controllers } from "../../sandbox/kubernetes/controllers";
import { deployment } from "../../support/workloads";
import {
  addSettings,
  CONNECTED,
  DISCOVERED,
  EKS,
  forEach,
  type Job,
  LOGIN,
  labelPatches,
  numbered,
  type Place,
  PROBE,
  together,
  turns,
} from "./job";

const INGRESSES = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";
const WINDOW = 3 * SECOND;

/** No controller runs here, so it gets a status that stays true. */
async function addDeployment({ sandbox }: Place, name: string) {
  const target = { apiVersion: "apps/v1", kind: "Deployment", namespace: "default", name };
  const object = objectAt(sandbox.kubernetes, target);
  await object.create(deployment(name, { spec: { replicas: 0 } }));
  await object.setStatus({ observedGeneration: 100 });
  return target;
}

function mapping(name: string, authenticationMode: "CONFIG_MAP" | "API", usual: number, trips: Job["trips"]): Job {
  return {
    name: `AwsAuthMapping, ${name}`,
    size: [usual, "roles"],
    cluster: () => ({ authenticationMode }),
    prepare({ sandbox, name }, size) {
      const roles = numbered(name, size).map((each) => sandbox.aws.iam.addRole(each));
      const roleMappings = roles.map(({ arn }) => ({ roleArn: arn, username: "team", groups: ["view"] }));
      return { kind: "AwsAuthMapping", each: [{ clusterName: name, roleMappings }] };
    },
    tidy: ({ kubernetes }) => kubernetes.admin.setAwsAuth(undefined),
    trips,
  };
}

/**
 * Read it, look for a snapshot, make one, see it complete, read the disk again, delete it, and see it gone. On Compute Engine
 * each of the two writes also has an operation to read.
 */
const FOR_EACH_DISK = { aws: 7, gcp: 9 };

function diskGuard(cloud: "aws" | "gcp"): Job {
  return {
    name: `OrphanDiskGuard, ${cloud}`,
    size: [2, "disks"],
    prepare({ sandbox: { aws, gce }, name }, size) {
      for (const each of numbered(name, size)) cloud === "aws" ? aws.ec2.add({ name: each }) : gce.add(each);
      const place = cloud === "aws" ? { cloud } : { cloud, project: GCE_PROJECT };
      return { kind: "OrphanDiskGuard", each: [{ ...place, names: [`${name}-*`], action: "delete", minAge: "0s" }] };
    },
    // The disks are listed before and after.
    trips: (size) => LOGIN + 2 + FOR_EACH_DISK[cloud] * (cloud === "aws" ? together(size) : 1),
    // A snapshot is first polled after half a second, and Compute Engine's quota is 25 requests a second.
    waitMs: (size) => SECOND / 2 + (cloud === "gcp" ? (FOR_EACH_DISK.gcp * size * SECOND) / 25 : 0),
  };
}

export const RESOURCES: Job[] = [
  {
    name: "EksClusterReady",
    size: [5, "past updates"],
    prepare({ sandbox, cluster, name }, size) {
      for (let at = 0; at < size; at++)
        sandbox.aws.eks.addUpdate(cluster, { type: "LoggingUpdate", status: "Successful" });
      return { kind: "EksClusterReady", each: [{ clusterName: name }] };
    },
    // The updates are listed and described before the window, and EKS is asked again after it.
    trips: (size) => EKS + 1 + together(size) + PROBE + 1,
    waitMs: () => WINDOW,
  },
  {
    name: "CloudFormationStackReady",
    size: [1, "stacks"],
    prepare({ sandbox, name }, size) {
      const names = numbered(name, size);
      for (const each of names) sandbox.aws.cloudFormation.add(each, { status: "CREATE_COMPLETE" });
      return { kind: "CloudFormationStackReady", each: names.map((stackName) => ({ stackName })) };
    },
    trips: (size, inOrder) => LOGIN + turns(size, inOrder),
  },
  {
    name: "EksClusterUpgrade",
    size: [3, "node groups"],
    cluster: ({ aws }, size) => ({ ...aws.eks.at("1.33", numbered("group", size)), rewriteVersion: true }),
    prepare({ sandbox, name }) {
      sandbox.aws.eks.updates.take(0);
      sandbox.aws.eks.updates.showsAfterMs = 0;
      return { kind: "EksClusterUpgrade", each: [{ clusterName: name, version: "1.34", nodeGroupConcurrency: 10 }] };
    },
    // An inventory is read at the start, after the control plane and at the end. The insights take a refresh, its end
    // and a listing. Each update of the control plane, a group or one of three add-ons takes a look for a running one, a
    // read of the version, the write, its end and the version again.
    trips: (size) => CONNECTED + 3 * (2 + together(size)) + 3 + PROBE + 5 * (1 + together(size) + 3),
    waitMs: () => WINDOW,
  },
  // Read, write, read back.
  mapping("aws-auth", "CONFIG_MAP", 20, () => CONNECTED + 3),
  // List, and for each: ask IAM for its path, create it, read it back with its policies.
  mapping("access entries", "API", 5, (size) => EKS + 1 + 4 * together(size)),
  {
    name: "KubernetesPatch",
    size: [1, "label patches"],
    prepare: labelPatches,
    // Read, dry run and write in turn. All are read back after one wait.
    trips: (size, inOrder) => DISCOVERED + 3 * turns(size, inOrder) + 1,
    waitMs: () => UNDO_CHECK_DELAY,
  },
  {
    name: "StagedRollout",
    size: [10, "Deployments"],
    async prepare(place, size) {
      const patch = { spec: { template: { spec: { containers: [{ name: "main", image: "app:2" }] } } } };
      const targets = await forEach(place.name, size, (name) => addDeployment(place, name));
      const deployments = targets.map(({ name }) => ({ name, patch }));
      const args = { clusterName: place.name, namespace: "default", revision: "2", deployments };
      return { kind: "StagedRollout", each: [args] };
    },
    // The record is opened and closed. Each: look for its record, read, dry run, write, see the rollout, read back.
    trips: (size) => DISCOVERED + 3 + 6 * together(size),
  },
  {
    name: "RolloutReady",
    size: [1, "waits"],
    async prepare(place, size) {
      const targets = await forEach(place.name, size, (name) => addDeployment(place, name));
      return { kind: "RolloutReady", each: targets.map((target) => ({ clusterName: place.name, target })) };
    },
    trips: (size, inOrder) => DISCOVERED + turns(size, inOrder),
  },
  {
    name: "ObjectReady",
    size: [1, "waits"],
    async prepare(place, size) {
      const targets = await forEach(place.name, size, (name) => addSettings(place, name));
      const values = { phase: ".data.phase" };
      return { kind: "ObjectReady", each: targets.map((target) => ({ clusterName: place.name, target, values })) };
    },
    trips: (size, inOrder) => DISCOVERED + turns(size, inOrder),
  },
  {
    name: "LoadBalancerReady",
    size: [1, "waits"],
    async prepare({ sandbox, name }, size) {
      const each = await forEach(name, size, async (own) => {
        const object = exposed(sandbox, "Ingress", own);
        await object.create();
        await object.publish(object.addBalancer({ kind: "application" }));
        return { clusterName: name, target: object.target };
      });
      return { kind: "LoadBalancerReady", each };
    },
    tidy: ({ kubernetes }) => send(kubernetes, "DELETE", INGRESSES),
    trips: (size, inOrder) => DISCOVERED + 2 * turns(size, inOrder),
  },
  {
    name: "AdmissionReady",
    size: [1, "manifests"],
    prepare({ name }, size) {
      const manifestOf = (name: string) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
      const accepts = numbered(name, size).map((each) => ({ manifest: manifestOf(each) }));
      return { kind: "AdmissionReady", each: [{ clusterName: name, accepts }] };
    },
    trips: () => DISCOVERED + PROBE,
    // Each manifest must pass 40 dry runs, and they are sent at 25 a second.
    waitMs: (size) => Math.max(WINDOW, (40 / 25) * size * SECOND),
  },
  {
    name: "HelmReleaseGuard",
    size: [1, "releases"],
    async prepare({ sandbox, name }, size) {
      const each = await forEach(name, size, async (namespace) => {
        await new Records(sandbox.kubernetes.admin, namespace).add(2, "pending-upgrade");
        return { clusterName: name, namespace, releaseName: "web", action: "unlock", minAge: "0s" };
      });
      return { kind: "HelmReleaseGuard", each };
    },
    // List, read, list again for a later revision, write, read back.
    trips: (size, inOrder) => CONNECTED + 5 * turns(size, inOrder),
  },
  {
    name: "NodeGroupHandover",
    size: [2, "empty Nodes"],
    async prepare({ sandbox, cluster, name }, size) {
      for (const group of ["old", "new"]) {
        cluster.nodegroups.push({ nodegroupName: group, scalingConfig: { desiredSize: size } });
        await forEach(`${name}-${group}`, size, async (node) => {
          await send(sandbox.kubernetes, "POST", "/api/v1/nodes", {
            metadata: { name: node, labels: { "eks.amazonaws.com/nodegroup": group } },
            status: { conditions: [{ type: "Ready", status: "True" }] },
          });
          // The API server taints each new Node as not ready, and no controller runs here to take that back.
          await send(sandbox.kubernetes, "PATCH", `/api/v1/nodes/${node}`, { spec: { taints: null } });
        });
      }
      return { kind: "NodeGroupHandover", each: [{ clusterName: name, nodeGroups: ["new"], from: ["old"] }] };
    },
    tidy: ({ kubernetes }) => send(kubernetes, "DELETE", "/api/v1/nodes"),
    // List the Nodes, the pods, check the rights, begin to watch, cordon all, finish one at a time, read back.
    trips: (size) => CONNECTED + 4 + together(size) + size + 2,
  },
  diskGuard("aws"),
  diskGuard("gcp"),
  {
    name: "OrphanNetworkGuard",
    size: [2, "balancers"],
    prepare({ sandbox }, size) {
      const { cluster, nodeGroup } = emptiedVpc(sandbox.aws);
      for (let at = 0; at < size; at++) cluster.controllerBalancer({}, nodeGroup);
      const args = { clusterName: "main", vpcId: cluster.vpc.id, action: "delete", sweepOn: ["up"] };
      return { kind: "OrphanNetworkGuard", each: [args] };
    },
    // Balancers, target groups, rules and groups go in four waves, in which each delete follows a read of the tags. Before
    // each wave and at the end it lists the interfaces, then their owners, then the tags, and asks EKS before and after.
    trips: () => LOGIN + 2 + 4 * 2 + 5 * 5,
    // Each balancer takes six calls to ELB, which allows 40 at once and then 10 a second.
    waitMs: (size) => (Math.max(0, 6 * size - 40) / 10) * SECOND,
  },
  {
    name: "ClusterDrain",
    size: [10, "Ingresses"],
    async prepare({ sandbox, name }, size) {
      const { admin } = sandbox.kubernetes;
      const controllers = new Controllers(admin);
      await forEach(name, size, (own) => controllers.add(ingress(own)));
      // The controller removes each finalizer at once, so the time is the drain's own.
      void admin.watch(INGRESSES, ({ type, object }) => {
        if (type !== "MODIFIED" || !object.metadata.name.startsWith(`${name}-`) || !object.metadata.deletionTimestamp)
          return;
        void admin.request("PATCH", `${INGRESSES}/${object.metadata.name}`, { metadata: { finalizers: null } });
      });
      return { kind: "ClusterDrain", each: [{ clusterName: name }], destroys: true, env: { EKS_CONVERGE_DRAIN: name } };
    },
    async tidy({ kubernetes }) {
      assert.deepEqual((await send(kubernetes, "GET", INGRESSES)).items, []);
    },
    // List the objects, their classes and their balancers, and check the rights. A delete cannot be undone, so each of ten
    // batches is read again first. Then see them gone, and list what is left.
    trips: (size) => DISCOVERED + 4 + 10 * (1 + together(size / 10)) + 2,
  },
];
