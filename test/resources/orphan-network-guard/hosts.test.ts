import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { orphanNetworkGuard } from "../../../provider/resources/orphan-network-guard";
import { commandLine, MAIN } from "../../cli/support/command-line";
import { type Sandbox, startSandbox } from "../../sandbox";
import { Workspace } from "../../sandbox/terraform";
import { Driver } from "../../support/driver";
import { clusterIn, idsOf, populate, sweeping } from "./support/setup";

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox({ kubernetes: false });
});
after(() => sandbox.stop());

test("sweep shows each leftover and each other holder of the VPC, and deletes only when told to", async () => {
  const { network } = sandbox.aws;
  const cluster = clusterIn(network, "stuck");
  const { leftovers, nodeGroup } = populate(cluster);
  const subnet = cluster.subnets[0]!;
  const guarded = Object.assign(cluster.networkBalancer({}, nodeGroup).balancer, { protected: true });
  const bastion = network.addInstance(subnet, { tags: { Name: "bastion", "aws:autoscaling:groupName": "bastions" } });
  const nat = network.addInterface(subnet, { description: "Interface for NAT Gateway nat-0123", requester: "nat" });
  const guardDuty = network.addGroup(cluster.vpc, { name: `GuardDutyManagedSecurityGroup-${cluster.vpc.id}` });
  cluster.deleteControlPlane();
  const { exits, json } = commandLine(sandbox);
  const sweep = `sweep stuck --vpc-id ${cluster.vpc.id}`;

  const [report, failed, dryRun, misused] = await Promise.all([
    exits(0, sweep),
    exits(3, `${sweep} --action fail`),
    json(0, `${sweep} --action delete --dry-run`),
    exits(2, "sweep stuck --vpc-id vpc-*"),
  ]);
  const [first, second, third] = report.stdout.split("\n\n") as [string, string, string];
  assert.match(first, /^Leftovers, which --action delete removes:/);
  for (const { id } of leftovers) assert.ok(first.includes(id.replace(/.*:\w+\//, "")), id);
  assert.match(second, new RegExp(`^Kept.*\n  load balancer net/${guarded.name}/\\w+: it has deletion protection`));
  assert.match(third, new RegExp(`instance ${bastion.id} \\(bastion\\): delete Auto Scaling group bastions`));
  assert.match(third, new RegExp(`${nat.id} \\(Interface for NAT Gateway nat-0123\\): delete the NAT gateway`));
  assert.match(third, new RegExp(`${guardDuty.id} .*: GuardDuty made it`));
  assert.match(failed.output, /bastion.*there are leftovers/s);
  assert.equal(dryRun.changes.filter((line: string) => line.startsWith("delete ")).length, leftovers.length);
  assert.match(misused.output, /--vpc-id must be the id of a VPC/);
  assert.deepEqual(network.deletions, []);

  const { deleted, others } = await json(0, `${sweep} --action delete`);
  assert.deepEqual(idsOf(deleted), idsOf(leftovers));
  assert.deepEqual(idsOf(others), idsOf([bastion, nat, guardDuty, nodeGroup]));
});

test("the command that a failed destroy prints runs as printed, in the guard's region and as its identity", async () => {
  const { network, iam, calls } = sandbox.aws;
  const cluster = clusterIn(network, "far", network.addVpc({ region: "eu-west-1" }));
  cluster.deleteControlPlane();
  const [leaked, wanted] = [1, 2].map(() => cluster.cniInterface({ groups: [] }));
  wanted!.tags.Name = "it's $HOME, too";
  const role = iam.addRole("sweeper", { externalId: "not-to-be-shown" });
  const inputs = {
    ...sweeping(cluster, { sweepOn: ["destroy"], action: "fail", region: "eu-west-1", exclude: [wanted!.tags.Name] }),
    assumeRoles: [{ roleArn: role.arn, externalId: "not-to-be-shown" }],
  };
  sandbox.applyEnv();
  const guard = new Driver(orphanNetworkGuard);
  await guard.up(inputs);
  const { message } = await guard.destroy().then(assert.fail, (error) => error);
  assert.doesNotMatch(message, /not-to-be-shown/);

  calls.length = 0;
  const command = /running: eks-converge (.*)/.exec(message)![1];
  const script = `EXTERNAL_ID=not-to-be-shown; "$0" "$1" ${command}`;
  const { code, output } = await sandbox.run("sh", ["-c", script, process.execPath, MAIN]);
  assert.equal(code, 0, output);
  assert.deepEqual([network.exists(leaked!), network.exists(wanted!)], [false, true]);
  assert.match(calls.find(({ action }) => action === "ec2:DeleteNetworkInterface")!.principal!, /sweeper/);
  await guard.destroy();
});

test("sweep --action fail does not pass while the cluster exists", async () => {
  const { vpc } = clusterIn(sandbox.aws.network, "alive");
  sandbox.aws.eks.add("alive");
  const { output } = await commandLine(sandbox).exits(3, `sweep alive --vpc-id ${vpc.id} --action fail`);
  assert.match(output, /cluster alive is ACTIVE, so what it will leave cannot be told yet/);
});

test("OpenTofu's destroy plan names what goes once the cluster is gone, and its destroy deletes that", async () => {
  const { network, eks } = sandbox.aws;
  const cluster = clusterIn(network, "tofu");
  const { balancer, group } = cluster.classicBalancer();
  const live = eks.add("tofu");
  const workspace = new Workspace(sandbox, "tofu").configure(`
    resource "eksconverge_orphan_network_guard" "main" {
      cluster_name = "tofu"
      vpc_id       = "${cluster.vpc.id}"
      action       = "delete"
    }`);
  await workspace.run("init");
  await workspace.run("apply");
  const plan = (await workspace.run("plan", "-destroy", "-out=destroy.plan")).replace(/\s+/g, " ");
  assert.match(plan, new RegExp(`delete load balancer ${balancer.id}, only if cluster tofu is gone by then`));
  eks.delete(live);
  cluster.deleteControlPlane();
  workspace.env.TF_LOG_PROVIDER = "INFO";
  const log = await workspace.run("apply", "destroy.plan");
  assert.doesNotMatch(log, /Warning: (?!Destroying)/);
  assert.match(log, /\[INFO\].* Deleted load balancer .*\[INFO\].* Deleted security group /s);
  assert.deepEqual(
    [balancer, group, cluster.clusterGroup].filter((each) => network.exists(each)),
    [],
  );
});
