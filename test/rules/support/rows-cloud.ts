import { cloudFormationStackReady } from "../../../provider/resources/cloudformation-stack-ready";
import { eksClusterReady } from "../../../provider/resources/eks-cluster-ready";
import { eksClusterUpgrade } from "../../../provider/resources/eks-cluster-upgrade";
import { orphanDiskGuard } from "../../../provider/resources/orphan-disk-guard";
import { GCE_PROJECT } from "../../sandbox";
import type { Obstruction, Place, Row } from "./row";

const clusterReady: Row = {
  resource: eksClusterReady,
  cluster: () => ({ version: "1.33" }),
  logsIn: { checkEndpoint: true },
  inputs: ({ name }) => ({ clusterName: name, stableFor: "0s", checkEndpoint: false }),
  creates: /wait until place-\S+ is ready/,
  holds: ({ cluster }) => cluster.status === "ACTIVE",
  drift: ({ cluster }) => Object.assign(cluster, { version: "1.34" }),
};

const stackOf = ({ world, name }: Place) => world.sandbox.aws.cloudFormation.all.find((each) => each.name === name)!;

const stackReady: Row = {
  resource: cloudFormationStackReady,
  setUp: ({ world, name }) => world.sandbox.aws.cloudFormation.add(name, { status: "CREATE_COMPLETE" }),
  inputs: ({ name }) => ({ stackName: name }),
  creates: /wait until place-\S+ is complete/,
  holds: (place) => stackOf(place).status.endsWith("_COMPLETE"),
  drift: (place) => stackOf(place).enter("UPDATE_IN_PROGRESS").enter("UPDATE_COMPLETE"),
  obstructions: ["ROLLBACK_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "DELETE_FAILED"].map((status) => ({
    what: `a stack in ${status}`,
    cause: (place) => stackOf(place).enter(status as never),
    says: new RegExp(`ended in ${status}`),
  })),
  keepBusy(place) {
    stackOf(place).enter("UPDATE_IN_PROGRESS");
    return () => stackOf(place).enter("UPDATE_COMPLETE");
  },
  remove: (place) => stackOf(place).enter("DELETE_COMPLETE"),
};

const clusterUpgrade: Row = {
  resource: eksClusterUpgrade,
  cluster: ({ sandbox }) => sandbox.aws.eks.at("1.31", ["web"], ["kube-proxy"]),
  logsIn: { checkEndpoint: true },
  setUp({ world }) {
    world.sandbox.aws.eks.updates.take(0);
    world.sandbox.aws.eks.updates.showsAfterMs = 0;
  },
  inputs: ({ name }) => ({ clusterName: name, version: "1.32", stableFor: "0s", checkEndpoint: false }),
  creates: /control plane.*1\.32/,
  holds: ({ cluster: { version, nodegroups, addons } }) =>
    [version, ...nodegroups.map((group) => group.version), ...addons.map((addon) => addon.addonVersion)].every((each) =>
      each?.includes("1.32"),
    ),
  drift: ({ cluster }) => cluster.nodegroups.push({ nodegroupName: "late", version: "1.31" }),
  effects: ({ world, cluster }) => world.sandbox.aws.eks.updates.inWords(cluster),
  writes: [
    [/^upgrade control plane/, /^eks:UpdateClusterVersion$/],
    [/^upgrade node group/, /^eks:UpdateNodegroupVersion$/],
    [/^upgrade add-on/, /^eks:UpdateAddon$/],
  ],
  obstructions: [
    {
      what: "a node group with a custom image",
      cause: ({ cluster }) => cluster.nodegroups.push({ nodegroupName: "own", version: "1.31", amiType: "CUSTOM" }),
      says: /own/,
    },
  ],
  refusal: {
    cause: ({ cluster }) => cluster.nodegroups.push({ nodegroupName: "custom", version: "1.31", amiType: "CUSTOM" }),
    says: /custom/,
  },
};

const volumesOf = ({ world: { sandbox }, name }: Place) => {
  sandbox.aws.ec2.settle();
  return [...sandbox.aws.ec2.volumes.values()].filter(({ tags }) => tags.Name?.startsWith(name));
};
const addVolume = ({ world, name }: Place) => world.sandbox.aws.ec2.add({ name: `${name}-disk`, tags: { of: name } });

const orphanDisks: Obstruction[] = [
  { what: 'an orphan, under "fail"', cause() {}, inputs: { action: "fail" }, says: /place-\S+-disk/ },
  {
    what: "an orphan that is only reported, under requireFree",
    cause() {},
    inputs: { action: "report", requireFree: true },
    says: /place-\S+-disk/,
  },
];

const ebsGuard: Row = {
  resource: orphanDiskGuard,
  variant: "on AWS",
  guard: true,
  setUp: addVolume,
  inputs: ({ name }) => ({
    cloud: "aws",
    names: [`${name}-*`],
    action: "delete",
    minAge: "0s",
    sweepOn: ["up", "destroy"],
  }),
  named: /EBS/,
  creates: /delete disk .*place-\S+-disk/,
  holds: (place) => volumesOf(place).length === 0,
  drift: addVolume,
  writes: [[/^delete disk .*with a snapshot first/, /^ec2:(CreateSnapshot|DeleteVolume)$/]],
  obstructions: orphanDisks,
  effects({ world, name }) {
    const deletions = world.sandbox.aws.ec2.deletions.filter(({ volume }) => volume.tags.of === name);
    return deletions.map(({ snapshots }) => snapshots.map(({ state }) => state));
  },
  destroy: { prepare: addVolume, says: /delete disk .*place-\S+-disk/, done: (place) => volumesOf(place).length === 0 },
  keepBusy({ world }) {
    const { ec2 } = world.sandbox.aws;
    ec2.snapshotMs = 90_000;
    return () => Object.assign(ec2, { snapshotMs: 0 });
  },
};

let disks = 0;
const addDisk = ({ world, name }: Place) => world.sandbox.gce.add(`${name}-disk${++disks}`);

const gceGuard: Row = {
  resource: orphanDiskGuard,
  variant: "on Google Cloud",
  guard: true,
  setUp: addDisk,
  inputs: ({ name }) => ({ cloud: "gcp", project: GCE_PROJECT, names: [`${name}-*`], action: "delete", maxDeletes: 1 }),
  named: new RegExp(GCE_PROJECT),
  creates: /delete disk .*place-\S+-disk/,
  holds: ({ world, name }) => ![...world.sandbox.gce.disks.keys()].some((path) => path.includes(name)),
  drift: addDisk,
  writes: [[/^delete disk .*with a snapshot first/, /^compute\.disks\.(createSnapshot|delete)$/]],
  obstructions: orphanDisks,
  effects: ({ world, name }) =>
    world.sandbox.gce.deletions
      .filter(({ disk }) => disk.name?.startsWith(name))
      .map(({ snapshots }) => snapshots.length),
  refusal: { cause: (place) => [addDisk(place), addDisk(place)], says: /maxDeletes/ },
};

export const cloudRows = [clusterReady, stackReady, clusterUpgrade, ebsGuard, gceGuard];
