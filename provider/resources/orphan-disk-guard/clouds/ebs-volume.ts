import type { Snapshot as EbsSnapshot, Volume } from "@aws-sdk/client-ec2";
import type { Disk, Snapshot } from "../disk";

/** Only AWS can write a tag that starts with `aws:`. Its other services mark what they manage with tags of these forms. */
const SERVICE_TAG = /^(aws:|elasticbeanstalk:|(AWS|Amazon)\w*Managed(By)?$|AWSRDSCustom)/i;
/** These say only how an instance was launched, or by whom. */
const INFORMATIVE_TAG = /^aws:(createdBy$|ec2launchtemplate:|ec2:fleet-id$|ec2spot:)/;

export function diskOf(volume: Volume): Disk {
  const tags = Object.fromEntries((volume.Tags ?? []).map(({ Key = "", Value = "" }) => [Key, Value]));
  const attachments = (volume.Attachments ?? []).filter(({ State }) => State !== "detached");
  const service = volume.Operator?.Managed ? (volume.Operator.Principal ?? "an AWS service") : undefined;
  const mark = Object.keys(tags).find((key) => SERVICE_TAG.test(key) && !INFORMATIVE_TAG.test(key));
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
    manager: service ?? (mark && `whatever tagged it ${mark}`),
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

export function snapshotOf({ SnapshotId = "", VolumeId = "", StartTime, State, StateMessage }: EbsSnapshot): Snapshot {
  return {
    id: SnapshotId,
    diskId: VolumeId,
    startedAt: StartTime?.getTime() ?? Number.NaN,
    state: State === "completed" ? "complete" : State === "pending" ? "pending" : "failed",
    problem: StateMessage,
  };
}
