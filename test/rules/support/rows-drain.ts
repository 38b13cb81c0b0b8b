import { clusterDrain } from "../../../provider/resources/cluster-drain";
import { service } from "../../sandbox/kubernetes/controller-objects";
import { Controllers } from "../../sandbox/kubernetes/controllers";
import type { Row } from "./row";

/** A drain sees the whole API server, which all places share, so each place clears what the last one left. */
let controllers: Controllers | undefined;

export const drainRow: Row = {
  resource: clusterDrain,
  cluster: () => ({}),
  logsIn: {},
  neverReplaced: true,
  async setUp({ world: { sandbox }, name, cluster }) {
    await controllers?.reset();
    controllers = new Controllers(sandbox.kubernetes.admin);
    controllers.serve(cluster);
    process.env.EKS_CONVERGE_DRAIN = sandbox.env.EKS_CONVERGE_DRAIN = name;
  },
  inputs: ({ name }) => ({ clusterName: name }),
  creates: /wait for the rights/,
  /** A create leaves no trace but its access reviews. */
  holds: ({ world }) => world.requests.some(({ what }) => what.endsWith("/selfsubjectaccessreviews")),
  drift: ({ cluster }) => Object.assign(cluster, { createdAt: new Date(cluster.createdAt.getTime() + 1000) }),
  writes: [[/^delete Service default\/balanced/, /^DELETE \/api\/v1\/namespaces\/default\/services\/balanced$/]],
  destroy: {
    prepare: () => controllers!.add(service("balanced")),
    says: /delete Service default\/balanced/,
    done: async () => (await controllers!.remaining()).length === 0,
  },
};
