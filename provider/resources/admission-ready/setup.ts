import type { V1APIResourceList } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { Aws } from "../../aws/connection";
import { hasPodIdentity } from "../../aws/eks";
import type { Cause } from "../../causes/cause";
import { namespaceRefusals } from "../../cluster/target";
import { MINUTE, SECOND } from "../../core/duration";
import { DeniedError, ignore, Obstacle, recover } from "../../core/errors";
import type { Refusal } from "../../core/plan";
import { digest } from "../../core/values";
import type { KubeClient } from "../../kubernetes/client";
import { apiPath, isBuiltIn, type Location, locate } from "../../kubernetes/discovery";
import { AccessObstacle, isForbidden } from "../../kubernetes/errors";
import type { KubeObject } from "../../kubernetes/objects";
import { ConnectionObstacle } from "../../kubernetes/transport";
import { listConfigurations, type Webhook } from "../../kubernetes/webhooks";
import { type Api, parseApi, serves, whyNotServed } from "./apis";
import { type Association, type Check, givenChecks } from "./checks";
import { CONTROLLERS } from "./controllers";
import {
  digestOf,
  type LocatedCheck,
  matchesObject,
  reaches,
  requiredHooks,
  selectsByNamespace,
  serviceProblems,
  skippedChecks,
} from "./hooks";
import type { AdmissionRun, Memory } from "./schema";

const NAMESPACE_MAX_AGE = 5 * SECOND;
const ASSOCIATION_MAX_AGE = 2 * SECOND;

/** All that reads can tell. Only dry runs can tell the rest. */
export interface AdmissionSetup {
  /** Those whose kind is served. Each of the others is among `problems`. */
  readonly checks: readonly LocatedCheck[];
  readonly apis: readonly Api[];
  /** The webhooks that the arguments name or that a manifest matches. Unset if the caller may not list webhooks. */
  readonly hooks: readonly Webhook[] | undefined;
  readonly problems: readonly Cause[];
  readonly refusals: readonly Refusal[];
  readonly memory: Memory;
}

/** `mayList: false` saves a caller that has just been denied that list from being denied again. */
export async function readSetup(client: KubeClient, run: AdmissionRun, mayList = true): Promise<AdmissionSetup> {
  const { args, runtime } = run;
  const controllers = [...new Set(args.controllers)].map((name) => CONTROLLERS[name]);
  const needsHooks = args.webhooks.length + controllers.length > 0;
  const listing = mayList || needsHooks ? listConfigurations(client) : undefined;
  const [configurations, associations] = await Promise.all([
    needsHooks ? listing : listing?.catch(ignore(isForbidden)),
    readAssociations(run),
  ]);
  const all = configurations?.flatMap((each) => each.hooks);
  const required = requiredHooks(configurations ?? [], args);

  const apis = [...args.apis, ...controllers.flatMap((each) => each.apis)].map(parseApi);
  const readyMade = controllers.flatMap((each) => each.checks).map((check) => ({ ...check, readyMade: true }));
  const wanted = [...givenChecks(args, associations), ...readyMade].filter(
    ({ onlyWith }) => !onlyWith || all?.some(({ name }) => name === onlyWith),
  );
  const [served, located, withoutEndpoint] = await Promise.all([
    Promise.all(apis.map((api) => isServed(client, api))),
    Promise.all(wanted.map((check) => locateCheck(client, check, all ?? []))),
    serviceProblems(client, required.hooks),
  ]);
  const unserved = [
    ...apis.filter((_, at) => !served[at]),
    ...wanted.filter((_, at) => !located[at]).map((check) => check.manifest),
  ];
  const causes = await Promise.all(unserved.map((api) => whyNotServed(client, runtime, api)));

  const found = located.filter((check) => check !== undefined);
  const hooks = all?.filter(
    (hook) => required.hooks.includes(hook) || found.some((check) => matchesObject(check, hook)),
  );
  const checks = found.filter(
    (check) => !check.onlyWith || hooks?.some((hook) => hook.name === check.onlyWith && reaches(check, hook)),
  );
  return {
    checks,
    apis,
    hooks,
    problems: [...causes, ...required.problems, ...withoutEndpoint, ...skippedChecks(checks, required.hooks)],
    refusals: found.flatMap(({ argument, location }) =>
      argument ? namespaceRefusals(location, run, `${argument}.metadata.namespace`) : [],
    ),
    memory: { endpoint: digest(client.endpoint.server.href), webhooks: hooks?.map(digestOf).sort() },
  };
}

/** With a kubeconfig there is no EKS to ask. */
async function readAssociations(run: AdmissionRun): Promise<Association[]> {
  const { clusterName, podIdentities } = run.args;
  if (!clusterName || podIdentities.length === 0) return [];
  const aws = await Aws.connect(run);
  const denied = aws.shared(["pod-identities-denied", clusterName], () => ({ until: 0 }));
  const { clock } = run.runtime;
  const ifDenied = recover(DeniedError, (): Association => {
    denied.until = clock.now() + MINUTE;
    return "denied";
  });
  // Each denial is an event in CloudTrail, and the setup is read twice a second.
  if (clock.now() < denied.until) return podIdentities.map(() => "denied");
  return Promise.all(
    podIdentities.map((each) => hasPodIdentity(aws, clusterName, each, ASSOCIATION_MAX_AGE).catch(ifDenied)),
  );
}

async function isServed(client: KubeClient, api: Api): Promise<boolean> {
  return serves(await client.document<V1APIResourceList>(apiPath(api.apiVersion), 0).catch(unlessApiDown(api)), api);
}

async function locateCheck(
  client: KubeClient,
  check: Check,
  hooks: readonly Webhook[],
): Promise<LocatedCheck | undefined> {
  const location = await locateManifest(client, check).catch(unlessApiDown(check.manifest));
  if (!location) return undefined;
  const located = { ...check, location };
  if (!location.namespace || !hooks.some((hook) => selectsByNamespace(hook) && matchesObject(located, hook)))
    return located;
  const namespace = await client
    .document<KubeObject>(`/api/v1/namespaces/${location.namespace}`, NAMESPACE_MAX_AGE)
    .catch(ignore(isForbidden));
  return { ...located, namespaceLabels: namespace?.metadata.labels };
}

/** As in kubectl, a namespace on a kind that has none is ignored. */
async function locateManifest(client: KubeClient, { manifest }: Check): Promise<Location | undefined> {
  const { apiVersion, kind, metadata: { name = "", namespace } = {} } = manifest;
  const inDefault = await locate(client, { apiVersion, kind, name });
  return inDefault?.namespace ? locate(client, { apiVersion, kind, name, namespace }) : inDefault;
}

/** The API server passes discovery on to an aggregated API, so an error there means that this API is down. */
function unlessApiDown(api: Api): (error: unknown) => undefined {
  const fromCluster = (error: unknown): boolean =>
    error instanceof ConnectionObstacle || error instanceof AccessObstacle;
  return ignore((error) => error instanceof Obstacle && !fromCluster(error) && !isBuiltIn(api));
}
