import type {
  CreateSnapshotRequest,
  CreateTagsRequest,
  DeleteVolumeRequest,
  DescribeSnapshotsRequest,
  DescribeTagsRequest,
  DescribeVolumesRequest,
  Tag,
} from "@aws-sdk/client-ec2";
import { compileFilters, type Fields } from "./ec2-filters";
import { networkHandlers } from "./ec2-network";
import { ec2Query } from "./ec2-query";
import { isIn, pager, refusal, showsManaged, tagSet } from "./ec2-replies";
import type { Ec2, Ec2Snapshot, Ec2Volume, Place } from "./ec2-state";
import { type Call, type FaultHook, rateLimit } from "./faults";
import type { Network } from "./network-state";
import type { Tagged } from "./network-types";
import { AwsError, type Handler, type Service } from "./service";

const VOLUME_FIELDS: Fields<Ec2Volume> = {
  "volume-id": ({ id }) => [id],
  "availability-zone": ({ zone }) => [zone],
  status: ({ state }) => [state],
  "attachment.instance-id": ({ attachments }) => attachments.map(({ instanceId }) => instanceId),
};
const SNAPSHOT_FIELDS: Fields<Ec2Snapshot> = {
  "snapshot-id": ({ id }) => [id],
  "volume-id": ({ volumeId }) => [volumeId],
  status: ({ state }) => [state],
};
const BUCKET_SIZE = 100;
const SNAPSHOT_INTERVAL_MS = 15_000;
const MOST_TAGS = 50;

function withTags(before: Record<string, string>, tags: Tag[] = []): Record<string, string> {
  for (const { Key = "", Value = "" } of tags) {
    if (!Key || Key.length > 128 || Value.length > 256 || Key.startsWith("aws:")) {
      throw refusal("InvalidParameterValue", `Tag '${Key}' is reserved, or exceeds the maximum length`);
    }
  }
  const after = { ...before, ...Object.fromEntries(tags.map(({ Key, Value = "" }) => [Key, Value])) };
  if (Object.keys(after).length <= MOST_TAGS) return after;
  throw refusal("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.");
}

const volumeXml = (volume: Ec2Volume) => ({
  volumeId: volume.id,
  size: volume.sizeGb,
  snapshotId: "",
  availabilityZone: volume.zone,
  status: volume.state,
  createTime: new Date(volume.createdAt),
  attachmentSet: volume.attachments.map(({ instanceId, state, deleteOnTermination = false }) => ({
    volumeId: volume.id,
    instanceId,
    status: state,
    deleteOnTermination,
  })),
  tagSet: tagSet(volume.tags),
  volumeType: "gp3",
  operator: { managed: volume.managedBy !== undefined, principal: volume.managedBy },
});

const snapshotXml = (snapshot: Ec2Snapshot) => ({
  snapshotId: snapshot.id,
  volumeId: snapshot.volumeId,
  status: snapshot.state,
  statusMessage: snapshot.problem,
  startTime: new Date(snapshot.startedAt),
  ownerId: snapshot.account,
  volumeSize: snapshot.sizeGb,
  description: snapshot.description,
  tagSet: tagSet(snapshot.tags),
});

