import assert from "node:assert/strict";
import { SECOND } from "../../../provider/core/duration";
import { ACCOUNT, ClusterNetwork, type Policy, type Sandbox, startupSchedule } from "../../sandbox";
import * as k from "../../sandbox/kubernetes/controller-objects";
import { Controllers } from "../../sandbox/kubernetes/controllers";
import { GITOPS_KINDS, GitOps } from "../../sandbox/kubernetes/gitops";
import { seededRandom } from "../../sandbox/random";
import { deployment } from "../../support/workloads";
import { deployWithGitOps, UNTOUCHED } from "../../teardown/support/gitops-cluster";
import { runningCluster } from "../../teardown/support/running-cluster";
import { drawConditions } from "./conditions";
import { setUpHandover } from "./handover";

export interface Step {
  name: string;
  kind: string;
  inputs: Record<string, unknown>;
}

/** Those that the scenario needs beside the controllers' own. */
export const SCENARIO_KINDS = [...GITOPS_KINDS, k.DATABASE_KIND];

const role = (name: string) => `arn:aws:iam::${ACCOUNT}:role/${name}`;
const DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments";
const PEOPLE = `# Added by hand.\n- rolearn: ${role("on-call")}\n  username: on-call\n  groups: [ops] # keep\n`;

/** What Auto Mode and Cilium leave, and a network balancer whose target is an application balancer. */
function lessCommonLeftovers(made: ClusterNetwork): { id: string }[] {
  const ofAutoMode = made.controllerBalancer({ service: "default/auto", prefix: "ingress.eks.amazonaws.com" });
  const front = made.frontBalancer(ofAutoMode.balancer);
  return [...Object.values(ofAutoMode), ...Object.values(front), made.ciliumInterface(), made.autoModeInterface()];
}

/**
 * One cluster's whole story: a stack makes it, its endpoint flaps, and it gets access, a patch, an upgrade, a sweep
 * of its disks and a handover. Then it is drained and deleted, and its VPC is swept.
 */
