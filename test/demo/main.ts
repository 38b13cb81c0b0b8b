// A cluster's whole life under the real engine, with each part as awkward as a real one. Every claim is checked.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { styleText } from "node:util";
import { type Cluster, type Plugins, type Project, type Sandbox, startSandbox, startupSchedule } from "../sandbox";
import { Controllers, installControllerKinds } from "../sandbox/kubernetes/controllers";
import { type LateOperator, startLateOperator } from "../sandbox/kubernetes/late-operator";
import { type RunningCluster, runningCluster } from "../teardown/support/running-cluster";

const NAME = "main-dev";
const ENDPOINT = { darkMs: 3000, flappingMs: 5000, dropRate: 0.5 };
const WEBHOOK = {
  ms: { unregistered: 2000, refusing: 1500, flapping: 2500, "new CA": 1500 },
  dropRate: 0.5,
  availableAfterMs: 0,
  seed: 1,
};

interface Demo {
  sandbox: Sandbox;
  plugins: Plugins;
  project: Project;
  operator: LateOperator;
  /** The VPC, and what the cluster's controllers make in it. */
  running: RunningCluster;
  roleArn: string;
}

const heading = (text: string) => console.log(`\n${styleText("bold", text)}`);
const confirmations: string[] = [];
const clusterOf = ({ aws }: Sandbox) => aws.eks.all.find(({ name }) => name === NAME) as Cluster;

function confirmed(text: string): void {
  confirmations.push(`${styleText("green", "✓")} ${text}`);
  console.log(confirmations.at(-1));
}

function secondsLate(project: Project, type: string, healthyAt: number): string {
  const { created } = project
    .resources()
    .find((each) => each.type.endsWith(`:${type}`) && each.urn.match(/::(main|widgets)$/));
  assert.ok(Date.parse(created) > healthyAt, `${type} finished early`);
  return ((Date.parse(created) - healthyAt) / 1000).toFixed(1);
}

