import assert from "node:assert/strict";
import { test } from "node:test";
import { EC2 } from "@aws-sdk/client-ec2";
import { TrippedError } from "../../../provider/core/errors";
import { AwsError, failNext, OTHER_ACCOUNT } from "../../sandbox";
import { writes } from "../orphan-disk-guard/support/ebs";
import { clusterIn, healthy, idsOf, plannedIds, populate, simulatedNetwork, sweeping } from "./support/setup";

const world = simulatedNetwork();
const { abandoned } = world;

test("a guard that only sweeps on destroy only looks for its VPC and cluster at create, and no apply loads the ELB SDK beside a live cluster", async () => {
  const { aws } = world.sandbox;
  const cluster = clusterIn(aws.network);
  const guard = world.guard();
  aws.eks.add("main");
  const outputs = await guard.up({ clusterName: "main", vpcId: cluster.vpc.id, action: "delete" });
  assert.deepEqual(outputs, { orphans: [], deleted: [], kept: [], others: [] });
  assert.deepEqual(
    aws.calls.map(({ action }) => action),
    ["sts:GetCallerIdentity", "ec2:DescribeVpcs", "eks:DescribeCluster"],
  );
  await guard.up(sweeping(cluster));
  assert.deepEqual(
    Object.keys(require.cache).filter((path) => path.includes("client-elastic-load-balancing")),
    [],
  );
});

