import { AccessObstacle } from "../../kubernetes/errors";
import { DISRUPTION_BUDGET, type DrainedKind, type Kind, NODE, POD, settingsFor } from "./kinds";
import { type ClusterApi, servedVersion } from "./objects";

/** Throws unless the caller may drain each of these kinds that the cluster serves. An access review stores nothing. */
export async function checkPermissions(api: ClusterApi, kinds: readonly DrainedKind[], force: boolean): Promise<void> {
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