async function create({ sandbox, plugins, project, operator, roleArn }: Demo): Promise<void> {
  heading("1. pulumi up: create a cluster, install an operator, and create its custom resource");
  console.log(
    `The new endpoint is unreachable for ${ENDPOINT.darkMs / 1000} s, then drops half its connections for ${ENDPOINT.flappingMs / 1000} s.`,
    "\nOn a new cluster EksClusterUpgrade upgrades nothing: it waits for the endpoint, and EksClusterReady confirms it.",
    "\nThe operator's webhook is missing, then refuses connections, then drops some, and then changes its certificate.",
    "\nAdmissionReady holds back the Widget, a custom resource, until the webhook works.\n",
  );
  let healthyAt = Number.POSITIVE_INFINITY;
  plugins.clusterOptions = () => {
    const schedule = startupSchedule(1, ENDPOINT);
    healthyAt = schedule.healthyAt;
    return { policy: schedule.policy };
  };
  await project.show("up", "--suppress-outputs");

  const dropped = clusterOf(sandbox).balancer.connections.filter(({ verdict }) => verdict !== "pass").length;
  assert.ok(dropped > 0);
  const late = secondsLate(project, "EksClusterReady", healthyAt);
  confirmed(`After ${dropped} dropped connections, the cluster was ready ${late} s after its endpoint was healthy.`);
  const { body } = await sandbox.kubernetes.admin.request("GET", operator.widgetsPath);
  assert.deepEqual(
    body.items.map(({ spec }: any) => spec),
    [{ replicas: 3, size: "small" }],
  );
  const waited = secondsLate(project, "AdmissionReady", operator.healthyAt);
  confirmed(`The webhook admitted and mutated the Widget first time, ${waited} s after it was healthy.`);

  const { kubeconfig } = await project.outputs();
  const login = await sandbox.kubectl(["auth", "whoami"], { as: kubeconfig, env: sandbox.envFor(roleArn) });
  assert.match(login.stdout, /Username\s+team:sandbox\nGroups\s+\[team /);
  confirmed("With the exported kubeconfig, kubectl logs the team's role in as team:sandbox.");
}

async function replaceNodes({ sandbox, plugins, project }: Demo): Promise<void> {
  heading("2. pulumi up: change the node group's instance type, under a running app");
  console.log(
    "The app has 4 pods, and its budget lets one be down. Deleting a node group ends its pods, drained or not.\n",
  );
  const nodes = await plugins.nodes();
  const app = await nodes.addApp("store", { replicas: 4, budget: { maxUnavailable: 1 } });
  await project.config({ instanceType: "m8i.large" }).show("up", "--suppress-outputs");

  const groups = clusterOf(sandbox).nodegroups;
  assert.deepEqual(
    groups.map(({ instanceTypes }) => instanceTypes),
    [["m8i.large"]],
  );
  const newNodes = nodes.namesIn(groups[0]!.nodegroupName!);
  assert.equal(app.nodeNames().filter((name) => newNodes.includes(name)).length, 4);
  assert.deepEqual([app.fewestReady, nodes.killed], [3, []]);
  confirmed("All 4 pods moved to the new group before the old one was deleted, and at least 3 were ready throughout.");
}

async function upgrade({ sandbox, project }: Demo): Promise<void> {
  heading("3. pulumi up: upgrade from 1.33 to 1.34");
  const cluster = clusterOf(sandbox);
  const before = new Map(cluster.addons.map(({ addonName, addonVersion }) => [addonName, addonVersion]));
  await project.config({ version: "1.34" }).show("up", "--suppress-outputs");
  assert.deepEqual(
    [cluster, ...cluster.nodegroups].map(({ version }) => version),
    ["1.34", "1.34"],
  );
  const moved = cluster.addons.filter(({ addonName, addonVersion }) => addonVersion !== before.get(addonName));
  assert.ok(moved.length > 0);
  confirmed(`The control plane and the node group are at 1.34, and ${moved.length} add-ons have followed.`);
}

async function destroy({ sandbox, plugins, project, running }: Demo): Promise<void> {
  heading(`4. EKS_CONVERGE_DRAIN=${NAME} pulumi destroy`);
  console.log("The cluster's controllers have made three load balancers and two nodes, and leaked an interface.\n");
  const { admin } = sandbox.kubernetes;
  const controllers = new Controllers(admin);
  controllers.serve(clusterOf(sandbox));
  await running.addObjects(controllers);
  plugins.before = (operation) => operation === "delete Cluster main" && running.destroy.cluster();
  await project.show("destroy", "--suppress-outputs", { EKS_CONVERGE_DRAIN: NAME });

  const { network } = sandbox.aws;
  assert.deepEqual(
    [...running.ofControllers, running.leaked].filter((each) => network.exists(each)),
    [],
  );
  confirmed("The three load balancers, the two nodes and the leaked interface are gone.");
  for (const part of ["group", "subnets", "vpc"] as const) running.destroy[part]();
  confirmed("The demo's own security group, subnets and VPC could then be deleted, each at the first try.");
}

async function setUp(sandbox: Sandbox): Promise<Demo> {
  const { aws, kubernetes } = sandbox;
  aws.eks.updates.take(300);
  Object.assign(aws.network, { lingerMs: 500, targetGroupInUseMs: 300, shutdownMs: 300 });
  await installControllerKinds(kubernetes.admin);
  // The AWS plugin deletes the cluster itself.
  const running = runningCluster(sandbox, { name: NAME, delete: async () => {} });
  const operator = await startLateOperator(kubernetes, { schedule: WEBHOOK });
  const roleArn = aws.iam.addRole("team").arn;
  const project = sandbox
    .project({ name: "demo" })
    .write(readFileSync(join(__dirname, "program.js"), "utf8"))
    .config({
      subnetIds: [...aws.network.subnets.keys()],
      version: "1.33",
      instanceType: "m7i.large",
      roleArn,
      operator: operator.manifests,
    });
  return { sandbox, plugins: await sandbox.startPlugins(), project, operator, running, roleArn };
}

async function main(): Promise<void> {
  heading("Starting etcd, kube-apiserver and the AWS stand-ins, all on loopback");
  const sandbox = await startSandbox({ controllers: true });
  try {
    const demo = await setUp(sandbox);
    for (const step of [create, replaceNodes, upgrade, destroy]) await step(demo);
    await demo.operator.stop();
  } finally {
    await sandbox.stop();
  }
  heading(`Done in ${Math.round(process.uptime())} s`);
  console.log(confirmations.join("\n"));
}

main().catch((error) => {
  console.error(error);
  // The operator may still be waiting for a program that never started.
  process.exit(1);
});
