import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { MINUTE, SECOND } from "../../../provider/core/duration";
import { TrippedError } from "../../../provider/core/errors";
import { AwsError, type Call, GceError } from "../../sandbox";
import { CLOUDS, isDelete, isSnapshot, isWrite, startWorlds } from "./support/setup";

let all: Awaited<ReturnType<typeof startWorlds>>;
before(async () => {
  all = await startWorlds();
});
after(() => all.sandbox.stop());

const names = (disks: { name: string }[]) => disks.map(({ name }) => name);

function setUp(cloud: (typeof CLOUDS)[number], more: object = {}) {
  const world = all.worlds[cloud];
  world.reset();
  const inputs = { ...world.inputs, names: ["data-*"], action: "delete", minAge: "0s", ...more };
  /** Acts just before the first such call takes effect. */
  const once = (wanted: (call: Call) => boolean, act: () => unknown) => {
    world.front.fault = (call) => {
      if (!wanted(call)) return undefined;
      delete world.front.fault;
      return void act();
    };
  };
  return { world, inputs, once, guard: all.newGuard(), writes: () => world.front.calls.filter(isWrite) };
}

for (const cloud of CLOUDS) {
  describe(cloud, () => {
    test("report lists orphans, never writes, and diffs only when the list changes", async () => {
      const { world, guard, inputs, writes } = setUp(cloud, { action: undefined, minAge: "5m" });
      world.add("data-1");
      world.add("data-2").attach();
      const { orphans, kept } = await guard.up(inputs);
      assert.deepEqual([names(orphans), names(kept)], [["data-1"], ["data-2"]]);
      assert.match(guard.warnings.join(), /data-1/);
      assert.equal((await guard.preview(inputs)).changed, false);
      world.add("data-3");
      assert.match((await guard.preview(inputs)).changes.join(), /^report orphan disk data-3[^,]*,[^,]*,[^,]*$/);
      assert.deepEqual(writes(), []);
    });

    test("fail names the orphans, in the preview too, and passes once they are gone", async () => {
      const { world, guard, inputs, writes } = setUp(cloud, { action: "fail" });
      const disk = world.add("data-1");
      assert.match((await guard.preview(inputs)).refusals.join(), /^there are orphans\. .*data-1/s);
      await assert.rejects(guard.preview({ ...inputs, onRefusal: "fail" }), TrippedError);
      await assert.rejects(guard.up(inputs), /there are orphans.*data-1/s);
      disk.remove();
      assert.deepEqual((await guard.up(inputs)).orphans, []);
      assert.deepEqual(writes(), []);
    });

    test("delete previews, snapshots, frees the name and then has nothing to do", async () => {
      const { world, guard, inputs, writes } = setUp(cloud);
      const [disk, other] = [world.add("data-1"), world.add("database")];
      assert.match((await guard.preview(inputs)).changes.join(), /^delete disk data-1/);
      assert.deepEqual(writes(), []);
      const { deleted } = await guard.up(inputs);
      assert.deepEqual([deleted[0].snapshotId], disk.snapshots());
      assert.deepEqual([disk.exists(), other.exists()], [false, true]);
      assert.equal((await guard.preview(inputs)).changed, false);
    });

    test("sweepOn decides between up and destroy", async () => {
      const { world, guard, inputs } = setUp(cloud, { snapshot: false });
      await guard.up(inputs);
      const disk = world.add("data-1");
      await guard.destroy();
      await guard.up({ ...inputs, sweepOn: ["destroy"] });
      assert.ok(disk.exists());
      await guard.destroy();
      assert.deepEqual([disk.exists(), disk.snapshots()], [false, []]);
      assert.match(guard.notes.join(), /Deleted disk data-1/);
    });

    test("over maxDeletes, nothing is written", async () => {
      const { world, guard, inputs, writes } = setUp(cloud, { maxDeletes: 1 });
      for (const name of ["data-1", "data-2"]) world.add(name);
      await assert.rejects(guard.up(inputs), /2 orphans are more than maxDeletes/);
      assert.deepEqual(writes(), []);
    });

    test("an exclusion holds in any case, a near miss stops every delete, and any other warns", async () => {
      const { world, guard, inputs, writes } = setUp(cloud, { snapshot: false });
      const [meant, other] = [world.add("data-orders"), world.add("data-1")];
      await assert.rejects(guard.up({ ...inputs, exclude: ["data-odrers"] }), /resembles disk data-orders/);
      assert.deepEqual(writes(), []);
      world.add("data");
      assert.deepEqual((await guard.preview({ ...inputs, exclude: ["data"] })).refusals, []);
      await guard.up({ ...inputs, exclude: [" Data-Orders ", "data-2"] });
      assert.deepEqual([meant.exists(), other.exists()], [true, false]);
      assert.deepEqual(guard.warnings, ['The exclusion "data-2" matches nothing.']);
    });

    test("young disks are waited for, and the one that a build attaches meanwhile is kept", async () => {
      const { world, guard, inputs } = setUp(cloud, { minAge: "1m" });
      const ripeAt = all.clock.now() + MINUTE;
      world.add("data-1", { ageMs: 0 });
      all.clock.after(45 * SECOND, world.add("data-2", { ageMs: 0 }).attach);
      const { deleted, kept } = await guard.up(inputs);
      assert.deepEqual([names(deleted), names(kept)], [["data-1"], ["data-2"]]);
      assert.ok(world.deletions()[0]!.snapshots[0]!.startedAt >= ripeAt);
    });

    test("requireFree names what holds a match, before any write", async () => {
      const { world, guard, inputs, writes } = setUp(cloud, { requireFree: true });
      world.add("data-1").attach();
      world.add("data-2");
      const held = /matches are left.*data-1.*attached to vm-1/s;
      assert.match((await guard.preview(inputs)).refusals.join(), held);
      await assert.rejects(guard.up(inputs), held);
      assert.deepEqual(writes(), []);
    });

    test("requireFree fails if a name is taken again during the sweep", async () => {
      const { world, guard, inputs, once } = setUp(cloud, { requireFree: true });
      const first = world.add("data-1");
      once(first.isIn, () => {
        first.remove();
        world.add("data-1");
      });
      await assert.rejects(guard.up(inputs), /data-1.*appeared during the sweep/);
      assert.deepEqual(world.deletions(), []);
    });

    test("failures neither stop nor hide each other, and a delete in doubt names its snapshot", async () => {
      const { world, guard, inputs } = setUp(cloud);
      const disks = [world.add("data-1", { snapshotFails: true }), world.add("data-2"), world.add("data-3")];
      const denial =
        cloud === "aws" ? new AwsError(403, "UnauthorizedOperation", "no") : new GceError(403, "forbidden", "no");
      world.front.fault = (call) => (isDelete(call) && disks[1]!.isIn(call) ? denial : undefined);
      await assert.rejects(
        guard.up(inputs),
        /(?=.*data-1[^\n]* failed: snapshot)(?=.*data-2[^\n]* failed: [^\n]*its snapshot is)/s,
      );
      assert.deepEqual(
        disks.map((disk) => disk.exists()),
        [true, true, false],
      );
      assert.match(guard.notes.join(), /Deleted disk data-3 .*its snapshot is/);
    });

    test("a snapshot from before a disk was last used is not reused", async () => {
      const { world, guard, inputs, once } = setUp(cloud);
      const disk = world.add("data-1");
      once(isSnapshot, disk.attach);
      assert.deepEqual(names((await guard.up(inputs)).kept), ["data-1"]);
      all.clock.skip(10 * MINUTE);
      disk.detach();
      all.clock.skip(SECOND);
      assert.equal((await guard.up(inputs)).deleted[0].snapshotId, disk.snapshots()[1]);
    });

    test("a killed run's snapshot is reused only within the hour", async () => {
      for (const [minutes, snapshots] of [
        [59, 1],
        [61, 2],
      ] as const) {
        const { world, guard, inputs, once } = setUp(cloud);
        const disk = world.add("data-1");
        once(isSnapshot, () => guard.kill());
        await assert.rejects(guard.up(inputs), /killed/);
        await all.clock.sleep(minutes * MINUTE);
        await guard.up(inputs);
        assert.deepEqual([disk.exists(), disk.snapshots().length], [false, snapshots]);
      }
    });
  });
}