test("the network cannot be deleted until the guard's destroy has removed the leftovers, wave by wave", async () => {
  const { aws, network, cluster, nodeGroup, waves, leftovers, nlb } = abandoned();
  const api = new EC2({});
  const teardown = [
    ...cluster.subnets.map(
      ({ id }) =>
        () =>
          api.deleteSubnet({ SubnetId: id }),
    ),
    () => api.deleteSecurityGroup({ GroupId: nodeGroup.id }),
    () => api.deleteVpc({ VpcId: cluster.vpc.id }),
  ];
  for (const step of teardown) await assert.rejects(step(), { name: "DependencyViolation" });

  const guard = world.guard();
  await guard.up(sweeping(cluster, { sweepOn: ["destroy"] }));
  const { details } = await guard.previewDestroy();
  assert.deepEqual(plannedIds(details), idsOf(leftovers));
  Object.assign(aws.ec2, { pageSize: 2, rateLimits: true });
  aws.calls.length = 0;
  await guard.destroy();

  const order = [...network.deletions];
  assert.deepEqual(
    waves.map(({ length }) => order.splice(0, length).sort()),
    waves.map(idsOf),
  );
  assert.deepEqual(order, []);
  assert.ok(network.exists(nlb.mtuRule));
  for (const { id } of leftovers) assert.ok(guard.notes.join().includes(id.replace(/.*:\w+\//, "")), id);
  assert.equal(guard.notes.filter((note) => note.startsWith("Deleted")).length, leftovers.length);
  const calls = aws.calls
    .filter(({ input }) => !input.DryRun)
    .map(({ action }) => action)
    .filter((action) => /^eks|:(Delete|Terminate|Revoke)/.test(action));
  for (const [at, action] of calls.entries()) {
    if (action !== calls[at - 1] && !action.startsWith("eks"))
      assert.equal(calls[at - 1], "eks:DescribeCluster", action);
  }
  assert.deepEqual([...network.interfaces.keys()], []);
  for (const step of teardown) await step();
});

for (const status of ["CREATING", "ACTIVE", "FAILED", "DELETING"] as const) {
  test(`beside a cluster that is ${status}, a destroy deletes only the detached interface of a node that is gone`, async () => {
    const { aws } = world.sandbox;
    const cluster = clusterIn(aws.network);
    const { leaked, node } = populate(cluster);
    cluster.cniInterface({ node }).attachedTo = undefined;
    cluster.podInterfaces(node).branch.attachedTo = undefined;
    aws.eks.add("main", { status });
    const guard = world.guard();
    await guard.up(sweeping(cluster, { sweepOn: ["destroy"] }));
    await guard.destroy();
    assert.deepEqual(aws.network.deletions, [leaked.id]);
    assert.match(guard.warnings.join(), new RegExp(`main is ${status}.*eks-converge sweep main --vpc-id vpc-`));
  });
}

test("a guard between a node security group and its nodes waits for them to shut down, and frees the group", async () => {
  const { network, eks } = world.sandbox.aws;
  const cluster = clusterIn(network);
  eks.add("main");
  const group = cluster.nodeGroupOfIac();
  const node = cluster.managedNode([group]);
  const eni = cluster.cniInterface({ node, groups: [group] });
  const guard = world.guard();
  await guard.up(sweeping(cluster));
  network.terminate(node);
  await guard.destroy();
  assert.deepEqual(network.deletions, [eni.id]);
  network.deleteGroup(group);
});

test("a destroy plan made while the cluster runs names all that goes once it is gone, and on what terms", async () => {
  const { aws } = world.sandbox;
  const cluster = clusterIn(aws.network);
  const { leftovers, leaked, classic } = populate(cluster);
  const managed = cluster.managedNode();
  classic.balancer.targets.push(...healthy(managed.id));
  const ownBalancer = aws.network.addBalancer(cluster.subnets, {
    kind: "application",
    groupIds: [cluster.clusterGroup.id],
  });
  const live = aws.eks.add("main");
  const guard = world.guard();
  await guard.up(sweeping(cluster, { sweepOn: ["destroy"] }));
  const { details } = await guard.previewDestroy();
  const certain = details.filter(({ reason }) => !reason?.startsWith("only if cluster main is gone by then"));
  assert.deepEqual(plannedIds(certain), [leaked.id]);
  assert.deepEqual([writes(aws), guard.warnings], [[], []]);

  aws.network.terminate(managed);
  aws.network.deleteBalancer(ownBalancer);
  aws.eks.delete(live);
  cluster.deleteControlPlane();
  await guard.destroy();
  assert.deepEqual(plannedIds(details), idsOf(leftovers));
  assert.deepEqual(aws.network.deletions.toSorted(), idsOf(leftovers));
});

test("a running node of the cluster's name means that some such cluster lives, and nothing is deleted", async () => {
  const { aws, cluster, leftovers, trunk } = abandoned();
  const node = aws.network.addInstance(cluster.subnets[0]!, { tags: { ...cluster.owned } });
  const guard = world.guard();
  await assert.rejects(guard.up(sweeping(cluster)), new RegExp(`instance ${node.id} is running with its tag`));
  const { kept, others } = await guard.up(sweeping(cluster, { action: "report" }));
  assert.deepEqual(writes(aws), []);
  assert.deepEqual(idsOf(kept), idsOf([trunk, ...leftovers.filter(({ id }) => !id.startsWith("sgr-"))]));
  assert.match(guard.warnings.join(), new RegExp(`instance ${node.id} is running with its tag`));
  assert.ok(idsOf(others).includes(node.id));
});

test("the nodes of an Auto Mode cluster, which EC2 hides by default, keep what they use", async () => {
  const { network, cluster, classic, alb } = abandoned();
  const groupIds = [classic.group.id];
  const node = network.addInstance(cluster.subnets[0]!, { managedBy: "eks.amazonaws.com", groupIds });
  classic.balancer.targets.push(...healthy(node.id));
  alb.targetGroup.targets.push(...healthy(network.interfacesOf(node)[0]!.address));
  await world.guard().up(sweeping(cluster));
  for (const each of [classic.balancer, classic.group, classic.rule, alb.balancer]) assert.ok(network.exists(each));
});

test("a first sweep beside a live cluster says why it finds so little, and later ones do not", async () => {
  const { aws, cluster } = abandoned();
  aws.eks.add("main");
  const guard = world.guard();
  await guard.up(sweeping(cluster));
  assert.match(guard.warnings.splice(0).join(), /Cluster main is ACTIVE, so only detached interfaces/);
  await guard.up(sweeping(cluster, { triggers: 1 }));
  assert.deepEqual(guard.warnings, []);
});

test("over maxDeletes it deletes none", async () => {
  const { aws, cluster, leftovers } = abandoned();
  const most = leftovers.length;
  await assert.rejects(
    world.guard().up(sweeping(cluster, { maxDeletes: most - 1 })),
    /18 leftovers are more than maxDeletes \(17\), so none/,
  );
  const guard = world.guard();
  await guard.up(sweeping(cluster, { maxDeletes: 1, sweepOn: ["destroy"], exclude: ["it's-*"] }));
  const command = `sweep main --vpc-id ${cluster.vpc.id} --region us-west-2 --exclude '["it'\\''s-*"]' --action delete --max-deletes 18`;
  await assert.rejects(guard.destroy(), ({ message }: Error) => message.includes(command));
  assert.deepEqual(writes(aws), []);
  const { orphans, deleted } = await world.guard().up(sweeping(cluster, { maxDeletes: most }));
  assert.deepEqual([idsOf(orphans), idsOf(deleted)], [idsOf(leftovers), idsOf(leftovers)]);
});

test("report and fail never write, and a report is a diff only when its list changes", async () => {
  const { aws, cluster, leftovers } = abandoned();
  const guard = world.guard();
  const inputs = sweeping(cluster, { action: "report" });
  assert.deepEqual(idsOf((await guard.up(inputs)).orphans), idsOf(leftovers));
  assert.equal((await guard.preview(inputs)).changed, false);
  const { id } = cluster.cniInterface();
  assert.match(
    (await guard.preview(inputs)).changes.join("\n"),
    new RegExp(`^report leftover network interface ${id} \\S+$`),
  );
  await guard.destroy();
  const failing = sweeping(cluster, { action: "fail" });
  assert.match((await guard.preview(failing)).refusals.join(), /^there are leftovers/);
  await assert.rejects(guard.preview({ ...failing, onRefusal: "fail" }), TrippedError);
  await assert.rejects(guard.up(failing), TrippedError);
  assert.deepEqual(writes(aws), []);
});

test("a cluster that is created during a long wave stops it", async () => {
  const { aws } = world.sandbox;
  const cluster = clusterIn(aws.network);
  for (let count = 0; count < 35; count++) cluster.networkBalancer();
  world.interfere(
    ({ action }) => action.endsWith("DeleteLoadBalancer"),
    () => aws.eks.add("main"),
  );
  const { deleted } = await world.guard().up(sweeping(cluster));
  assert.ok(deleted.length > 0 && deleted.length < 30, `${deleted.length} were deleted`);
  assert.deepEqual(idsOf(deleted), aws.network.deletions.toSorted());
  assert.equal(aws.network.targetGroups.size, 35);
});

test("what AWS refuses to delete keeps what it uses, hides nothing else, and fails the run", async () => {
  const { aws, network, cluster, classic, alb, template } = abandoned();
  aws.fault = ({ input, action }) =>
    action.endsWith("DeleteLoadBalancer") && input.LoadBalancerName
      ? new AwsError(403, "AccessDenied", "By policy")
      : undefined;
  const guard = world.guard();
  await assert.rejects(
    guard.up(sweeping(cluster)),
    new RegExp(`refused to delete these.\n  load balancer ${classic.balancer.id}: access denied`),
  );
  assert.deepEqual(
    [classic.group, classic.rule, alb.group, template].map((each) => network.exists(each)),
    [true, true, false, false],
  );
  aws.fault = undefined;
  await guard.destroy();
  assert.equal(network.exists(classic.group), false);
});

test("a delete whose reply is lost is counted, and not sent again", async () => {
  const { aws, cluster, leftovers } = abandoned();
  const lose = ["ec2:TerminateInstances", "elasticloadbalancing:DeleteLoadBalancer", "ec2:DeleteLaunchTemplate"];
  const hooks = lose.map((action) => failNext("lost-reply", 1, action));
  aws.fault = (call) => hooks.map((hook) => hook(call)).find(Boolean);
  assert.deepEqual(idsOf((await world.guard().up(sweeping(cluster))).deleted), idsOf(leftovers));
  assert.deepEqual(aws.network.deletions.toSorted(), idsOf(leftovers));
});

test("a keep tag that is added while a group is busy saves it", async () => {
  const { aws, cluster, alb } = abandoned();
  aws.fault = ({ action, input }) => {
    if (action !== "ec2:DeleteSecurityGroup" || input.GroupId !== alb.group.id || alb.group.tags["eks-converge-keep"])
      return undefined;
    alb.group.tags["eks-converge-keep"] = "yes";
    return new AwsError(400, "DependencyViolation", "resource has a dependent object");
  };
  const { kept, deleted } = await world.guard().up(sweeping(cluster));
  assert.deepEqual(idsOf(kept), [alb.group.id]);
  assert.ok(aws.network.exists(alb.group) && !idsOf(deleted).includes(alb.group.id));
});

test("an interface that AWS never releases, or a target group that stays in use, stalls with its name", async () => {
  const { network } = world.sandbox.aws;
  const cluster = clusterIn(network);
  cluster.deleteControlPlane();
  Object.assign(network, { lingerMs: Infinity, targetGroupInUseMs: Infinity });
  const { targetGroup } = cluster.networkBalancer({}, cluster.nodeGroupOfIac());
  const sweep = (exclude: string[]) => world.guard().up(sweeping(cluster, { stallTimeout: "10s", exclude }));
  await assert.rejects(sweep([]), new RegExp(`no progress for 1\\ds.*${targetGroup.name}.*ResourceInUse`, "s"));
  await assert.rejects(
    sweep([targetGroup.id]),
    /no progress for 1\ds.*2 of 2 are left, such as network interface eni-.*AWS Support/s,
  );
  const { deleted } = await sweep([targetGroup.id, ...network.interfaces.keys()]);
  assert.equal(deleted.length, 2);
});

test("a listing that cannot be finished is an error, and one item that vanishes from it is not", async () => {
  const { aws, network, cluster, alb } = abandoned();
  aws.ec2.pageSize = 1;
  aws.fault = ({ action, input }) => (action.endsWith("DescribeTargetGroups") && input.Marker ? "5xx" : undefined);
  await assert.rejects(world.guard().up(sweeping(cluster, { stallTimeout: "5s" })), /DescribeTargetGroups/);
  assert.deepEqual(writes(aws), []);
  aws.ec2.pageSize = Infinity;
  world.interfere(
    ({ action }) => action.endsWith("DescribeTags"),
    () => network.deleteBalancer(alb.balancer),
  );
  await world.guard().up(sweeping(cluster));
  assert.deepEqual([network.balancers.size, network.targetGroups.size, network.interfaces.size], [0, 0, 0]);
});

test("a VPC that is not found fails an apply after a short wait, and lets a refresh and a destroy succeed", async () => {
  const { network } = world.sandbox.aws;
  const cluster = clusterIn(network);
  const guard = world.guard();
  await guard.up(sweeping(cluster, { action: "report" }));
  network.vpcs.clear();
  assert.match((await guard.preview(sweeping(cluster))).refusals.join(), /VPC was not found in us-west-2/);
  await assert.rejects(guard.up(sweeping(cluster)), /no progress for 3\ds.*VPC was not found in us-west-2/s);
  assert.equal((await guard.refresh()).gone, true);
  await guard.destroy();
});

test("a healthy address counts as removed only where the guard can see that nothing has it", async () => {
  const { network } = world.sandbox.aws;
  Object.assign(network, { lingerMs: 0, shutdownMs: 0, targetGroupInUseMs: 0 });
  const cluster = clusterIn(network, "main", network.addVpc({ ownerId: OTHER_ACCOUNT }));
  cluster.cniInterface({ node: cluster.karpenterNode() }).prefixes = ["10.200.0.0/28"];
  network.addInterface(cluster.subnets[0]!, { prefixes: ["10.201.0.0/28"] });
  const [ofRemovedNode, ofOwnInterface, unseen] = ["10.200.0.5", "10.201.0.5", "10.202.0.5"].map(
    (address) => cluster.networkBalancer({ targets: healthy(address) }).balancer,
  );
  cluster.deleteControlPlane();
  const { kept } = await world.guard().up(sweeping(cluster));
  assert.deepEqual(
    [ofRemovedNode, ofOwnInterface, unseen].map((each) => network.exists(each!)),
    [false, true, true],
  );
  assert.match(kept.find(({ id }: { id: string }) => id === unseen!.id).reason, /target 10.202.0.5 is healthy/);
});
