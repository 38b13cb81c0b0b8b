/** Ways to make the API server call a webhook that store nothing. Only it can tell whether it reaches one. */
import { callCause, callFailureIn, failedCallCause } from "../causes/calls";
import type { Cause } from "../causes/cause";
import { formatDuration } from "../core/duration";
import { ignore } from "../core/errors";
import { parseJson, valueAt } from "../core/values";
import type { KubeClient } from "../kubernetes/client";
import { findDefinition } from "../kubernetes/definitions";
import { locate } from "../kubernetes/discovery";
import { isForbidden } from "../kubernetes/errors";
import type { KubeObject } from "../kubernetes/objects";
import type { KubeReply } from "../kubernetes/transport";
import type { ServingPod, Webhook } from "../kubernetes/webhooks";
import { type Candidate, matchesResource, reaches } from "../resources/admission-ready/hooks";
import { INGRESS, LOAD_BALANCER_SERVICE, restrictedPod } from "../resources/admission-ready/manifests";
import type { Manifest } from "../resources/admission-ready/schema";

/** `silent` is a request that got no reply, and `unknown` one that shows nothing about the webhook. */
export type CallResult = Cause | "answers" | "silent" | "unknown";

/** The API server's proxy takes the same route to a pod as a webhook's call does, but checks no certificate. */
export async function tryPort(client: KubeClient, pod: ServingPod, deadlineMs: number): Promise<CallResult> {
  const { namespace, name, port } = pod;
  const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/https:${encodeURIComponent(name)}:${port}/proxy/`;
  const reply = await client.tryOnce({ method: "GET", path, deadlineMs });
  const error = reply ? statusMessage(reply) : `no reply in ${formatDuration(deadlineMs)}`;
  if (error === undefined) return reply?.status === 429 ? "unknown" : "answers";
  const failure = reply ? callFailureIn(error) : "timeout";
  if (!["timeout", "refused", "overlay"].includes(failure)) return "unknown";
  return callCause(`the API server cannot reach port ${port} of pod ${namespace}/${name} (${error})`, failure, {
    targetPort: port,
  });
}

/** An object that is stored in another version must be converted to be listed. */
export async function tryConversion(client: KubeClient, collection: string, deadlineMs: number): Promise<CallResult> {
  const reply = await client.tryOnce({ method: "GET", path: `${collection}?limit=1`, deadlineMs });
  if (!reply) return "silent";
  if (reply.status === 200 && valueAt(parseJson(reply.text), ["items", 0])) return "answers";
  return failedCallCause(statusMessage(reply) ?? "") ?? "unknown";
}

/** An aggregated API might ignore the dry run, so only these and custom resources are tried. */
const BUILT_IN_SAMPLES: readonly (readonly [group: string, resource: string, manifest: Manifest])[] = [
  ["", "configmaps", { apiVersion: "v1", kind: "ConfigMap" }],
  ["", "pods", restrictedPod("default", "default")],
  ["", "services", LOAD_BALANCER_SERVICE],
  ["networking.k8s.io", "ingresses", INGRESS],
];

/** An object in the namespace `default` whose create calls the hook. `definitions` are the names of the CRDs. */
export async function sampleFor(
  client: KubeClient,
  hook: Webhook,
  definitions: readonly string[],
): Promise<Candidate | undefined> {
  const builtIn = BUILT_IN_SAMPLES.find(([group, resource]) => matchesResource(hook, group, resource));
  const manifest = builtIn?.[2] ?? (await customSample(client, hook, definitions));
  const location =
    manifest && (await locate(client, { apiVersion: manifest.apiVersion, kind: manifest.kind, name: "" }));
  if (!location) return undefined;
  const namespace =
    location.namespace &&
    (await client.document<KubeObject>("/api/v1/namespaces/default", Infinity).catch(ignore(isForbidden)));
  const namespaceLabels = namespace ? namespace.metadata.labels : { "kubernetes.io/metadata.name": "default" };
  const sample = { manifest, location, namespaceLabels: location.namespace ? namespaceLabels : undefined };
  return reaches(sample, hook) ? sample : undefined;
}

async function customSample(
  client: KubeClient,
  hook: Webhook,
  definitions: readonly string[],
): Promise<Manifest | undefined> {
  const name = definitions.find((each) => {
    const [resource = "", ...group] = each.split(".");
    return matchesResource(hook, group.join("."), resource);
  });
  const { spec } = (name && (await findDefinition(client, name).catch(ignore(isForbidden)))) || {};
  const version = spec?.versions.find(({ storage }) => storage);
  return spec && version && { apiVersion: `${spec.group}/${version.name}`, kind: spec.names.kind, spec: {} };
}

/** `undefined` if no reply comes in time. */
export function dryRun(
  client: KubeClient,
  { manifest, location }: Candidate,
  deadlineMs: number,
  newConnection = true,
): Promise<KubeReply | undefined> {
  const body = { ...manifest, metadata: { generateName: "eks-converge-doctor-" } };
  return client.tryOnce({ method: "POST", path: `${location.collection}?dryRun=All`, body, deadlineMs, newConnection });
}

/** Pure. What the reply to a dry run shows about one of the hooks that it should have called. */
export function resultFor({ name, type, failurePolicy }: Webhook, reply: KubeReply | undefined): CallResult {
  if (!reply) return "silent";
  const message = statusMessage(reply) ?? "";
  const cause = failedCallCause(message);
  if (cause?.message.startsWith(`failed calling webhook "${name}"`)) {
    // A webhook that has been reached may fail on so bare an object, and still work for real ones.
    return callFailureIn(cause.message) === "error" ? "unknown" : cause;
  }
  if (message.startsWith(`admission webhook "${name}" denied`)) return "answers";
  // The schema is checked after the mutating webhooks, and before the validating ones.
  const wasCalled = reply.status === 201 || (reply.status === 422 && type === "mutating");
  return wasCalled && failurePolicy === "Fail" ? "answers" : "unknown";
}

function statusMessage({ text }: KubeReply): string | undefined {
  const body = parseJson(text);
  return valueAt(body, ["kind"]) === "Status" ? String(valueAt(body, ["message"])) : undefined;
}
