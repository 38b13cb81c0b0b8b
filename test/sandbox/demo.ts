// One `pulumi up` on the root project, against a cluster that comes up as awkwardly as a real one.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { styleText } from "node:util";
import { type Cluster, REPOSITORY, type Sandbox, startSandbox, startupSchedule } from ".";

const CREATING_MS = 6000;
const ENDPOINT = { darkMs: 6000, flappingMs: 10_000, dropRate: 0.5 };

const heading = (text: string) => console.log(`\n${styleText("bold", text)}`);
const confirmed = (text: string) => console.log(`${styleText("green", "✓")} ${text}`);

/** Plays EKS. The story starts when the program first asks, so a slow machine misses none of it. */
async function bringUp(sandbox: Sandbox, cluster: Cluster, nodeRoleArn: string) {
  while (!sandbox.aws.calls.some(({ action }) => action === "eks:DescribeCluster")) await sleep(50);
  await sleep(CREATING_MS);
  const { policy, healthyAt } = startupSchedule(1, ENDPOINT);
  cluster.balancer.policy = policy;
  cluster.status = "ACTIVE";
  await sleep(ENDPOINT.darkMs + ENDPOINT.flappingMs / 2);
  await sandbox.kubernetes.admin.addNodeRole(nodeRoleArn);
  return { healthyAt, writtenByEks: await sandbox.kubernetes.admin.getAwsAuth() };
}

/** The messages that the engine showed on the rows of resources of one type. */
function rowMessages(eventLog: string, type: string): Set<string> {
  const lines = readFileSync(eventLog, "utf8").trim().split("\n");
  const messages = lines.map((line) => JSON.parse(line).diagnosticEvent);
  return new Set(messages.filter((each) => each?.ephemeral && each.urn?.includes(type)).map((each) => each.message));
}

async function demonstrate(sandbox: Sandbox): Promise<void> {
  const { aws, kubernetes } = sandbox;
  const team = aws.iam.addRole("team");
  const nodes = aws.iam.addRole("nodes");
  const cluster = await sandbox.addCluster("demo", { status: "CREATING" });
  const project = sandbox.project({ directory: REPOSITORY }).config({ clusterName: "demo", roleArn: team.arn });
  assert.equal(await cluster.whoAmI(team.arn), undefined);

  heading("pulumi up");
  console.log(
    `The cluster is CREATING for ${CREATING_MS / 1000} s, then ACTIVE but dark for ${ENDPOINT.darkMs / 1000} s, then`,
    `drops half its connections for ${ENDPOINT.flappingMs / 1000} s.\nMeanwhile EKS writes a node role into aws-auth.\n`,
  );
  const eventLog = join(sandbox.directory, "events.json");
  const [{ healthyAt, writtenByEks }] = await Promise.all([
    bringUp(sandbox, cluster, nodes.arn),
    project.show("up", "--suppress-outputs", "--event-log", eventLog, { PULUMI_DEBUG_COMMANDS: "true" }),
  ]);
  const gate = project.resources().find(({ type }) => type.endsWith(":EksClusterReady"));
  const lateMs = Date.parse(gate.created) - healthyAt;
  assert.ok(lateMs > 0, "the gate opened while the endpoint was still flapping");
  const dropped = cluster.balancer.connections.filter(({ verdict }) => verdict !== "pass").length;
  confirmed(`It succeeded first time, through ${dropped} dropped connections.`);
  confirmed(`The gate opened ${(lateMs / 1000).toFixed(1)} s after the endpoint became healthy.`);
  const progress = rowMessages(eventLog, "EksClusterReady");
  assert.ok(progress.size > 1, "the gate showed no progress on its row");
  confirmed(`Its row showed ${progress.size} progress messages.`);

  heading("kubectl auth whoami, with the exported kubeconfig and the team role's credentials");
  const { kubeconfig } = await project.outputs();
  const login = await sandbox.kubectl(["auth", "whoami"], { as: kubeconfig, env: sandbox.envFor(team.arn) });
  console.log(login.output);
  assert.match(login.stdout, /Username\s+team:sandbox\nGroups\s+\[team /);
  confirmed("The mapped role logs in.");

  heading("pulumi up, again");
  const writes = await kubernetes.writes();
  await project.show("up", "--suppress-outputs", "--expect-no-changes");
  assert.deepEqual(await kubernetes.writes(), writes);
  confirmed("Nothing changed, and the API server's audit log shows no write.");

  heading("pulumi destroy");
  await project.show("destroy", "--suppress-outputs");
  assert.equal(await cluster.whoAmI(team.arn), undefined);
  assert.deepEqual(await kubernetes.admin.getAwsAuth(), writtenByEks);
  assert.ok((await cluster.whoAmI(nodes.arn))?.groups.includes("system:nodes"));
  confirmed(
    "The team role is locked out. The node role still logs in, and aws-auth is as EKS wrote it, byte for byte.",
  );
}

async function main(): Promise<void> {
  heading("Starting etcd, kube-apiserver, kube-controller-manager and the EKS and STS stand-ins, all on loopback");
  const sandbox = await startSandbox({ controllers: true });
  try {
    await demonstrate(sandbox);
  } finally {
    await sandbox.stop();
  }
  heading(`Done in ${Math.round(process.uptime())} s`);
}

main().catch((error) => {
  console.error(error);
  // The story may still be waiting for a program that never started.
  process.exit(1);
});
