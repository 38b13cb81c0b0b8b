import type { V1LabelSelector, V1Pod } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import type { KubeClient } from "./client";
import type { KubeObject } from "./objects";

const MOST_REASONS = 3;
const LONGEST_REASON = 300;

export async function podsOf(client: KubeClient, workload: KubeObject): Promise<V1Pod[]> {
  const { matchLabels = {}, matchExpressions = [] } =
    (workload as { spec?: { selector?: V1LabelSelector } }).spec?.selector ?? {};
  const terms = [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(({ key, operator, values }) =>
      values?.length
        ? `${key} ${operator.toLowerCase()} (${values.join(",")})`
        : `${operator === "Exists" ? "" : "!"}${key}`,
    ),
  ];
  if (terms.length === 0) return [];
  return client.list(`/api/v1/namespaces/${workload.metadata.namespace}/pods`, { labelSelector: terms.join(",") });
}

/** A container that runs, init containers included. One that waits to restart does not, nor does a sidecar. */
export function isRunning({ spec, status }: V1Pod): boolean {
  const sidecars = (spec?.initContainers ?? [])
    .filter((each) => each.restartPolicy === "Always")
    .map(({ name }) => name);
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  if (containers.length === 0) return status?.phase === "Running";
  return containers.some(({ name, state }) => state?.running && !sidecars.includes(name));
}

/** Why pods are not well, each distinct reason once. */
export function troublesOf(pods: readonly V1Pod[]): string[] {
  const byReason = new Map(pods.map((pod) => [troubleOf(pod), pod.metadata?.name]));
  byReason.delete(undefined);
  return [...byReason]
    .slice(0, MOST_REASONS)
    .map(([reason, name]) => `pod ${name}: ${reason?.slice(0, LONGEST_REASON)}`);
}

function troubleOf({ status = {} }: V1Pod): string | undefined {
  const joined = (...parts: unknown[]): string => parts.filter(Boolean).join(": ").trim();
  for (const { name, state, lastState } of [
    ...(status.initContainerStatuses ?? []),
    ...(status.containerStatuses ?? []),
  ]) {
    const ended = state?.terminated ?? (state?.waiting && lastState?.terminated);
    if (ended && ended.exitCode !== 0) {
      return joined(`${name} exited with ${ended.exitCode}`, state?.waiting?.reason, ended.reason, ended.message);
    }
    if (state?.waiting && state.waiting.reason !== "PodInitializing")
      return joined(name, state.waiting.reason, state.waiting.message);
  }
  if (status.phase === "Succeeded") return undefined;
  const unmet = status.conditions?.find((condition) => condition.status === "False");
  if (status.phase === "Failed") return joined("Failed", status.reason, status.message);
  return unmet && joined(`not ${unmet.type}`, unmet.reason, unmet.message);
}
