import type { Snapshot as EbsSnapshot, Filter, Volume } from "@aws-sdk/client-ec2";
import type { Aws } from "../../../aws/connection";
import { ec2, filterValue, setEc2Tag, VALUES_PER_FILTER, WITH_MANAGED } from "../../../aws/ec2";
import { AwsError, unlessRefused } from "../../../aws/errors";
import { managerByTag, OWNERSHIP_TAG, operatorOf, tagsOf } from "../../../aws/tags";
import { DeniedError, Obstacle, recover } from "../../../core/errors";
import { inBatches } from "../../../core/paging";
import {
  type Disk,
  type DiskCloud,
  DiskKept,
  IN_USE,
  type PendingWrite,
  REUSE_SNAPSHOT_FOR,
  type Selector,
  type Snapshot,
} from "../disk";
import { CLUSTER_NAME_TAGS, RECORD_TAG } from "../reclaim";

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
    const request = this.aws.read(ec2, "DescribeVolumes", { VolumeIds: [id] }, ({ Volumes }) =>
      Volumes?.find(({ VolumeId }) => VolumeId === id),
    );
    const volume = await unlessRefused(NOT_FOUND, request);
    return volume && volume.State !== "deleted" ? diskOf(volume) : undefined;
  }

  snapshotsOf({ id }: Disk): Promise<Snapshot[]> {
    return this.snapshots([id]);
  }

  /** The snapshots of these volumes that a run would reuse as a killed run's. */
  async reusableSnapshots(ids: readonly string[]): Promise<Snapshot[]> {
    // Credentials that cannot list snapshots cannot reuse one either, and a preview's may lack the permission.
    const all = await this.snapshots(ids).catch(recover(DeniedError, () => []));
    return all.filter(({ state, startedAt }) => state !== "failed" && this.now() - startedAt <= REUSE_SNAPSHOT_FOR);
  }

  /** EBS records no detach time, so only a tag on the snapshot can tell a later run that the volume was used since. */
  async markOutdated(snapshotId: string): Promise<undefined> {
    const { run } = this.aws;
    const tag = (): Promise<unknown> => setEc2Tag(this.aws, [snapshotId], { Key: SNAPSHOT_TAG, Value: OUTDATED });
    await unlessRefused("InvalidSnapshot.NotFound", run.wait.retry("tagging a snapshot", tag)).catch(
      recover(DeniedError, ({ message }) =>
        run.warn(`Delete ${snapshotId}, or a run within the hour may take it for a current one: ${message}`),
      ),
    );
  }

  async startSnapshot(disk: Disk): Promise<PendingWrite & { id: string }> {
    const Tags = [{ Key: SNAPSHOT_TAG, Value: CURRENT }, ...(disk.name ? [{ Key: "Name", Value: disk.name }] : [])];
    const input = {
      VolumeId: disk.id,
      Description: `Taken by eks-converge before deleting ${disk.id} in ${disk.zone}`,
      TagSpecifications: [{ ResourceType: "snapshot" as const, Tags }],
    };
    const request = this.aws.write(ec2, "CreateSnapshot", input);
    const { SnapshotId } = await request.catch(retryOn(NOT_FOUND, "IncorrectState"));
    if (!SnapshotId) throw new Obstacle("ec2:CreateSnapshot: the reply names no snapshot");
    return { ...ACCEPTED, id: SnapshotId };
  }

  async startDelete({ id }: Disk, lastCheck: () => Promise<void>): Promise<PendingWrite> {
    await this.aws.write(ec2, "DeleteVolume", { VolumeId: id }, lastCheck).catch((error: unknown) => {
      if (error instanceof AwsError && error.code === "VolumeInUse") throw new DiskKept(IN_USE);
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
      if (Resources.length > 0) await setEc2Tag(this.aws, Resources, { Key, Value }).catch(retryOn(NOT_FOUND));
      return true;
    });
    return (await unlessRefused("TagLimitExceeded", request)) ?? false;
  }

  private volumes(Filters: Filter[]): Promise<Disk[]> {
    return this.aws.list(ec2, "DescribeVolumes", { Filters, ...WITH_MANAGED }, ({ Volumes }) =>
      Volumes?.filter(({ State }) => State !== "deleted").map(diskOf),
    );
  }

  private async snapshots(volumeIds: readonly string[]): Promise<Snapshot[]> {
    if (volumeIds.length === 0) return [];
    const few = volumeIds.length <= VALUES_PER_FILTER ? [{ Name: "volume-id", Values: [...volumeIds] }] : [];
    const input = { OwnerIds: ["self"], Filters: [...few, { Name: `tag:${SNAPSHOT_TAG}`, Values: [CURRENT] }] };
    const all = await this.aws.list(ec2, "DescribeSnapshots", input, ({ Snapshots }) => Snapshots?.map(snapshotOf));
    return all.filter(({ diskId }) => volumeIds.includes(diskId));
  }
}

/** These codes mean that the volume changed during the request. The next attempt starts by reading it again. */
function retryOn(...codes: string[]): (error: unknown) => never {
  return (error) => {
    throw error instanceof AwsError && codes.includes(error.code) ? new Obstacle(error.message) : error;
  };
}

function diskOf(volume: Volume): Disk {
  const tags = tagsOf(volume.Tags);
  const attachments = (volume.Attachments ?? []).filter(({ State }) => State !== "detached");
  return {
    id: volume.VolumeId ?? "",
    name: tags.Name ?? "",
    zone: volume.AvailabilityZone ?? "",
    sizeGb: volume.Size ?? 0,
    state: stateOf(volume.State, attachments),
    attachedTo: attachments.map(
      ({ InstanceId, AssociatedResource }) => InstanceId ?? AssociatedResource ?? "a service",
    ),
    tags,
    createdAt: volume.CreateTime?.getTime() ?? Number.NaN,
    detachedAt: undefined,
    manager: operatorOf(volume) ?? managerByTag(tags),
    provisionedByKubernetes: Object.keys(tags).some((key) =>
      /^(CSIVolumeName$|ebs\.csi\.aws\.com\/|kubernetes\.io\/created-for\/)/.test(key),
    ),
  };
}

function stateOf(state: Volume["State"], attachments: NonNullable<Volume["Attachments"]>): Disk["state"] {
  if (attachments.length > 0) return attachments.every(({ State }) => State === "detaching") ? "detaching" : "attached";
  if (state === "available") return "unattached";
  if (state === "in-use") return "attached";
  return state === "creating" || state === "deleting" ? state : "unusable";
}

function snapshotOf({ SnapshotId = "", VolumeId = "", StartTime, State, StateMessage }: EbsSnapshot): Snapshot {
  return {
    id: SnapshotId,
    diskId: VolumeId,
    startedAt: StartTime?.getTime() ?? Number.NaN,
    state: State === "completed" ? "complete" : State === "pending" ? "pending" : "failed",
    problem: StateMessage,
  };
}
