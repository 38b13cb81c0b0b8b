import { AUTO_MODE_GROUP } from "./kinds";
import type { Drainable, Reference } from "./objects";

/** A controller adds its finalizer before it creates a load balancer, and removes it once that is deleted. */
const BALANCER_FINALIZER =
  /^(service\.kubernetes\.io\/load-balancer-cleanup|(service|ingress)\.(k8s\.aws|eks\.amazonaws\.com)\/resources|group\.ingress\.(k8s\.aws|eks\.amazonaws\.com)\/.+|gateway\.k8s\.aws\/(alb|nlb))$/;
/**
 * A controller puts these labels on the bindings that it makes. The first part is the kind that a binding is made for.
 */
const STACK_LABEL = /^(ingress|service|gateway)\.(k8s\.aws(\.alb|\.nlb)?|eks\.amazonaws\.com)\/stack(-name)?$/;

export function hasBalancerFinalizer({ metadata }: Drainable): boolean {
  return metadata.finalizers?.some((name) => BALANCER_FINALIZER.test(name)) ?? false;
}

/** The DNS names of the object's load balancer. */
export function hostnamesOf({ status }: Drainable): string[] {
  const names = [
    ...(status?.loadBalancer?.ingress ?? []).map(({ hostname }) => hostname),
    ...(status?.addresses ?? []).map(({ value }) => value),
  ];
  return names.flatMap((name) => name?.toLowerCase() ?? []);
}

/** The object as its controller names it in the tags of its load balancer. */
export function stackOf(object: Drainable): string {
  const { namespace, name } = object.metadata;
  return `${object.type.kind} ${groupFinalizerOf(object)?.split("/")[1] ?? `${namespace}/${name}`}`;
}

/** The Ingresses of a group share one load balancer, and each has the group's finalizer. */
function groupFinalizerOf({ metadata }: Drainable): string | undefined {
  return metadata.finalizers?.find((name) => name.startsWith("group.ingress."));
}

function nodeClassOf({ spec }: Drainable): Reference | undefined {
  return spec?.nodeClassRef ?? spec?.template?.spec?.nodeClassRef;
}

export function isAutoMode(object: Drainable): boolean {
  if ([object.type.group, nodeClassOf(object)?.group].includes(AUTO_MODE_GROUP)) return true;
  return object.metadata.finalizers?.some((name) => name.includes(`.${AUTO_MODE_GROUP}/`)) ?? false;
}

export function isMadeByController({ metadata }: Drainable): boolean {
  return Object.keys(metadata.labels ?? {}).some((key) => STACK_LABEL.test(key));
}

/** Whether `child` exists for `parent`: deleting the parent deletes it, and it is recreated while the parent exists. */
export function belongsTo(child: Drainable, parent: Drainable): boolean {
  const { labels = {}, ownerReferences = [], namespace } = child.metadata;
  const { uid, name } = parent.metadata;
  if (ownerReferences.some((owner) => owner.uid === uid)) return true;
  if (child.type.kind === "NodeClaim") {
    return parent.type.kind === "NodePool" && labels["karpenter.sh/nodepool"] === name;
  }
  if (child.type.kind !== "Service" || parent.type.kind !== "Gateway") return false;
  // Envoy Gateway keeps its Services in a namespace of its own, where they can have no Gateway as their owner.
  const envoy = (part: string): string | undefined => labels[`gateway.envoyproxy.io/owning-gateway-${part}`];
  if (envoy("name") === name && envoy("namespace") === parent.metadata.namespace) return true;
  return labels["gateway.networking.k8s.io/gateway-name"] === name && namespace === parent.metadata.namespace;
}

/** Whether deleting `other` would delete `object`, stop it from working, or only make it create `other` again. */
export function needs(object: Drainable, other: Drainable): boolean {
  if (belongsTo(object, other) || belongsTo(other, object)) return true;
  const group = groupFinalizerOf(object);
  if (group && other.metadata.finalizers?.includes(group)) return true;
  if (other.type.kind === "TargetGroupBinding") return bindsFor(other, object);
  // An Ingress of a proxy in the cluster, such as ingress-nginx, shows the address of the proxy's Service.
  if (object.type.kind === "Ingress" && other.type.kind === "Service") {
    return hostnamesOf(other).some((name) => hostnamesOf(object).includes(name));
  }
  const nodeClass = nodeClassOf(object);
  if (nodeClass) {
    const { name, kind = other.type.kind } = nodeClass;
    return other.type.wave === "node classes" && other.type.kind === kind && other.metadata.name === name;
  }
  // A binding's targets are the endpoints of its Service, and a controller deletes its bindings with their balancer.
  return object.type.kind === "TargetGroupBinding" && bindsFor(object, other);
}

/** The other objects that would keep this one if they were kept. */
export function keepersOf(object: Drainable, objects: readonly Drainable[]): Drainable[] {
  const found = new Set([object]);
  for (const each of found) {
    // A NodePool is deleted first and takes its NodeClaims with it, so by their turn one cannot save another.
    if (each !== object && each.type.wave === "nodes") continue;
    for (const other of objects) if (!found.has(other) && needs(other, each)) found.add(other);
  }
  return [...found].slice(1);
}

function bindsFor(binding: Drainable, { type, metadata: { namespace, name, finalizers = [] } }: Drainable): boolean {
  const { labels = {} } = binding.metadata;
  const backend = type.kind === "Service" && binding.spec?.serviceRef?.name === name;
  if (backend && binding.metadata.namespace === namespace) return true;
  return Object.entries(labels).some(([key, value]) => {
    if (STACK_LABEL.exec(key)?.[1] !== type.kind.toLowerCase()) return false;
    // The stack of an Ingress group has the group's name.
    if (key.endsWith("/stack")) return finalizers.includes(`group.${key.replace(/stack$/, "")}${value}`);
    return value === name && labels[`${key}space`] === namespace;
  });
}
