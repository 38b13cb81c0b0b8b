import { isRecord } from "../../core/values";
import type { Location } from "../../kubernetes/discovery";
import { selects } from "../../kubernetes/objects";
import type { Webhook } from "../../kubernetes/webhooks";
import type { Check } from "./checks";

export type Labels = Readonly<Record<string, unknown>>;

/** A check whose kind the cluster serves. */
export interface LocatedCheck extends Check {
  readonly location: Location;
  /** Unset if no webhook asks for them, or the caller may not read them. */
  readonly namespaceLabels?: Labels | undefined;
}

/** Whether the API server would call the hook for this create. `matchConditions` are taken to match. */
export function reaches(check: LocatedCheck, hook: Webhook): boolean {
  const labels = check.location.resource === "namespaces" ? labelsOf(check) : check.namespaceLabels;
  return matchesObject(check, hook) && (!labels || selects(hook.namespaceSelector, labels));
}

/** As `reaches`, but for the namespace's labels, so the answer does not depend on the caller's rights. */
export function matchesObject(check: LocatedCheck, { rules, matchPolicy, objectSelector }: Webhook): boolean {
  const { target, resource, namespace } = check.location;
  const [version = "", group = ""] = target.apiVersion.split("/").reverse();
  const has = (list: readonly string[] | undefined, value: string): boolean =>
    list?.some((item) => item === value || item === "*" || item === "*/*") ?? false;
  const matches = rules.some(
    ({ operations, apiGroups, apiVersions, resources, scope = "*" }) =>
      has(operations, "CREATE") &&
      has(apiGroups, group) &&
      (matchPolicy === "Equivalent" || has(apiVersions, version)) &&
      has(resources, resource) &&
      has([scope], namespace ? "Namespaced" : "Cluster"),
  );
  return matches && selects(objectSelector, labelsOf(check));
}

export function selectsByNamespace({
  namespaceSelector: { matchLabels = {}, matchExpressions = [] },
}: Webhook): boolean {
  return Object.keys(matchLabels).length + matchExpressions.length > 0;
}

function labelsOf({ manifest }: Check): Labels {
  return isRecord(manifest.metadata?.labels) ? manifest.metadata.labels : {};
}
