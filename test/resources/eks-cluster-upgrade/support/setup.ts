import { after, before, beforeEach } from "node:test";
import { SECOND } from "../../../../provider/core/duration";
import { eksClusterUpgrade } from "../../../../provider/resources/eks-cluster-upgrade";
import { type Sandbox, startSandbox } from "../../../sandbox";
import type { ClusterState } from "../../../sandbox/aws";
import { Catalogue } from "../../../sandbox/aws/eks-catalogue";
import { readDirectly } from "../../../support/direct-reads";
import { Driver } from "../../../support/driver";
import { commandIn, pasteInto } from "../../../support/printed-commands";
import { SimulatedClock } from "../../../support/simulated-clock";

export const to = (version: unknown, rest = {}) => ({ clusterName: "main", version, checkEndpoint: false, ...rest });

/** Every update from 1.31 to 1.34, with the stand-in's two node groups and three add-ons. */
export const WHOLE_WAY = [
  ["1.32", "coredns v1.11.4-eksbuild.9", "kube-proxy v1.32.0-eksbuild.2", "vpc-cni v1.19.2-eksbuild.10"],
  ["1.33", "coredns v1.11.4-eksbuild.10", "kube-proxy v1.33.0-eksbuild.2"],
  [
    "1.34",
    "coredns v1.12.3-eksbuild.1",
    "kube-proxy v1.34.0-eksbuild.2",
    "vpc-cni v1.20.4-eksbuild.1",
    "vpc-cni v1.21.1-eksbuild.1",
  ],
].flatMap(([version, ...addons]) => [
  `control plane ${version}`,
  `node group system ${version}`,
  `node group web ${version}`,
  ...addons.map((addon) => `add-on ${addon}`),
]);

export function versionsOf({ version, nodegroups, addons }: Partial<ClusterState>) {
  return [version, nodegroups?.map((group) => group.version), addons?.map((addon) => addon.addonVersion)];
}

/** The EKS stand-in on a simulated clock, as new for each test of the file. */
export function useWorld() {
  const clock = new SimulatedClock();
  let sandbox: Sandbox;
  const world = {
    clock,
    upgrade: new Driver(eksClusterUpgrade, { clock }),
    get aws() {
      return sandbox.aws;
    },
    /** Runs the command of the AWS CLI that a message holds. */
    follow: (message: string) => pasteInto(sandbox, commandIn(message, "aws")),
    get eks() {
      return sandbox.aws.eks;
    },
    cluster: (version: string, groups?: string[], addons?: string[]): ClusterState =>
      world.eks.add("main", world.eks.at(version, groups, addons)),
    started: () => world.eks.updates.inWords(),
    /** Refused and repeated ones included. */
    writes: () => world.aws.calls.filter(({ action }) => action.startsWith("eks:Update")),
  };
  before(async () => {
    sandbox = await startSandbox({ kubernetes: false, now: clock.now });
    sandbox.applyEnv();
    readDirectly(sandbox.aws);
  });
  after(() => sandbox.stop());
  beforeEach(() => {
    const { aws, eks } = world;
    for (const list of [eks.all, eks.updates.started, aws.calls]) list.length = 0;
    aws.fault = undefined;
    aws.admin.deny = [];
    eks.pageSize = 100;
    Object.assign(eks.insights, { refreshMs: 0, beginsAfterMs: 0 });
    // Short, because each poll is a real request.
    eks.updates.take(2 * SECOND);
    Object.assign(eks.updates, { showsAfterMs: SECOND, onStart: undefined });
    Object.assign(eks.upgrades, { enforceInsights: false, versionShowsEarly: false, busyUntil: 0 });
    Object.assign(eks.catalogue, new Catalogue());
    world.upgrade = new Driver(eksClusterUpgrade, { clock });
  });
  return world;
}
