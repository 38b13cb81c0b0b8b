import type { V1APIResourceList } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import type { Cause } from "../../causes/cause";
import { SECOND } from "../../core/duration";
import { Obstacle, recover } from "../../core/errors";
import type { Runtime } from "../../core/runtime";
import { SharedRead } from "../../core/shared-read";
import { aggregatedApiCause, listAggregatedApis } from "../../kubernetes/api-services";
import type { KubeClient } from "../../kubernetes/client";
import { findDefinition, groupIn, listDefinitionNames } from "../../kubernetes/definitions";
import { isBuiltIn } from "../../kubernetes/discovery";

const CAUSE_MAX_AGE = 5 * SECOND;

export interface Api {
  readonly apiVersion: string;
  readonly kind?: string | undefined;
}

export function parseApi(text: string): Api {
  const [, apiVersion = text, kind] = /^(.+)\/([A-Z].*)$/.exec(text) ?? [];
  return { apiVersion, kind };
}

export function serves(list: V1APIResourceList | undefined, { kind }: Api): boolean {
  return list?.resources?.some((each) => !kind || (each.kind === kind && !each.name.includes("/"))) ?? false;
}

export function notServed({ apiVersion, kind }: Api): Cause {
  const message = `the cluster does not serve ${kind ? `${kind} in ` : ""}${apiVersion}`;
  const spelling = "Check the spelling and case against `kubectl api-resources`";
  if (isBuiltIn({ apiVersion })) return { message, advice: `${spelling}.`, permanent: true };
  return { message, advice: `${spelling}, and that its CustomResourceDefinition or APIService is installed.` };
}

/** `notServed`, with the cause if the caller may read APIServices and CustomResourceDefinitions. */
export async function whyNotServed(client: KubeClient, runtime: Runtime, api: Api): Promise<Cause> {
  if (isBuiltIn(api)) return notServed(api);
  const key = ["api-cause", client.endpoint.server.href, api.apiVersion, api.kind];
  const causes = runtime.shared(key, () => new SharedRead<Cause | undefined>(runtime.clock));
  const unknown = recover(Obstacle, () => undefined);
  const find = async (): Promise<Cause | undefined> =>
    (await aggregatedApiDown(client, api).catch(unknown)) ?? (await namesRefused(client, api).catch(unknown));
  return (await causes.get(CAUSE_MAX_AGE, find)) ?? notServed(api);
}

async function aggregatedApiDown(client: KubeClient, { apiVersion }: Api): Promise<Cause | undefined> {
  const found = (await listAggregatedApis(client)).find((each) => each.apiVersion === apiVersion);
  return found && aggregatedApiCause(client, found);
}

async function namesRefused(client: KubeClient, { apiVersion, kind }: Api): Promise<Cause | undefined> {
  const [group] = apiVersion.split("/");
  const names = (await listDefinitionNames(client)).filter((name) => groupIn(name) === group);
  const definitions = await Promise.all(names.map((name) => findDefinition(client, name)));
  const wanted = definitions.filter(
    (each) =>
      each?.spec.versions.some(({ name }) => `${group}/${name}` === apiVersion) &&
      (!kind || each.spec.names.kind === kind),
  );
  const refusals = wanted.map((each) =>
    each?.status?.conditions?.find(({ type, status }) => type === "NamesAccepted" && status === "False"),
  );
  if (!refusals[0] || refusals.includes(undefined)) return undefined;
  return {
    message: `the names of CustomResourceDefinition ${wanted[0]?.metadata?.name} were not accepted: ${refusals[0].message}`,
    advice: "Rename it, or delete the definition that it conflicts with.",
    permanent: true,
  };
}
