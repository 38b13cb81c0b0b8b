import type { Filter, Volume } from "@aws-sdk/client-ec2";
import type { Aws } from "../../../aws/connection";
import { ec2, filterValue } from "../../../aws/ec2";
import { AwsError, unlessRefused } from "../../../aws/errors";
import type { AwsRequest } from "../../../aws/service";
import { inBatches } from "../../../core/batches";
import { Obstacle } from "../../../core/errors";
import { Pace } from "../../../core/pace";
import { allPages } from "../../../core/paging";
import { type Disk, type DiskCloud, DiskInUse, type Pending, type Selector, type Snapshot } from "../disk";
import { CLUSTER_NAME_TAGS, OWNERSHIP_TAG, RECORD_TAG } from "../reclaim";

type Ec2 = ReturnType<typeof ec2.create>;

const NOT_FOUND = "InvalidVolume.NotFound";
/** Marks the guard's snapshots. Its value is the format's version. */
const SNAPSHOT_TAG = "eks-converge-snapshot";
/** A request may hold 200 filter values in all. */
const VALUES_PER_FILTER = 100;
/** Just under the rates at which EC2 refills its buckets. */
const READS_PER_SECOND = 18;
const WRITES_PER_SECOND = 4.5;
const ACCEPTED: Pending = { check: async () => true };

export class Ebs implements DiskCloud {
  readonly recordsDetach = false;
  private readonly reads: Pace;
  private readonly writes: Pace;

  constructor(private readonly aws: Aws) {
    const { runtime } = aws.run;
    const pace = (kind: string, rate: number): Pace =>
      runtime.shared(["ec2-pace", aws.account, aws.region, kind], () => new Pace(runtime.clock, rate));
    this.reads = pace("read", READS_PER_SECOND);
    this.writes = pace("write", WRITES_PER_SECOND);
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
    const request = this.describe("DescribeVolumes", async (api, options) => {
      const { Volumes = [] } = await api.describeVolumes({ VolumeIds: [id] }, options);
      const volume = Volumes.find(({ VolumeId }) => VolumeId === id);
      if (!volume) throw new Obstacle(`ec2:DescribeVolumes: the reply neither holds ${id} nor says that it is gone`);
      return volume;
    });
    const volume = await unlessRefused(NOT_FOUND, request);
    return volume && volume.State !== "deleted" ? diskOf(volume) : undefined;
  }

  snapshotsOf({ id }: Disk): Promise<Snapshot[]> {
    const Filters = [
      { Name: "volume-id", Values: [id] },
      { Name: "tag-key", Values: [SNAPSHOT_TAG] },
    ];
    return allPages(
      (NextToken) =>
        this.describe("DescribeSnapshots", (api, options) =>
          api.describeSnapshots({ OwnerIds: ["self"], Filters, NextToken }, options),
        ),
      ({ Snapshots = [], NextToken }) => [
        Snapshots.filter(({ VolumeId }) => VolumeId === id).map(
          ({ SnapshotId = "", StartTime, State, StateMessage }): Snapshot => ({
            id: SnapshotId,
            startedAt: StartTime?.getTime() ?? Number.NaN,
            state: State === "completed" ? "complete" : State === "pending" ? "pending" : "failed",
            problem: StateMessage,
          }),
        ),
        NextToken,
      ],
    );
  }

  async startSnapshot(disk: Disk): Promise<Pending & { id: string }> {
    const Tags = [{ Key: SNAPSHOT_TAG, Value: "v1" }, ...(disk.name ? [{ Key: "Name", Value: disk.name }] : [])];
    const input = {
      VolumeId: disk.id,
      Description: `Taken by eks-converge before deleting ${disk.id} in ${disk.zone}`,
      TagSpecifications: [{ ResourceType: "snapshot" as const, Tags }],
    };
    await this.writes.turn(this.aws.run.signal);
    const request = this.aws.write(ec2, "CreateSnapshot", (api, options) => api.createSnapshot(input, options));
    const { SnapshotId } = await request.catch(tryAgainOn(NOT_FOUND, "IncorrectState"));
    if (!SnapshotId) throw new Obstacle("ec2:CreateSnapshot: the reply names no snapshot");
    return { ...ACCEPTED, id: SnapshotId };
  }

  async startDelete({ id }: Disk, lastLook: () => Promise<void>): Promise<Pending> {
    await this.writes.turn(this.aws.run.signal);
    await lastLook();
    await this.aws
      .write(ec2, "DeleteVolume", (api, options) => api.deleteVolume({ VolumeId: id }, options))
      .catch((error: unknown) => {
        if (error instanceof AwsError && error.code === "VolumeInUse") throw new DiskInUse();
        tryAgainOn(NOT_FOUND, "IncorrectState")(error);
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
      // One volume that is gone would fail the whole request.
      const Resources = (await this.volumes([{ Name: "volume-id", Values: ids }])).map(({ id }) => id);
      if (Resources.length === 0) return true;
      await this.writes.turn(this.aws.run.signal);
      await this.aws
        .write(ec2, "CreateTags", (api, options) => api.createTags({ Resources, Tags: [{ Key, Value }] }, options))
        .catch(tryAgainOn(NOT_FOUND));
      return true;
    });
    return (await unlessRefused("TagLimitExceeded", request)) ?? false;
  }

  private volumes(Filters: Filter[]): Promise<Disk[]> {
    return allPages(
      (NextToken) =>
        this.describe("DescribeVolumes", (api, options) =>
          api.describeVolumes({ Filters, MaxResults: 500, NextToken }, options),
        ),
      ({ Volumes = [], NextToken }) => [Volumes.filter(({ State }) => State !== "deleted").map(diskOf), NextToken],
    );
  }

  private describe<Reply>(name: string, request: AwsRequest<Ec2, Reply>): Promise<Reply> {
    const { run, session } = this.aws;
    return run.wait.retry("calling AWS", async () => {
      await this.reads.turn(run.signal);
      return session.send(ec2, name, request);
    });
  }
}

/** The volume changed under the request. The next attempt starts by looking at it again. */
function tryAgainOn(...codes: string[]): (error: unknown) => never {
  return (error) => {
    throw error instanceof AwsError && codes.includes(error.code) ? new Obstacle(error.message) : error;
  };
}

function diskOf(volume: Volume): Disk {
  const tags = Object.fromEntries((volume.Tags ?? []).map(({ Key = "", Value = "" }) => [Key, Value]));
  const attachments = (volume.Attachments ?? []).filter(({ State }) => State !== "detached");
  const service = volume.Operator?.Managed ? (volume.Operator.Principal ?? "an AWS service") : undefined;
  return {
    id: volume.VolumeId ?? "",
    name: tags.Name ?? "",
    zone: volume.AvailabilityZone ?? "",
    sizeGb: volume.Size ?? 0,
    state: stateOf(volume.State, attachments),
    holders: attachments.map(({ InstanceId, AssociatedResource }) => InstanceId ?? AssociatedResource ?? "a service"),
    tags,
    createdAt: volume.CreateTime?.getTime() ?? Number.NaN,
    detachedAt: undefined,
    manager: service ?? ("AmazonECSManaged" in tags ? "Amazon ECS" : undefined),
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
