import type { Filter } from "@aws-sdk/client-ec2";
import type { Aws } from "../../../aws/connection";
import { ec2, filterValue, VALUES_PER_FILTER, WITH_MANAGED } from "../../../aws/ec2";
import { AwsError, unlessRefused } from "../../../aws/errors";
import { inBatches } from "../../../core/batches";
import { Obstacle } from "../../../core/errors";
import { allPages } from "../../../core/paging";
import {
  type Disk,
  type DiskCloud,
  DiskInUse,
  type PendingWrite,
  REUSE_SNAPSHOT_FOR,
  type Selector,
  type Snapshot,
} from "../disk";
import { CLUSTER_NAME_TAGS, OWNERSHIP_TAG, RECORD_TAG } from "../reclaim";
import { diskOf, snapshotOf } from "./ebs-volume";

const NOT_FOUND = "InvalidVolume.NotFound";
/** Marks the guard's snapshots. Its value starts with the format's version. */
const SNAPSHOT_TAG = "eks-converge-snapshot";
const CURRENT = "v1";
/** The volume was in use or kept after the snapshot began, so it may hold data that the snapshot lacks. */
const OUTDATED = "v1-outdated";
const ACCEPTED: PendingWrite = { check: async () => true };

export class Ebs implements DiskCloud {
  readonly recordsDetach = false;

  constructor(readonly aws: Aws) {}

  now(): number {
    return this.aws.now();
  }

  async list({ zones, names, tags = {}, clusterName }: Selector): Promise<Disk[]> {
    const filter = (Name: string, ...Values: string[]): Filter => ({ Name, Values });
    const always = [
      ...(zones ? [filter("availability-zone", ...zones)] : []),
      ...Object.entries(tags).map(([key, value]) => filter(`tag:${key}`, filterValue(value))),
    ];
    const patterns = names?.map((name) => filterValue(...name.split("*")));
    // EC2 can only AND its filters, so each alternative is a listing of its own.
    const alternatives = patterns
      ? inBatches(patterns, VALUES_PER_FILTER).map((batch) => [filter("tag:Name", ...batch)])
      : clusterName
        ? [
            [filter("tag-key", OWNERSHIP_TAG + clusterName, RECORD_TAG + clusterName)],
            ...CLUSTER_NAME_TAGS.map((key) => [filter(`tag:${key}`, clusterName)]),
          ]
        : [[]];
    const found = new Map<string, Disk>();
    for (const filters of alternatives) {
      for (const disk of await this.volumes([...always, ...filters])) found.set(disk.id, disk);
    }
    return [...found.values()];
  }

  async read({ id }: Disk): Promise<Disk | undefined> {
    const request = this.aws.read(ec2, "DescribeVolumes", async (api, options) => {
      const { Volumes = [] } = await api.describeVolumes({ VolumeIds: [id] }, options);
      const volume = Volumes.find(({ VolumeId }) => VolumeId === id);
      if (!volume) throw new Obstacle(`ec2:DescribeVolumes: the reply neither holds ${id} nor says that it is gone`);
      return volume;
    });
    const volume = await unlessRefused(NOT_FOUND, request);
    return volume && volume.State !== "deleted" ? diskOf(volume) : undefined;
  }

  snapshotsOf({ id }: Disk): Promise<Snapshot[]> {
    return this.snapshots([{ Name: "volume-id", Values: [id] }], new Set([id]));
  }

  /** The snapshots of these volumes that a run would reuse as a killed run's. */
  async reusableSnapshots(ids: readonly string[]): Promise<Snapshot[]> {
    if (ids.length === 0) return [];
    const filters = ids.length <= VALUES_PER_FILTER ? [{ Name: "volume-id", Values: [...ids] }] : [];
    const all = await this.snapshots(filters, new Set(ids));
    return all.filter(({ state, startedAt }) => state !== "failed" && this.now() - startedAt <= REUSE_SNAPSHOT_FOR);
  }

  async markOutdated(snapshotId: string): Promise<void> {
    const input = { Resources: [snapshotId], Tags: [{ Key: SNAPSHOT_TAG, Value: OUTDATED }] };
    const request = this.aws.run.wait.retry("tagging a snapshot", () =>
      this.aws.write(ec2, "CreateTags", (api, options) => api.createTags(input, options)),
    );
    await unlessRefused("InvalidSnapshot.NotFound", request);
  }

