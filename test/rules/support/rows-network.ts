import { orphanNetworkGuard } from "../../../provider/resources/orphan-network-guard";
import { clusterIn } from "../../resources/orphan-network-guard/support/setup";
import type { ClusterNetwork } from "../../sandbox";
import type { Place, Row } from "./row";

/** By the place's name: a cluster that EKS has deleted, and the ids of all that it has left. */
const abandoned = new Map<string, { cluster: ClusterNetwork; leftovers: string[] }>();
const at = ({ name }: Place) => abandoned.get(name)!;

function addLeftovers(place: Place): void {
  const { cluster, leftovers } = at(place);
  leftovers.push(cluster.karpenterNode({ groups: [] }).id, cluster.cniInterface({ groups: [] }).id);
}

const allGone = (place: Place) => at(place).leftovers.every((id) => !at(place).cluster.network.exists({ id }));

export const networkRow: Row = {
  resource: orphanNetworkGuard,
  guard: true,
  setUp(place) {
    const cluster = clusterIn(place.world.sandbox.aws.network, place.name);
    cluster.deleteControlPlane();
    abandoned.set(place.name, { cluster, leftovers: [] });
    addLeftovers(place);
  },
  inputs: (place) => ({
    clusterName: place.name,
    vpcId: at(place).cluster.vpc.id,
    action: "delete",
    sweepOn: ["up", "destroy"],
  }),
  creates: /delete instance i-/,
  holds: allGone,
  drift: addLeftovers,
  writes: [
    [/^delete instance/, /^ec2:TerminateInstances$/],
    [/^delete network.interface/, /^ec2:DeleteNetworkInterface$/],
  ],
  obstructions: [
    { what: 'a leftover, under "fail"', cause() {}, inputs: { action: "fail" }, says: /there are leftovers/ },
    { what: "too many leftovers", cause() {}, inputs: { maxDeletes: 1 }, says: /maxDeletes/ },
  ],
  effects: (place) =>
    at(place).leftovers.map((id) => at(place).cluster.network.deletions.filter((each) => each === id).length),
  destroy: { prepare: addLeftovers, says: /delete instance i-/, done: allGone },
  keepBusy({ world }) {
    const { network } = world.sandbox.aws;
    network.shutdownMs = 90_000;
    return () => Object.assign(network, { shutdownMs: 0 });
  },
  remove: (place) => at(place).cluster.network.vpcs.delete(at(place).cluster.vpc.id),
};
