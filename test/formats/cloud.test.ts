import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { awsAuthMapping } from "../../provider/resources/aws-auth-mapping";
import { whyKubernetesKeeps } from "../../provider/resources/orphan-disk-guard/reclaim";
import { simulatedEbs, writes } from "../resources/orphan-disk-guard/support/ebs";
import { timestamp } from "../sandbox/gcp/state";
import { Driver } from "../support/driver";
import { asVersion2, NEWER, SETS } from "./support/fixtures";

const world = simulatedEbs();
const { clock } = world;

for (const { set, stored } of SETS) {
  describe(`${set}: access-entry tags`, () => {
    const { state, entry } = stored("access-entry");
    function restored(tags = entry.tags) {
      const cluster = world.sandbox.aws.eks.add("main", { authenticationMode: "API" });
      const policies = entry.policies.map((each: any) => ({ ...each, modifiedAt: new Date(each.modifiedAt) }));
      cluster.accessEntries.push({
        ...entry,
        createdAt: new Date(entry.createdAt),
        policies,
        tags: { ...tags },
      });
      const mapping = new Driver(awsAuthMapping, { clock, owner: state.owner });
      mapping.state = state;
      return {
        mapping,
        exists: () => cluster.accessEntries.some(({ principalArn }) => principalArn === entry.principalArn),
      };
    }

    it("cause no diff, and let destroy delete the entry", async () => {
      const { mapping, exists } = restored();
      const { changed, observed } = await mapping.preview(state.inputs);
      assert.deepEqual({ changed, observed }, { changed: false, observed: true });
      await mapping.destroy();
      assert.equal(exists(), false);
    });

    it("may be lost, and then the entry stays, whatever the state remembers of it", async () => {
      const { mapping, exists } = restored({});
      await mapping.destroy();
      assert.match(mapping.warnings.join(), /keeps its access entry/);
      assert.equal(exists(), true);
    });

    const newer = {
      owner: (value: string) => value.replace("v1", "v2"),
      origin: (value: string) => `${btoa(asVersion2(atob(value.slice(0, -1))))}.`,
    };
    for (const [part, change] of Object.entries(newer)) {
      it(`with a newer ${part} are refused before any write`, async () => {
        const key = Object.keys(entry.tags).find((each) => each.includes(part))!;
        await assert.rejects(restored({ ...entry.tags, [key]: change(entry.tags[key]) }).mapping.destroy(), NEWER);
        assert.deepEqual(
          writes(world.sandbox.aws).filter((action) => !action.includes(":List")),
          [],
        );
      });
    }
  });

  describe(`${set}: the reclaim tag`, () => {
    const KEY = "eks-converge/reclaim/main";
    const { at, volumes } = stored("reclaim-tags");
    const [deletable, retained] = volumes;
    const gone = { name: "main", status: undefined, latest: undefined };
    const why = (tags: object, includeUnmarked: boolean) =>
      whyKubernetesKeeps({ tags, provisionedByKubernetes: true } as never, gone, includeUnmarked, at);

    it("lets a Delete volume go, and keeps a Retain volume", () => {
      assert.deepEqual([why(deletable, false), why(retained, true)], [undefined, "its reclaim policy is Retain"]);
    });

    it("of a newer version keeps the volume", () => {
      assert.match(
        why({ ...deletable, [KEY]: deletable[KEY].replace("v1", "v2") }, true)!,
        /cannot be read by this version/,
      );
    });
  });

  describe(`${set}: the mark on a killed run's snapshot`, () => {
    const { ebs, gce } = stored("snapshot-marks");
    const sweep = async (where: object) =>
      (await world.guard().up({ ...where, names: ["data"], action: "delete", minAge: "0s" })).deleted[0].snapshotId;

    it("lets EBS's be used again", async () => {
      const { ec2 } = world.sandbox.aws;
      const [snapshot] = ebs.snapshots;
      ec2.add({ id: ebs.volume.id, name: "data" });
      ec2.snapshots.set(snapshot.id, { ...snapshot, startedAt: clock.now() - 1000 });
      assert.equal(await sweep({ cloud: "aws" }), snapshot.id);
    });

    for (const version of ["v1", "v2"]) {
      it(`${version === "v1" ? "lets" : "of a newer version does not let"} GCE's be used again`, async () => {
        const compute = world.sandbox.gce;
        const [snapshot] = JSON.parse(JSON.stringify(gce.snapshots).replace('"v1-', `"${version}-`));
        compute.clear();
        compute.add("data", { id: gce.disk.id });
        compute.snapshots.push({ ...snapshot, name: "stored", creationTimestamp: timestamp(clock.now() - 1000) });
        assert.equal((await sweep({ cloud: "gcp", project: compute.project })) === "stored", version === "v1");
      });
    }
  });
}
