import { ClusterAccess } from "../../cluster/access";
import { AccessObstacle } from "../../kubernetes/errors";
import { remove } from "./delete";
import { DISRUPTION_BUDGET, type DrainedKind, type Kind, NODE, POD, settingsFor } from "./kinds";
import { mark } from "./marks";
import { ClusterApi, servedVersion } from "./objects";
import { readCluster } from "./observe";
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
    case "mark":
      return mark(operation, run);
    case "delete":
      return remove(operation, access, run);
    case "wait": {
      const phase = `waiting for ${operation.wave[0]?.type.wave} to be removed`;
      return run.wait.until(phase, () => pollWave(new ClusterApi(access, phase), operation, run));
    }
  }
}

/** Throws unless the caller may drain each of these kinds that the cluster serves. An access review stores nothing. */
async function checkPermissions(api: ClusterApi, kinds: readonly DrainedKind[], force: boolean): Promise<void> {
  const drained = await served(api, kinds);
  const hasNodes = drained.some(({ kind }) => kind === "NodeClaim");
  const forced = hasNodes && force;
  const read = [...(await served(api, settingsFor(drained))), ...(hasNodes ? [POD, DISRUPTION_BUDGET] : [])];
  const reviews = [
    ...[...drained, ...read, ...(forced ? [NODE] : [])].map((kind) => missingPermission(api, "list", kind)),
    ...[...drained, ...(forced ? [POD] : [])].map((kind) => missingPermission(api, "delete", kind)),
  ];
  const missing = (await Promise.all(reviews)).flat();
  if (missing.length === 0) return;
  const endpoint = await api.call(async (client) => client.endpoint);
  throw new AccessObstacle(403, endpoint, `the caller may not, cluster-wide: ${missing.join(", ")}`);
}

async function served<Of extends Kind>(api: ClusterApi, kinds: readonly Of[]): Promise<Of[]> {
  const versions = await Promise.all(kinds.map((kind) => servedVersion(api, kind)));
  return kinds.filter((_, at) => versions[at] !== undefined);
}

async function missingPermission(api: ClusterApi, verb: string, { group, plural }: Kind): Promise<string[]> {
  const { status } = await api.call((client) =>
    client.request<{ readonly status?: { readonly allowed?: boolean } }>({
      method: "POST",
      path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
      body: { spec: { resourceAttributes: { verb, group, resource: plural } } },
    }),
  );
  return status?.allowed ? [] : [`${verb} ${group ? `${plural}.${group}` : plural}`];
}
