/**
 * The load balancer controller's webhook denies every update of an Ingress whose class, or whose class's parameters,
 * it cannot load. That includes the controller's own removal of its finalizer.
 */

import { Obstacle } from "../../core/errors";
import { mapFewAtOnce } from "../../core/paging";
import { listOfFew } from "../../core/text";
import { KubeError } from "../../kubernetes/errors";
import { type ClusterApi, type Drainable, type ListedObject, nameOf, pathOf } from "./objects";
import { hasFinalizer, isDefaultIngressClass } from "./signatures";

const OF_CONTROLLER = /^(group\.)?ingress\.k8s\.aws\//;
const DRY_RUNS_AT_ONCE = 4;

export interface MissingClass {
  /** Such as `IngressClass alb`. */
  readonly name: string;
  readonly ingresses: readonly Drainable[];
  /** A dry run has shown that the webhook denies an update. */
  readonly denied?: boolean;
}

export function missingClasses(objects: readonly Drainable[], settings: readonly ListedObject[]): MissingClass[] {
  const find = (kind: string, name: string | undefined): ListedObject | undefined =>
    settings.find(({ type, metadata }) => type.kind === kind && metadata.name === name);
  const missingFor = ({ metadata, spec }: Drainable): string | undefined => {
    // With the old annotation, the webhook loads no class.
    if (metadata.annotations?.["kubernetes.io/ingress.class"] !== undefined) return undefined;
    const name = spec?.ingressClassName;
    const found = name ? find("IngressClass", name) : settings.find(isDefaultIngressClass);
    if (!found) return name && `IngressClass ${name}`;
    const { kind, name: parameters } = found.spec?.parameters ?? {};
    return kind === "IngressClassParams" && !find(kind, parameters) ? `${kind} ${parameters}` : undefined;
  };
  const ingresses = objects.filter((each) => hasFinalizer(each, OF_CONTROLLER));
  return [...Map.groupBy(ingresses, missingFor)].flatMap(([name, all]) => (name ? { name, ingresses: all } : []));
}

/** The webhook may be turned off, so a dry run asks it. A caller who may not patch learns nothing. */
export function askWebhook(api: ClusterApi, missing: readonly MissingClass[]): Promise<MissingClass[]> {
  const isDenied = (ingress: Drainable): Promise<boolean> =>
    api.call(async (client) => {
      const path = `${pathOf(ingress)}?dryRun=All`;
      try {
        await client.request({ method: "PATCH", path, body: {}, contentType: "application/merge-patch+json" });
        return false;
      } catch (error) {
        if (!(error instanceof KubeError || error instanceof Obstacle)) throw error;
        return /admission webhook .* denied/.test(error.message);
      }
    });
  return mapFewAtOnce(missing, DRY_RUNS_AT_ONCE, async (each) => {
    const [first] = each.ingresses;
    return { ...each, denied: first !== undefined && (await isDenied(first)) };
  });
}

export function missingClassInWords({ name, ingresses }: MissingClass): string {
  const users = listOfFew(ingresses.map(nameOf), 1);
  return `${name} does not exist, and without it the load balancer controller's webhook denies removing the finalizer of ${users}`;
}

export const MISSING_CLASS_ADVICE = "Create it again, and keep it until the drain has ended.";
