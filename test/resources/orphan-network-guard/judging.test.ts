import assert from "node:assert/strict";
import { test } from "node:test";
import { SECOND } from "../../../provider/core/duration";
import { TrippedError } from "../../../provider/core/errors";
import { AwsError } from "../../sandbox";
import { writes } from "../orphan-disk-guard/support/ebs";
import { emptiedVpc, idsOf, keep, plannedIds, simulatedNetwork, sweeping } from "./support/setup";

const world = simulatedNetwork();
const emptied = () => emptiedVpc(world.sandbox.aws);
const tripped = (pattern: RegExp) => (error: Error) => {
  assert.ok(error instanceof TrippedError, error);
  assert.match(error.message, pattern);
  return true;
};

test("a network balancer goes before the application balancer that is its target, and the groups of both after them", async () => {
  const { network, cluster, nodeGroup } = emptied();
  const back = cluster.controllerBalancer({}, nodeGroup);
  const front = cluster.frontBalancer(back.balancer);
  const { kept } = await world.guard().up(sweeping(cluster));
  const inOrder = [front.balancer, front.targetGroup, back.balancer, back.targetGroup, back.rule].map(({ id }) => id);
  assert.deepEqual(network.deletions.slice(0, 5), inOrder);
  assert.deepEqual(network.deletions.slice(5).sort(), idsOf([back.group, back.backendGroup]));
  assert.deepEqual(kept, []);
});

