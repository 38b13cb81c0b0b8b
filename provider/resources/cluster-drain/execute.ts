import { ClusterAccess } from "../../cluster/access";
import { Obstacle } from "../../core/errors";
import { KubeError } from "../../kubernetes/errors";
import { type AnyObject, ClusterApi, collectionOf, isTerminating, nameOf } from "./objects";
import { readCluster } from "./observe";
import { checkPermissions } from "./permissions";
import type { DrainRun, Memory, Operation } from "./state";
import { pollWave } from "./wait";

const CHECKING = "checking the rights to drain";

export async function execute(operation: Operation, run: DrainRun): Promise<Memory | undefined> {
  const access = await ClusterAccess.open(run);
  switch (operation.kind) {
    case "check": {
      const api = new ClusterApi(access, CHECKING);
      if (run.goal === "present") await access.retry("waiting for the cluster", async () => undefined);
      await run.wait.retry(CHECKING, () => checkPermissions(api, operation.kinds, run.args.forceEviction));
      return { incarnation: (await readCluster(api, run)).incarnation };
    }
    case "delete":
      return remove(operation.object, access, run);
    case "wait": {
      const phase = `waiting for ${operation.wave[0]?.type.wave} to be removed`;
      return run.wait.until(phase, () => pollWave(new ClusterApi(access, phase), operation.wave, run));
    }
  }
}

/** Deletes the object only as the plan saw it. If it has changed since, the next plan judges it again. */
async function remove(object: AnyObject, access: ClusterAccess, run: DrainRun): Promise<undefined> {
  const { type, metadata } = object;
  const { uid, name } = metadata;
  // An edit to these kinds may turn on deletion protection, so their version is a precondition. The other kinds have no
  // such setting, and their status changes all the time.
  const version = ["Gateway", "Ingress", "Service"].includes(type.kind) ? metadata.resourceVersion : undefined;
  let attempts = 0;
  const deleted = await access.unlessGone(`deleting ${nameOf(object)}`, async (client) => {
    // The last attempt failed a precondition, lost its reply or never arrived. Reading the object tells which.
    if (attempts++ > 0) {
      const fieldSelector = `metadata.name=${name}`;
      const [now] = await client.list<AnyObject>(collectionOf(object), { fieldSelector });
      if (now?.metadata.uid !== uid || isTerminating(now)) return true;
      if (version !== undefined && now.metadata.resourceVersion !== version) return false;
    }
    const body = {
      preconditions: { uid, resourceVersion: version },
      // A NodePool has no finalizer of its own. Foreground deletion keeps it until its NodeClaims are gone.
      propagationPolicy: type.kind === "NodePool" ? "Foreground" : "Background",
    };
    const path = `${collectionOf(object)}/${encodeURIComponent(name)}`;
    await client.request({ method: "DELETE", path, body }, run).catch((error: unknown) => {
      if (!(error instanceof KubeError && error.status === 404)) throw error;
    });
    return true;
  });
  if (deleted === false) throw new Obstacle(`${nameOf(object)} has changed since the plan`);
}
