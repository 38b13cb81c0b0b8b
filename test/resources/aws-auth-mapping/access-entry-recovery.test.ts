import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { API, BOTH, MASTERS, mapping, policy, useSandbox } from "./support/setup";

const setUp = useSandbox();

test("an Auto Mode role becomes an access entry with its policy, which is healed", async () => {
  const { driver, inputs, team, entryOf } = await setUp(BOTH);
  const wanted = inputs({ nodeRoles: [{ roleArn: team.arn, type: "auto" }] });
  const access = driver();
  await assert.rejects(access.up({ ...wanted, backend: "configMap" }), /backend: cannot be "configMap"/);
  await access.up(wanted);
  entryOf(team.arn)!.policies = [];
  await access.up(wanted);
  const { type, policies } = entryOf(team.arn)!;
  assert.deepEqual([type, policies?.map(({ policyArn }) => policyArn)], ["EC2", [policy("AutoNode").policyArn]]);
  await access.destroy();
  assert.equal(entryOf(team.arn), undefined);
});

describe("a role that is made again", () => {
  for (const allowed of [true, false]) {
    for (const [name, path, next] of [
      [`deployer-${allowed}`, "/ci/", `deployer-${allowed}`],
      [`Dep7-${allowed}`, "/", `dep7-${allowed}`],
    ] as const) {
      test(`${path}${name} as ${next} gets a new entry, ${allowed ? "with" : "without"} iam:GetRole`, async () => {
        const { driver, asCaller, aws, clock, caller, groupsOf, entryOf } = await setUp({
          ...API,
          callerCreates: true,
        });
        if (!allowed) caller.deny.push("iam:GetRole");
        const old = aws.iam.addRole(name, { path });
        const access = driver();
        await access.up(asCaller(mapping(old.arn, "g")));
        clock.skip(60_000);
        aws.iam.deleteRole(old.arn);
        const role = aws.iam.addRole(next);
        assert.deepEqual((await access.up(asCaller(mapping(role.arn, "g")))).principals, [role.arn]);
        assert.deepEqual([await groupsOf(role.arn), entryOf(old.arn), access.warnings], [["g"], undefined, []]);
      });
    }
  }

  test("under the same ARN has its dead entry made anew, for all its owners", async () => {
    const { driver, inputs, aws, clock, team, groupsOf } = await setUp(API);
    const wanted = inputs(mapping(team.arn, "g"));
    const [a, b] = [driver({ owner: "a" }), driver({ owner: "b" })];
    for (const owner of [a, b]) await owner.up(wanted);
    clock.skip(60_000);
    aws.iam.deleteRole(team.arn);
    aws.iam.addRole(team.name);
    assert.equal(await groupsOf(team.arn), undefined);
    assert.match((await a.preview(wanted)).changes.join(), /^\+ role .* deleted role of that name$/);
    await a.up(wanted);
    await a.destroy();
    assert.deepEqual([await groupsOf(team.arn), (await b.preview(wanted)).changed], [["g"], false]);
  });
});

test("of two owners that overwrite one access entry at once, one wins, and its destroy restores the entry", async () => {
  const { driver, inputs, cluster, team, groupsOf } = await setUp(API);
  cluster.accessEntries.push({ principalArn: team.arn, kubernetesGroups: ["theirs"] });
  const bothHaveRead = Promise.withResolvers<void>();
  let arrived = 0;
  const owners = ["a", "b"].map((owner) => {
    const access = driver({ owner });
    access.onWrite = () => (++arrived >= 2 ? bothHaveRead.resolve() : bothHaveRead.promise);
    const up = () => access.up(inputs({ ...mapping(team.arn, owner), onConflict: "overwrite" }));
    return {
      owner,
      access,
      up: () =>
        up().then(
          () => "won",
          (error) => /disagree/.exec(error.message)?.[0] ?? error,
        ),
    };
  });
  const outcomes = await Promise.all(owners.map(({ up }) => up()));
  assert.deepEqual(outcomes.toSorted(), ["disagree", "won"]);
  const winner = owners[outcomes.indexOf("won")]!;
  assert.deepEqual(await groupsOf(team.arn), [winner.owner]);
  assert.deepEqual([await owners[0]!.up(), await owners[1]!.up()], outcomes);
  await winner.access.destroy();
  assert.deepEqual(await groupsOf(team.arn), ["theirs"]);
});

test("an owner that shares an entry while its last owner deletes it makes the entry again", async () => {
  const { driver, inputs, clock, team, groupsOf } = await setUp(API);
  const wanted = inputs(mapping(team.arn, "g"));
  const [leaving, joining] = [driver({ owner: "a" }), driver({ owner: "b" })];
  await leaving.up(wanted);
  let joined: Promise<unknown> | undefined;
  leaving.onWrite = () => {
    joined ??= joining.up(wanted);
    return clock.sleep(1000);
  };
  await leaving.destroy();
  await joined;
  assert.deepEqual(await groupsOf(team.arn), ["g"]);
});

test("writes that EKS shows 10 s late are waited for with back-off, and none is repeated", async (t) => {
  const { driver, inputs, aws, clock, team, entryOf, entryWrites, calls } = await setUp(API);
  aws.eks.accessEntryReadLagMs = 10_000;
  t.after(() => (aws.eks.accessEntryReadLagMs = 0));
  const access = driver();
  const began = clock.now();
  await access.up(inputs(mapping(team.arn, ...MASTERS)));
  assert.match(access.progress.join(), /EKS does not show the write to the access entry of .* yet/);
  assert.ok(clock.now() - began >= 10_000 && calls("eks:DescribeAccessEntry") < 20);
  await access.up(inputs(mapping(team.arn, "g")));
  await access.destroy();
  assert.deepEqual(entryWrites(), ["Create", "Associate", "Tag", "Update", "Disassociate", "Tag", "Delete"]);
  assert.equal(entryOf(team.arn), undefined);
});

test("an entry that is deleted after every write fails the run", async () => {
  const { driver, inputs, aws, cluster, team } = await setUp(API);
  aws.fault = () => void cluster.accessEntries.splice(0);
  await assert.rejects(driver().up(inputs(mapping(team.arn))), /Something else keeps undoing it/);
});

test("a plain up removes the access entry that a killed run left, once the inputs are as they were", async () => {
  const { driver, inputs, team, caller, entryOf } = await setUp(API);
  const access = driver();
  const wanted = inputs(mapping(team.arn));
  await access.up(wanted);
  access.onWrite = () => entryOf(caller.arn) && access.kill();
  const more = { roleMappings: [{ roleArn: team.arn }, { roleArn: caller.arn, groups: MASTERS }] };
  await assert.rejects(access.up(inputs(more)), /killed/);
  access.onWrite = undefined;
  assert.match((await access.preview(wanted)).changes.join(), /^- role .*caller-/);
  await access.up(wanted);
  assert.equal(entryOf(caller.arn), undefined);
});

test("an aws-auth mapping that times out in a preview does not blind one that uses access entries", async () => {
  const { driver, inputs, cluster, sharedRuntime, team, caller } = await setUp(BOTH);
  const runtime = sharedRuntime();
  cluster.balancer.policy = () => "reset";
  assert.equal((await driver({ runtime }).preview(inputs(mapping(caller.arn)))).observed, false);
  const { observed, changes } = await driver({ runtime }).preview(
    inputs({ ...mapping(team.arn), backend: "accessEntries" }),
  );
  assert.deepEqual([observed, changes.length], [true, 1]);
});