test("either balancer of such a pair keeps the other, when it is kept and when AWS refuses to delete it", async () => {
  const { aws, network, cluster, nodeGroup } = emptied();
  const back = cluster.controllerBalancer({}, nodeGroup).balancer;
  const front = cluster.frontBalancer(back).balancer;
  for (const { id } of [front, back]) {
    assert.deepEqual(plannedIds((await world.guard().preview(sweeping(cluster, { exclude: [id] }))).details), []);
  }
  aws.fault = ({ action, input }) =>
    action.endsWith("DeleteLoadBalancer") && input.LoadBalancerArn === front.id
      ? new AwsError(403, "AccessDenied", "By policy")
      : undefined;
  const guard = world.guard();
  await assert.rejects(guard.up(sweeping(cluster)), /refused to delete these.\n {2}load balancer net\/[^\n]*\n\S/);
  assert.match(guard.notes.join(), /load balancer app\/\S+: it is a target of load balancer net\//);
  assert.doesNotMatch(guard.notes.join(), /By policy/);
  assert.deepEqual(network.deletions, []);
});

test("what Auto Mode and Cilium left fails a check, is swept, and then the check passes", async () => {
  const { network, cluster, nodeGroup } = emptied();
  const groups = [nodeGroup];
  const leftovers = [
    ...Object.values(cluster.controllerBalancer({ prefix: "service.eks.amazonaws.com" }, nodeGroup)),
    cluster.ciliumInterface({ groups }),
    cluster.autoModeInterface({ groups }),
  ];
  const check = () => world.guard().up(sweeping(cluster, { action: "fail" }));
  await assert.rejects(check(), tripped(/there are leftovers/));
  await world.guard().up(sweeping(cluster));
  assert.deepEqual(network.deletions.toSorted(), idsOf(leftovers));
  assert.deepEqual(idsOf((await check()).others), [nodeGroup.id]);
});

type Made = ReturnType<typeof emptied>;
const STUCK: Record<string, [arrange: (made: Made) => { id: string }, reason: RegExp]> = {
  "an interface of a Cilium that has another name for the cluster": [
    ({ cluster, nodeGroup }) => cluster.ciliumInterface({ groups: [nodeGroup], name: "default" }),
    /Cilium made it .* no tag of its own names the cluster/,
  ],
  "an interface with only one of Auto Mode's two tags": [
    ({ cluster, nodeGroup }) => {
      const eni = cluster.autoModeInterface({ groups: [nodeGroup] });
      delete eni.tags["eks:eks-cluster-name"];
      return eni;
    },
    /Auto Mode made it/,
  ],
  "a balancer of the controller's predecessor": [
    ({ network, cluster }) =>
      network.addBalancer(cluster.subnets, { kind: "application", tags: { "ingress.k8s.aws/cluster": "main" } }),
    /ALB Ingress Controller/,
  ],
  "a protected balancer": [
    ({ cluster, nodeGroup }) => Object.assign(cluster.networkBalancer({}, nodeGroup).balancer, { protected: true }),
    /deletion protection/,
  ],
  "a group that a database uses": [
    ({ network, cluster, nodeGroup }) => {
      const { balancer, group } = cluster.classicBalancer({}, nodeGroup);
      network.deleteBalancer(balancer);
      network.addInterface(cluster.subnets[0]!, { groupIds: [group.id], requester: "rds" });
      return group;
    },
    /uses it/,
  ],
};
for (const [title, [arrange, reason]] of Object.entries(STUCK)) {
  test(`${title} is never deleted, and fails a check until it is excluded`, async () => {
    const made = emptied();
    const { id } = arrange(made);
    await world.guard().up(sweeping(made.cluster));
    await assert.rejects(world.guard().up(sweeping(made.cluster, { action: "fail" })), tripped(reason));
    await world.guard().up(sweeping(made.cluster, { action: "fail", exclude: [id] }));
    assert.deepEqual(writes(made.aws), []);
  });
}

test("a bastion that is shared with the cluster is no sign of life", async () => {
  const { network, cluster, nodeGroup } = emptied();
  const bastion = network.addInstance(cluster.subnets[0]!, { tags: { "kubernetes.io/cluster/main": "shared" } });
  const leaked = cluster.cniInterface({ groups: [nodeGroup] });
  const guard = world.guard();
  const { others } = await guard.up(sweeping(cluster));
  assert.deepEqual([network.deletions, guard.warnings], [[leaked.id], []]);
  assert.deepEqual(idsOf(others), idsOf([bastion, nodeGroup]));
});

test("a node of Karpenter before v0.32 stops the sweep, which then never passes, in a plan or a run", async () => {
  const { aws, network, cluster, nodeGroup } = emptied();
  const tags = { ...cluster.owned, "karpenter.sh/provisioner-name": "default", "karpenter.sh/managed-by": "main" };
  const node = network.addInstance(cluster.subnets[0]!, { tags });
  const stopped = new RegExp(`instance ${node.id} is running with its tag.*Karpenter before v0.32`);
  const check = sweeping(cluster, { action: "fail", exclude: [node.id] });
  assert.equal((await world.guard().preview(check)).tripped, true);
  await assert.rejects(world.guard().up(check), tripped(stopped));

  cluster.cniInterface({ groups: [nodeGroup] });
  const guard = world.guard();
  await guard.up(sweeping(cluster, { sweepOn: ["destroy"] }));
  await assert.rejects(guard.destroy(), stopped);
  assert.deepEqual([writes(aws), guard.warnings], [[], []]);
});

test("a check waits for the cluster's node that is shutting down, and fails on the interface that it leaves", async () => {
  const { network, cluster, nodeGroup } = emptied();
  network.shutdownMs = 5 * SECOND;
  const check = () => world.guard().up(sweeping(cluster, { action: "fail" }));
  const node = cluster.managedNode([nodeGroup]);
  network.terminate(node);
  await check();
  assert.equal(network.exists(node), false);

  const second = cluster.managedNode([nodeGroup]);
  const eni = cluster.cniInterface({ node: second, groups: [nodeGroup] });
  network.terminate(second);
  await assert.rejects(check(), tripped(new RegExp(eni.id)));
});

test("a destroy waits for the nodes that EKS has yet to take from a deleted Auto Mode cluster, and sweeps after them", async () => {
  const { network, cluster, nodeGroup } = emptied();
  const guard = world.guard();
  for (const owned of [cluster.owned, {}]) {
    const { group } = cluster.classicBalancer({}, nodeGroup);
    const tags = { ...owned, "eks:eks-cluster-name": "main", "karpenter.sh/nodepool": "system" };
    const node = network.addInstance(cluster.subnets[0]!, {
      managedBy: "eks.amazonaws.com",
      tags,
      groupIds: [group.id],
    });
    const inputs = sweeping(cluster, { sweepOn: ["destroy"], stallTimeout: "20s" });
    await assert.rejects(world.guard().up(sweeping(cluster, { action: "fail" })), tripped(new RegExp(node.id)));
    await guard.up(inputs);
    await assert.rejects(
      guard.destroy(),
      new RegExp(`no progress for 20s.*yet to remove instance ${node.id}.*AWS Support`, "s"),
    );
    const eni = Object.assign(cluster.autoModeInterface({ node, groups: [group] }), { managedBy: node.managedBy });
    network.after(10 * SECOND, () => network.terminate(node));
    network.after(20 * SECOND, () => network.deleteInterface(eni));
    await guard.destroy();
    assert.deepEqual([network.exists(group), guard.warnings], [false, []]);
    assert.doesNotMatch(guard.notes.join(), /Deleted (instance|network interface)/);
  }
});

test("the wait for a balancer's interfaces ends once ELB lists the balancer, which was someone's new one", async () => {
  const { network, cluster } = emptied();
  const fresh = network.addBalancer(cluster.subnets, { kind: "application" });
  network.balancers.delete(fresh.id);
  network.after(5 * SECOND, () => network.balancers.set(fresh.id, fresh));
  const began = world.clock.now();
  const { others } = await world.guard().up(sweeping(cluster));
  assert.ok(world.clock.now() - began < 9 * SECOND);
  assert.ok(idsOf(others).includes(fresh.id));
});

test("a destroy accounts for each thing once, and each of its messages begins with a whole line", async () => {
  const { cluster, nodeGroup, network } = emptied();
  const [guard, inputs] = [world.guard(), sweeping(cluster, { sweepOn: ["destroy"] })];
  const destroy = async (more = {}) => {
    await guard.up({ ...inputs, ...more });
    await guard.destroy();
    assert.deepEqual(guard.warnings, []);
    for (const note of guard.notes) assert.doesNotMatch(note.split("\n")[0]!, /:$/);
  };
  const [leaked, wanted] = [1, 2].map(() => cluster.cniInterface({ groups: [] }));
  keep(wanted!);
  const mentions = (lines: string[]) =>
    [leaked!, wanted!, nodeGroup].map(({ id }) => lines.join("\n").split(id).length - 1);

  await destroy({ action: "report" });
  assert.deepEqual(mentions([...guard.announced, ...guard.notes]), [1, 1, 1]);
  await destroy();
  assert.deepEqual(mentions(guard.announced), [1, 0, 0]);
  assert.deepEqual(mentions(guard.notes), [1, 1, 1]);
  assert.match(guard.notes.at(-1)!, /^Swept vpc-\w+: 1 leftover of cluster main deleted, 1 kept\.$/);
  network.deleteInterface(wanted!);
  await destroy();
  assert.match(guard.notes.at(-1)!, /^Cluster main has left nothing in vpc-/);
});

test("a preview of 100 balancers is whole, although pacing its own requests takes longer than it waits for an answer", async () => {
  const { aws, cluster, nodeGroup } = emptied();
  const made = Array.from({ length: 100 }, () => Object.values(cluster.controllerBalancer({}, nodeGroup)));
  aws.ec2.rateLimits = true;
  const [guard, began] = [world.guard(), world.clock.now()];
  const { details } = await guard.preview(sweeping(cluster, { maxDeletes: 1000 }));
  assert.deepEqual(plannedIds(details), idsOf([...new Set(made.flat())]));
  assert.deepEqual(guard.warnings, []);
  assert.ok(world.clock.now() - began > 10 * SECOND);
});

test("deleting more balancers than ELB's bucket of writes holds is never throttled", async () => {
  const { aws, cluster, nodeGroup } = emptied();
  const made = Array.from({ length: 50 }, () => cluster.controllerBalancer({}, nodeGroup).balancer);
  aws.ec2.rateLimits = true;
  // The test before has emptied the buckets.
  world.clock.skip(60 * SECOND);
  const earlier = aws.calls.length;
  await world.guard().up(sweeping(cluster, { maxDeletes: 1000 }));
  const throttled = aws.calls.slice(earlier).filter(({ outcome = "" }) => /Throttling|LimitExceeded/.test(outcome));
  assert.deepEqual([throttled, made.filter((each) => aws.network.exists(each))], [[], []]);
});
