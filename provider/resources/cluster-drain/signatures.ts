/** What each controller writes on the objects that it has taken on. */
import { APPLICATION, AUTO_MODE_GROUP } from "./kinds";
import type { Drainable, Reference } from "./objects";

/** A controller adds its finalizer before it creates a load balancer, and removes it once that is deleted. */
const BALANCER_FINALIZER =
  /^(service\.kubernetes\.io\/load-balancer-cleanup|(service|ingress)\.(k8s\.aws|eks\.amazonaws\.com)\/resources|group\.ingress\.(k8s\.aws|eks\.amazonaws\.com)\/.+|gateway\.k8s\.aws\/(alb|nlb))$/;
/** A controller puts these labels on the bindings that it makes. The first part is the kind that a binding is made for. */
export const STACK_LABEL = /^(ingress|service|gateway)\.(k8s\.aws(\.alb|\.nlb)?|eks\.amazonaws\.com)\/stack(-name)?$/;

export function hasFinalizer({ metadata }: Drainable, pattern: RegExp): boolean {
  return metadata.finalizers?.some((name) => pattern.test(name)) ?? false;
}

export function hasBalancerFinalizer(object: Drainable): boolean {
  return hasFinalizer(object, BALANCER_FINALIZER);
}

/** Whether it is an Application whose deletion also deletes all that it has deployed. */
export function cascades(object: Drainable): boolean {
  return object.type === APPLICATION && hasFinalizer(object, /^resources-finalizer\.argocd\.argoproj\.io/);
}

export function hasAddress({ status }: Drainable): boolean {
  return Boolean(status?.loadBalancer?.ingress?.length || status?.addresses?.length);
}

/** A Service whose finalizer someone has removed still has its load balancer. */
export function holdsBalancer(object: Drainable): boolean {
  return hasBalancerFinalizer(object) || (object.spec?.type === "LoadBalancer" && hasAddress(object));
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
  return `${object.type.kind} ${groupFinalizersOf(object)[0]?.split("/")[1] ?? `${namespace}/${name}`}`;
}

/** The Ingresses of a group share one load balancer, and each has the group's finalizer. */
export function groupFinalizersOf({ metadata }: Drainable): string[] {
  return metadata.finalizers?.filter((name) => name.startsWith("group.ingress.")) ?? [];
}

export function nodeClassOf({ spec }: Drainable): Reference | undefined {
  return spec?.nodeClassRef ?? spec?.template?.spec?.nodeClassRef;
}

export function isAutoMode(object: Drainable): boolean {
  if ([object.type.group, nodeClassOf(object)?.group].includes(AUTO_MODE_GROUP)) return true;
  return object.metadata.finalizers?.some((name) => name.includes(`.${AUTO_MODE_GROUP}/`)) ?? false;
}

/** Whether it is a TargetGroupBinding that no controller made, whose target group is therefore the user's. */
export function isUsersBinding({ type, metadata }: Drainable): boolean {
  return (
    type.wave === "target group bindings" && !Object.keys(metadata.labels ?? {}).some((key) => STACK_LABEL.test(key))
  );
}

export function isDefaultIngressClass({ metadata }: Drainable): boolean {
  return metadata.annotations?.["ingressclass.kubernetes.io/is-default-class"] === "true";
}
