import assert from "node:assert/strict";
import { beforeEach, describe, test } from "node:test";
import { MINUTE, SECOND } from "../../../provider/core/duration";
import { type Aws, type Ec2, GCE_PROJECT } from "../../sandbox";
import { namesOf, OWNED, RECORD, reasonsOf, remaining, simulatedEbs, writes } from "./support/ebs";

const world = simulatedEbs();
const { clock, guard, interfere } = world;
const args = { cloud: "aws", names: ["data*"], action: "delete", minAge: "0s" };
let aws: Aws;
let ec2: Ec2;
beforeEach(() => {
  aws = world.sandbox.aws;
  ec2 = aws.ec2;
  world.sandbox.skew(0);
});

test("a destroy's plan names the disks that it deletes, and says so again before it writes", async () => {
  const sweeper = guard();
  await sweeper.up({ ...args, sweepOn: ["destroy"] });
  const { id } = ec2.add({ name: "data" });
  ec2.add({ name: "data-in-use", attachedTo: "i-1" });

  const { changes, details } = await sweeper.previewDestroy();
  assert.deepEqual(changes, [`delete disk data (${id}, us-west-2a, 10 GiB), with a snapshot first`]);
  assert.deepEqual(details[0]!.before, { id, name: "data", zone: "us-west-2a", sizeGb: 10 });
  assert.deepEqual(writes(aws), []);

  let announced: string[] | undefined;
  sweeper.onWrite = () => (announced ??= [...sweeper.announced]);
  await sweeper.destroy();
  assert.deepEqual(announced, changes);
  assert.deepEqual(remaining(ec2), ["data-in-use"]);
});

test("a guard does not look in the wrong region in silence", async (t) => {
  const onDestroy = { ...args, sweepOn: ["destroy"] };
  await assert.rejects(guard().up({ ...onDestroy, zones: ["us-east-1a"] }), /zones: .*us-west-2/);

  const sweeper = guard();
  await sweeper.up(args);
  ec2.add({ name: "data", region: "us-east-1" });
  t.after(world.sandbox.applyEnv({ AWS_REGION: "us-east-1" }));
  await assert.rejects(sweeper.up(args), /created in us-west-2, but the region is now us-east-1/);
  assert.deepEqual(writes(aws), []);
  assert.equal((await sweeper.up({ ...args, region: "us-east-1" })).deleted.length, 1);

  await sweeper.up({ cloud: "aws", clusterName: "main", action: "delete", sweepOn: ["destroy"] });
  await sweeper.destroy();
  assert.match(sweeper.notes.join(), /Neither cluster main nor a volume of it was found in us-east-1/);
});

test("volumes that a service has marked are kept, and those that only say how they were launched are not", async () => {
  const marks = [
    "aws:cloudformation:stack-id",
    "aws:elasticmapreduce:job-flow-id",
    "AWSElasticDisasterRecoveryManaged",
    "AWSApplicationMigrationServiceManaged",
    "AmazonECSManaged",
    "elasticbeanstalk:environment-id",
    "eks-converge/keep",
  ];
  for (const key of [...marks, "aws:ec2launchtemplate:id", "Managed"])
    ec2.add({ name: `data ${key}`, tags: { [key]: "x" } });
  const { deleted, kept } = await guard().up(args);
  assert.deepEqual(namesOf(deleted), ["data Managed", "data aws:ec2launchtemplate:id"]);
  assert.equal(kept.length, marks.length);
  assert.equal(reasonsOf(kept)[`data ${marks[0]}`], `it is managed by whatever tagged it ${marks[0]}`);
});

describe("a snapshot from before a volume was used again is not reused, even without state", () => {
  const snapshotsAtDelete = () => ec2.deletions.map(({ snapshots }) => snapshots.length);

  test("when it is attached during the snapshot", async () => {
    ec2.snapshotMs = MINUTE;
    const volume = ec2.add({ name: "data" });
    interfere(
      ({ action }) => action === "ec2:CreateSnapshot",
      () => clock.after(10 * SECOND, () => ec2.attach(volume, "i-1")),
    );
    assert.match((await guard().up(args)).kept[0].reason, /attached to i-1/);
    ec2.detach(volume);
    clock.skip(5 * MINUTE);
    const [deleted] = (await guard().up(args)).deleted;
    assert.deepEqual(snapshotsAtDelete(), [2]);
    assert.equal(deleted.snapshotId, ec2.snapshotsOf(volume)[1]!.id);
  });

  test("when the run that took it was killed, and a later run finds it attached", async () => {
    ec2.snapshotMs = MINUTE;
    const volume = ec2.add({ name: "data" });
    const killed = guard();
    clock.after(10 * SECOND, () => killed.kill());
    await assert.rejects(killed.up(args), /killed/);
    ec2.attach(volume, "i-1");
    assert.match((await guard().preview(args)).changes.join(), /^= record that snapshot snap-\w+ is outdated/);
    await guard().up(args);
    assert.deepEqual((await guard().preview(args)).changes, []);
    ec2.detach(volume);
    clock.skip(5 * MINUTE);
    await guard().up(args);
    assert.deepEqual(snapshotsAtDelete(), [2]);
  });
});

for (const sweepOn of [["up", "destroy"], ["destroy"]]) {
  test(`an up on a live cluster voids a stopped destroy's Delete, with sweepOn ${sweepOn}`, async () => {
    const inputs = { cloud: "aws", clusterName: "main", action: "delete", minAge: "0s", sweepOn };
    const cluster = aws.eks.add("main");
    const sweeper = guard();
    await sweeper.up(inputs);
    const { incarnation } = (sweeper.state!.memory as any).seen;
    const recorded = (policy: string) => ({
      ...OWNED,
      [RECORD]: `v1 ${policy} ${incarnation} ${new Date(clock.now()).toISOString()}`,
    });
    const volumes = ["Delete", "Retain"].map((policy) => ec2.add({ name: policy, tags: recorded(policy) }));

    assert.match(
      (await sweeper.preview(inputs)).changes.join(),
      /^= record reclaim policy Unknown on disk Delete [^=]*$/,
    );
    await sweeper.up(inputs);
    assert.deepEqual(
      volumes.map(({ tags }) => tags[RECORD]!.split(" ")[1]),
      ["Unknown", "Retain"],
    );
    assert.equal((await sweeper.preview(inputs)).changed, false);

    aws.eks.delete(cluster);
    await sweeper.destroy();
    assert.deepEqual(remaining(ec2), ["Delete", "Retain"]);
  });
}

for (const minutes of [20, -20]) {
  test(`ages go by the cloud's clock when this machine's is ${minutes} minutes off`, async () => {
    const { gce, skew } = world.sandbox;
    skew(minutes * MINUTE);
    gce.reset();
    for (const [name, ageMs] of [
      ["data-new", 5 * SECOND],
      ["data-old", 6 * MINUTE],
    ] as const) {
      ec2.add({ name, ageMs });
      gce.add(name, { ageMs });
    }
    for (const cloud of [{ cloud: "aws" }, { cloud: "gcp", project: GCE_PROJECT }]) {
      const { deleted, kept } = await guard().up({ ...args, ...cloud, minAge: "5m", stallTimeout: "2m" });
      assert.deepEqual([namesOf(deleted), namesOf(kept)], [["data-old"], ["data-new"]], cloud.cloud);
    }
  });
}