export function ec2Service(ec2: Ec2, network: Network): Service {
  /** One in another account or region looks exactly like one that does not exist. */
  function volumeOf(id: string | undefined, place: Place): Ec2Volume {
    const volume = ec2.volumes.get(id ?? "");
    if (volume && isIn(volume, place)) return volume;
    throw refusal("InvalidVolume.NotFound", `The volume '${id}' does not exist.`);
  }

  const page = pager(ec2);

  function DescribeVolumes(input: DescribeVolumesRequest, place: Place) {
    const matches = compileFilters(input.Filters ?? [], VOLUME_FIELDS);
    if (input.VolumeIds && input.MaxResults) {
      throw refusal("InvalidParameterCombination", "The parameter volumeSet cannot be used with maxResults");
    }
    const named = input.VolumeIds?.map((id) => volumeOf(id, place));
    if (named) return { volumeSet: named.filter(matches).map(volumeXml) };
    const listed = (each: Ec2Volume) => isIn(each, place) && matches(each) && (!each.managedBy || showsManaged(input));
    const { items, nextToken } = page(ec2.volumes.values(), listed, input, 500);
    return { volumeSet: items.map(volumeXml), nextToken };
  }

  function DescribeSnapshots(input: DescribeSnapshotsRequest, place: Place) {
    const matches = compileFilters(input.Filters ?? [], SNAPSHOT_FIELDS);
    const owners = input.OwnerIds?.map((owner) => (owner === "self" ? place.account : owner));
    // Another account's snapshot stands for one that it has shared.
    const visible = (snapshot: Ec2Snapshot) =>
      snapshot.region === place.region &&
      (owners?.includes(snapshot.account) ?? true) &&
      (ec2.snapshotLagMs === 0 || snapshot.startedAt + ec2.snapshotLagMs <= ec2.now());
    const named = input.SnapshotIds?.map((id) => {
      const snapshot = ec2.snapshots.get(id);
      if (snapshot && visible(snapshot)) return snapshot;
      throw refusal("InvalidSnapshot.NotFound", `The snapshot '${id}' does not exist.`);
    });
    if (named) return { snapshotSet: named.filter(matches).map(snapshotXml) };
    const { items, nextToken } = page(ec2.snapshots.values(), (each) => visible(each) && matches(each), input, 1000);
    return { snapshotSet: items.map(snapshotXml), nextToken };
  }

  function CreateSnapshot({ VolumeId, Description, TagSpecifications = [] }: CreateSnapshotRequest, place: Place) {
    const volume = volumeOf(VolumeId, place);
    if (volume.state !== "available" && volume.state !== "in-use") {
      throw refusal("IncorrectState", `The volume '${volume.id}' is '${volume.state}'.`);
    }
    if (TagSpecifications.some(({ ResourceType }) => ResourceType !== "snapshot")) {
      throw refusal("InvalidParameterValue", "That is not a valid taggable resource type for this operation.");
    }
    if (ec2.snapshotsOf(volume).some(({ startedAt }) => ec2.now() - startedAt < SNAPSHOT_INTERVAL_MS)) {
      const message = "The maximum per volume CreateSnapshot request rate has been exceeded.";
      throw refusal("SnapshotCreationPerVolumeRateExceeded", message);
    }
    const tags = withTags({}, TagSpecifications[0]?.Tags);
    return snapshotXml(ec2.addSnapshot(volume, { tags, description: Description }));
  }

  /** A snapshot that is still pending does not stop it. */
  function DeleteVolume({ VolumeId }: DeleteVolumeRequest, place: Place) {
    const volume = volumeOf(VolumeId, place);
    if (volume.state === "in-use") {
      throw refusal("VolumeInUse", `Volume ${volume.id} is currently attached to ${volume.attachments[0]?.instanceId}`);
    }
    if (volume.state !== "available" && volume.state !== "error") {
      throw refusal("IncorrectState", `The volume '${volume.id}' is '${volume.state}'.`);
    }
    ec2.delete(volume);
    return { return: true };
  }

  /** All or nothing. */
  /** One unknown id fails them all. */
  function taggable(ids: string[], place: Place): { tags: Record<string, string> }[] {
    if (ids.length === 0) throw refusal("MissingParameter", "The request must contain the parameter resourceIdSet");
    const snapshotOf = (id: string) => {
      const snapshot = ec2.snapshots.get(id);
      if (snapshot?.region === place.region) return snapshot;
      throw refusal("InvalidSnapshot.NotFound", `The snapshot '${id}' does not exist.`);
    };
    return ids.map((id) => {
      if (id.startsWith("snap-")) return snapshotOf(id);
      if (!/^(i|eni|lt)-/.test(id)) return volumeOf(id, place);
      const item = network.instances.get(id) ?? network.interfaces.get(id) ?? network.templates.get(id);
      if (item && isIn(item, place)) return item;
      throw refusal("InvalidID.NotFound", `The ID '${id}' does not exist`);
    });
  }

  function DeleteTags({ Resources = [], Tags = [] }: CreateTagsRequest, place: Place) {
    for (const { tags } of taggable(Resources, place)) for (const { Key = "" } of Tags) delete tags[Key];
    return { return: true };
  }

  function CreateTags({ Resources = [], Tags }: CreateTagsRequest, place: Place) {
    const resources = taggable(Resources, place);
    const tagged = resources.map((resource) => ({ resource, tags: withTags(resource.tags, Tags) }));
    for (const { resource, tags } of tagged) resource.tags = tags;
    return { return: true };
  }

  function DescribeTags(input: DescribeTagsRequest, place: Place) {
    const matches = compileFilters<Tagged>(input.Filters ?? [], { "resource-id": ({ id }) => [id] });
    const { vpcs, subnets, groups, rules, interfaces, instances, templates } = network;
    const tables = [ec2.volumes, ec2.snapshots, vpcs, subnets, groups, rules, interfaces, instances, templates];
    const all = tables.flatMap((table): Tagged[] => [...table.values()]);
    const { items, nextToken } = page(all, (each) => isIn(each, place) && matches(each), input, 1000);
    return {
      tagSet: items.flatMap(({ id, tags }) => (tagSet(tags) ?? []).map((tag) => ({ resourceId: id, ...tag }))),
      nextToken,
    };
  }

  const buckets = new Map<string, FaultHook>();
  const admit =
    (name: string, handler: Handler): Handler =>
    (input, context) => {
      ec2.settle();
      network.settle();
      const key = `${context.account} ${context.region} ${name}`;
      const perSecond = name.startsWith("Describe") ? 20 : name === "CreateTags" ? 10 : 5;
      if (!buckets.has(key)) buckets.set(key, rateLimit(perSecond, BUCKET_SIZE));
      if (ec2.rateLimits && buckets.get(key)!({ at: ec2.now() } as Call)) {
        throw new AwsError(503, "RequestLimitExceeded", "Request limit exceeded.");
      }
      return handler(input, context);
    };
  const handlers = {
    DescribeVolumes,
    DescribeSnapshots,
    CreateSnapshot,
    DeleteVolume,
    CreateTags,
    DescribeTags,
    DeleteTags,
    ...networkHandlers(network, page),
  };

  return {
    name: "ec2",
    failures: {
      unknownKey: [401, "AuthFailure"],
      badSignature: [401, "AuthFailure"],
      misdated: [401, "AuthFailure"],
      expired: [400, "RequestExpired"],
      denied: [403, "UnauthorizedOperation"],
      throttled: [503, "RequestLimitExceeded"],
      unavailable: [503, "Unavailable"],
    },
    ...ec2Query(Object.fromEntries(Object.entries(handlers).map(([name, handler]) => [name, admit(name, handler)]))),
  };
}