test("on EBS, a report's second look is one more listing, and spares what was attached meanwhile", async () => {
  const { world, guard, inputs } = setUp("aws", { action: "report", minAge: "5m" });
  world.add("data-1");
  all.clock.after(29 * SECOND, world.add("data-2").attach);
  const { orphans, kept } = await guard.up(inputs);
  assert.deepEqual([names(orphans), names(kept)], [["data-1"], ["data-2"]]);
  assert.equal(world.front.calls.filter(({ action }) => action === "ec2:DescribeVolumes").length, 2);
});

test("on EBS, fail says that a second look may clear an orphan, and goes by that look", async () => {
  const { world, guard, inputs } = setUp("aws", { action: "fail", minAge: "5m" });
  const disk = world.add("data-1");
  assert.match((await guard.preview(inputs)).refusals.join(), /orphans, unless a second look after 30s finds them/);
  await assert.rejects(guard.up(inputs), (error) => error instanceof TrippedError && /orphans\. /.test(error.message));
  all.clock.after(29 * SECOND, disk.attach);
  assert.deepEqual(names((await guard.up(inputs)).kept), ["data-1"]);
});

for (const cloud of CLOUDS) {
  test(`on ${cloud}, a timeout hides neither another disk's failure nor what was deleted`, async () => {
    const { world, inputs, guard } = setUp(cloud, { timeout: "1m" });
    const [, , stuck] = [world.add("data-1"), world.add("data-2", { snapshotFails: true }), world.add("data-3")];
    world.front.fault = (call) => (isSnapshot(call) && stuck.isIn(call) ? "5xx" : undefined);
    await assert.rejects(guard.up(inputs), /data-2.*snapshot .* failed.*timed out .* data-3/s);
    assert.match(guard.notes.join(), /Deleted disk data-1/);
  });
}