export async function setUpScenario(sandbox: Sandbox, seed: number, simulated: boolean) {
  const slowestMs = (simulated ? 6 : 1) * SECOND;
  const { aws, kubernetes } = sandbox;
  const conditions = drawConditions(seed, simulated ? 2 * SECOND : 200);
  sandbox.skew(conditions.skewMs);
  const random = seededRandom(seed);
  const some = () => random() * slowestMs;
  const name = `seed-${seed}`;
  const deployer = aws.iam.addRole(`deployer-${seed}`, { sessionSeconds: 900 });
  const cluster = await sandbox.addCluster(name, {
    ...aws.eks.at("1.33", ["web"], ["kube-proxy"]),
    status: "CREATING",
    authenticationMode: "API_AND_CONFIG_MAP",
    creator: deployer.arn,
    rewriteVersion: true,
  });

  let healthyAt = Infinity;
  let schedule: Policy | undefined;
  /** The endpoint starts to come up at its first connection. */
  const endpoint: Policy = (address) => {
    const brief = { darkMs: SECOND, flappingMs: 3 * SECOND };
    if (!schedule) ({ policy: schedule, healthyAt } = startupSchedule(seed, simulated ? {} : brief, aws.now));
    return schedule(address);
  };
  if (!simulated) cluster.balancer.policy = endpoint;
  aws.cloudFormation.add(name).after(some(), (stack) => {
    stack.enter("CREATE_COMPLETE");
    cluster.status = "ACTIVE";
  });
  aws.eks.updates.onStart = (started) => Object.assign(started, { endsAt: aws.now() + some() });

  await kubernetes.admin.setAwsAuth(random() < 0.7 ? { mapRoles: PEOPLE } : undefined);
  const foreign = (await kubernetes.admin.getAwsAuth()) ? [PEOPLE] : [];
  assert.equal((await kubernetes.admin.request("POST", DEPLOYMENTS, deployment(name))).status, 201);

  Object.assign(aws.ec2, { snapshotMs: some(), deleteMs: some() / 4 });
  const disk = (suffix: string, options = {}) => aws.ec2.add({ name: `${name}-disk-${suffix}`, ...options });
  const orphans = [disk("a"), disk("b")];
  const wanted = [
    disk("attached", { attachedTo: "i-0123456789abcdef0" }),
    disk("kept", { tags: { "eks-converge-keep": "yes" } }),
    disk("claimed", { tags: { CSIVolumeName: "pvc-1" } }),
    aws.ec2.add({ name: `${name}0-disk-a` }),
  ];

  Object.assign(aws.network, { lingerMs: some(), targetGroupInUseMs: some() / 2, shutdownMs: some() });
  const running = runningCluster(sandbox, cluster);
  const neighbour = new ClusterNetwork(aws.network, `${name}0`, running.vpc, [aws.network.addSubnet(running.vpc)]);
  const neighbours = [neighbour.karpenterNode(), neighbour.controllerBalancer().balancer, neighbour.cniInterface()];
  const controllers = new Controllers(kubernetes.admin);
  // In the other seeds the drain finds nothing, as if the controllers had been removed first, so the guard does it all.
  const drains = seed % 2 === 0;
  const gitOps = new GitOps(kubernetes.admin, controllers);
  // A quarter of the drained clusters are deployed by Argo CD and Flux, and have an operator's namespace to delete.
  const hasGitOps = seed % 8 === 0;
  const roots = hasGitOps ? await deployWithGitOps(gitOps, controllers, running) : [];
  const declared = await gitOps.declared();
  const named = { objects: [{ apiVersion: k.DATABASE_KIND[0], kind: "Database" }], namespaces: [name] };
  if (hasGitOps) {
    const operator = k.operator(name, "operator");
    controllers.operators.set(k.DATABASE_FINALIZER, operator);
    for (const object of [k.namespace(name), operator, k.database(name, "orders")]) await controllers.add(object);
  } else if (drains) await running.addObjects(controllers);
  const alsoSwept = drains ? [] : lessCommonLeftovers(running.made);

  // Each seed is cheaper for having only one of GitOps and a handover. Under the engine other costs outweigh that.
  const handover = !simulated || seed % 4 === 1 ? await setUpHandover(kubernetes) : undefined;

  const common = { assumeRoles: [{ roleArn: deployer.arn }] };
  const inCluster = { ...common, clusterName: name };
  const team = { roleArn: role("team"), username: "team", groups: ["developers"] };
  const container = { name: "main", env: [{ name: "SEED", value: `${seed}` }] };
  const patch = { spec: { template: { spec: { containers: [container] } } } };
  const target = { apiVersion: "apps/v1", kind: "Deployment", name };
  const steps: Step[] = [
    { name: "network", kind: "OrphanNetworkGuard", inputs: { ...inCluster, vpcId: running.vpc.id, action: "delete" } },
    { name: "stack", kind: "CloudFormationStackReady", inputs: { ...common, stackName: name } },
    { name: "gate", kind: "EksClusterReady", inputs: { ...inCluster, stableFor: "0s" } },
    { name: "mapping", kind: "AwsAuthMapping", inputs: { ...inCluster, backend: "configMap", roleMappings: [team] } },
    { name: "patch", kind: "KubernetesPatch", inputs: { ...inCluster, target, patch, waitForRollout: false } },
    { name: "upgrade", kind: "EksClusterUpgrade", inputs: { ...inCluster, version: "1.34", stableFor: "0s" } },
    {
      name: "guard",
      kind: "OrphanDiskGuard",
      inputs: { ...common, cloud: "aws", names: [`${name}-disk-*`], action: "delete", minAge: "1s" },
    },
    ...(handover
      ? [{ name: "handover", kind: "NodeGroupHandover", inputs: { ...inCluster, ...handover.inputs } }]
      : []),
    { name: "drain", kind: "ClusterDrain", inputs: { ...inCluster, ...(hasGitOps && named) } },
  ];

  /** By step: its work was done, once, and nothing of anyone else's was lost. */
  const checks: Record<string, (kills: number) => unknown> = {
    async mapping() {
      const { mapRoles = "" } = (await kubernetes.admin.getAwsAuth()) ?? {};
      for (const text of foreign) assert.ok(mapRoles.includes(text), `a foreign entry was lost: ${text}`);
      assert.equal(mapRoles.split(team.roleArn).length, 2, "the mapping is not there exactly once");
      assert.deepEqual(await cluster.whoAmI(team.roleArn), { username: team.username, groups: team.groups });
    },
    async patch(kills) {
      const { body } = await kubernetes.admin.request("GET", `${DEPLOYMENTS}/${name}`);
      assert.deepEqual(body.spec.template.spec.containers[0].env, container.env);
      // A create that follows a kill records its new instance on the object, which also counts as a generation.
      assert.ok(body.metadata.generation <= 2 + kills, "the Deployment was patched more than once");
    },
    upgrade() {
      const updates = [
        "control plane 1.34",
        "node group web 1.34",
        `add-on kube-proxy ${aws.eks.catalogue.defaultOf("kube-proxy", "1.34")}`,
      ];
      assert.deepEqual(aws.eks.updates.inWords(cluster), updates, "the updates were not each started once");
    },
    handover: () => handover?.verify(),
    guard() {
      aws.ec2.settle();
      for (const { id, tags } of wanted)
        assert.ok(aws.ec2.volumes.has(id), `a protected disk was deleted: ${tags.Name}`);
      for (const { id } of orphans) {
        assert.ok(!aws.ec2.volumes.has(id), "an orphan is still there");
        const states = aws.ec2.deletions
          .filter(({ volume }) => volume.id === id)
          .map(({ snapshots }) => snapshots.map(({ state }) => state));
        assert.deepEqual(states, [["completed"]], "an orphan was not deleted once, after one complete snapshot");
      }
    },
  };

  return {
    cluster,
    conditions,
    steps,
    endpoint,
    /** Has the controllers act on the cluster's requests. Its own `fault` must be set first. */
    serve() {
      controllers.serve(cluster);
      if (hasGitOps) gitOps.serve(cluster);
    },
    /** Comes between the destroy of the first step and that of the others. */
    deleteCluster: running.destroy.cluster,

    /** Another writer, such as EKS adding a node role. */
    async rivalWrite() {
      const arn = role(`nodes-${foreign.length}`);
      foreign.push(`  rolearn: ${arn}\n`);
      await kubernetes.admin.addNodeRole(arn);
    },

    assertHealthy: () => assert.ok(aws.now() >= healthyAt, "the gate opened while the endpoint was still flapping"),

    /** Checks the work of every step, or of those named. */
    async verify(kills = 0, names = Object.keys(checks)) {
      for (const name of names) await checks[name]?.(kills);
    },

    /** The stack's own network can go, and a cluster with a look-alike name has lost nothing. */
    async verifyDestroyed() {
      for (const item of neighbours) assert.ok(aws.network.exists(item), `another cluster's ${item.id} was deleted`);
      await gitOps.settle();
      assert.deepEqual(gitOps.healed, [], "Argo CD or Flux put something back");
      const now = await gitOps.declared();
      for (const each of UNTOUCHED) assert.deepEqual(now[each], declared[each], `${each} was changed`);
      await gitOps.uninstall(roots);
      await controllers.reconcile();
      assert.deepEqual(await controllers.remaining(), [], "the drain left something");
      const swept = aws.network.deletions;
      if (drains) assert.deepEqual(swept, [running.leaked.id], "the guard had more to do than the leak");
      else
        for (const { id } of [...running.ofControllers, ...alsoSwept])
          assert.ok(swept.includes(id), `${id} was not swept`);
      running.destroy.group();
      running.destroy.subnets();
    },

    async tearDown() {
      if (aws.eks.all.includes(cluster)) await cluster.delete();
      await gitOps.reset();
      await controllers.reset();
      await handover?.tearDown();
      aws.network.reset();
      await kubernetes.admin.request("DELETE", `${DEPLOYMENTS}/${name}`);
      aws.ec2.volumes.clear();
      aws.ec2.snapshots.clear();
      // The stand-ins search these, so each seed would be slower than the last.
      aws.iam.deleteRole(deployer.arn);
      const logs = [aws.calls, aws.ec2.deletions, aws.eks.updates.started, aws.cloudFormation.all];
      for (const log of [...logs, kubernetes.authenticator.logins]) log.length = 0;
    },
  };
}

export type Scenario = Awaited<ReturnType<typeof setUpScenario>>;
