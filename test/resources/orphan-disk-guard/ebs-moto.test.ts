import assert from "node:assert/strict";
import { test } from "node:test";
import { EC2 } from "@aws-sdk/client-ec2";
import { orphanDiskGuard } from "../../../provider/resources/orphan-disk-guard";
import { startSandbox } from "../../sandbox";
import { startMoto } from "../../sandbox/moto";
import { Driver } from "../../support/driver";

test("moto agrees on the plain path: list, snapshot, delete", async (t) => {
  const sandbox = await startSandbox({ kubernetes: false });
  t.after(() => sandbox.stop());
  const moto = await startMoto(sandbox.env);
  t.after(moto.stop);
  sandbox.applyEnv({ AWS_ENDPOINT_URL_EC2: moto.url });
  const api = new EC2({ endpoint: moto.url });
  const create = async (Value: string) => {
    const TagSpecifications = [{ ResourceType: "volume" as const, Tags: [{ Key: "Name", Value }] }];
    return (await api.createVolume({ AvailabilityZone: "us-west-2a", Size: 8, TagSpecifications })).VolumeId;
  };
  const [orphan, neighbour] = [await create("worker-1-disk1"), await create("worker-10-disk1")];

  const args = { cloud: "aws", names: ["worker-1-disk*"], action: "delete", minAge: "0s", timeout: "2m" };
  const { deleted } = await new Driver(orphanDiskGuard).up(args);
  const { Volumes = [] } = await api.describeVolumes({});
  const { Snapshots = [] } = await api.describeSnapshots({ SnapshotIds: [deleted[0].snapshotId] });
  assert.deepEqual(
    Volumes.map(({ VolumeId }) => VolumeId),
    [neighbour],
  );
  assert.deepEqual(
    Snapshots.map(({ VolumeId, State }) => [VolumeId, State]),
    [[orphan, "completed"]],
  );
});