  private snapshots(filters: Filter[], volumeIds: ReadonlySet<string>): Promise<Snapshot[]> {
    const Filters = [...filters, { Name: `tag:${SNAPSHOT_TAG}`, Values: [CURRENT] }];
    return allPages(
      (NextToken) =>
        this.aws.read(ec2, "DescribeSnapshots", (api, options) =>
          api.describeSnapshots({ OwnerIds: ["self"], Filters, NextToken }, options),
        ),
      ({ Snapshots = [], NextToken }) => [
        Snapshots.map(snapshotOf).filter(({ diskId }) => volumeIds.has(diskId)),
        NextToken,
      ],
    );
  }

  async startSnapshot(disk: Disk): Promise<PendingWrite & { id: string }> {
    const Tags = [{ Key: SNAPSHOT_TAG, Value: CURRENT }, ...(disk.name ? [{ Key: "Name", Value: disk.name }] : [])];
    const input = {
      VolumeId: disk.id,
      Description: `Taken by eks-converge before deleting ${disk.id} in ${disk.zone}`,
      TagSpecifications: [{ ResourceType: "snapshot" as const, Tags }],
    };
    const request = this.aws.write(ec2, "CreateSnapshot", (api, options) => api.createSnapshot(input, options));
    const { SnapshotId } = await request.catch(retryOn(NOT_FOUND, "IncorrectState"));
    if (!SnapshotId) throw new Obstacle("ec2:CreateSnapshot: the reply names no snapshot");
    return { ...ACCEPTED, id: SnapshotId };
  }

  async startDelete({ id }: Disk, lastCheck: () => Promise<void>): Promise<PendingWrite> {
    await this.aws
      .write(ec2, "DeleteVolume", (api, options) => api.deleteVolume({ VolumeId: id }, options), lastCheck)
      .catch((error: unknown) => {
        if (error instanceof AwsError && error.code === "VolumeInUse") throw new DiskInUse();
        retryOn(NOT_FOUND, "IncorrectState")(error);
      });
    return ACCEPTED;
  }

  /** Tags those of the volumes that exist. Returns those that have no room for another tag. */
  async tag(ids: readonly string[], key: string, value: string): Promise<string[]> {
    const full: string[] = [];
    for (const batch of inBatches(ids, VALUES_PER_FILTER)) {
      if (await this.tagAll(batch, key, value)) continue;
      // EC2 refuses the whole request, and does not say for which volume.
      for (const id of batch) if (!(await this.tagAll([id], key, value))) full.push(id);
    }
    return full;
  }

  private async tagAll(ids: string[], Key: string, Value: string): Promise<boolean> {
    const request = this.aws.run.wait.retry("tagging volumes", async () => {
      // One deleted volume would fail the whole request, so only those that exist are tagged.
      const Resources = (await this.volumes([{ Name: "volume-id", Values: ids }])).map(({ id }) => id);
      if (Resources.length === 0) return true;
      await this.aws
        .write(ec2, "CreateTags", (api, options) => api.createTags({ Resources, Tags: [{ Key, Value }] }, options))
        .catch(retryOn(NOT_FOUND));
      return true;
    });
    return (await unlessRefused("TagLimitExceeded", request)) ?? false;
  }

  private volumes(Filters: Filter[]): Promise<Disk[]> {
    return allPages(
      (NextToken) =>
        this.aws.read(ec2, "DescribeVolumes", (api, options) =>
          api.describeVolumes({ Filters, MaxResults: 500, NextToken, ...WITH_MANAGED }, options),
        ),
      ({ Volumes = [], NextToken }) => [Volumes.filter(({ State }) => State !== "deleted").map(diskOf), NextToken],
    );
  }
}

/** These codes mean that the volume changed during the request. The next attempt starts by reading it again. */
function retryOn(...codes: string[]): (error: unknown) => never {
  return (error) => {
    throw error instanceof AwsError && codes.includes(error.code) ? new Obstacle(error.message) : error;
  };
}
