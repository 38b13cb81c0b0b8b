import { findKeepTag } from "../../core/keep";
import { type Drainable, type ListedObject, nameOf, type Reference } from "./objects";
import { type Basis, holdingInWords } from "./state";

const ATTRIBUTE = "deletion_protection.enabled";
const ATTRIBUTE_ANNOTATIONS = [
  "alb.ingress.kubernetes.io/load-balancer-attributes",
  "service.beta.kubernetes.io/aws-load-balancer-attributes",
];
const TAG_ANNOTATIONS = [
  "alb.ingress.kubernetes.io/tags",
  "service.beta.kubernetes.io/aws-load-balancer-additional-resource-tags",
];

/** The keep tag that the object's annotations or its class's parameters put on its load balancer. */
export function declaredKeepTag(object: Drainable, { settings }: Basis): string | undefined {
  const pairs = TAG_ANNOTATIONS.flatMap((name) => object.metadata.annotations?.[name]?.split(",") ?? []);
  const annotated = pairs.map((pair) => pair.split("=").map((part) => part.trim()));
  const ofClass = parametersOf(object, settings).flatMap(({ spec: { tags = {} } = {} }) =>
    Array.isArray(tags) ? tags.map(({ key, value }) => [key, value]) : Object.entries(tags),
  );
  return findKeepTag(Object.fromEntries([...annotated, ...ofClass].map(([key, value = ""]) => [key, value])));
}

/** The controller parses the value with Go's `strconv.ParseBool`, which takes all of these as true. */
function enablesProtection(key = "", value = ""): boolean {
  return key.trim() === ATTRIBUTE && /^(true|t|1)$/i.test(value.trim());
}

/** Where deletion protection is turned on for the object's load balancer, if it is anywhere. */
export function protectedBy(
  object: Drainable,
  { settings, holdings }: Basis,
  protectedIds: readonly string[],
): string | undefined {
  const annotation = ATTRIBUTE_ANNOTATIONS.find((name) =>
    object.metadata.annotations?.[name]?.split(",").some((pair) => enablesProtection(...pair.split("=", 2))),
  );
  if (annotation) return `its annotation ${annotation}`;
  const parameters = parametersOf(object, settings).find(({ spec }) =>
    spec?.loadBalancerAttributes?.some(({ key, value }) => enablesProtection(key, value)),
  );
  if (parameters) return nameOf(parameters);
  const balancer = holdings.get(object.metadata.uid)?.find(({ id }) => protectedIds.includes(id));
  return balancer && `the attributes of ${holdingInWords(balancer)} in AWS`;
}

function parametersOf({ type, metadata, spec }: Drainable, settings: readonly ListedObject[]): ListedObject[] {
  const named = ({ kind, name, namespace, apiGroup, group = apiGroup }: Reference = {}): ListedObject[] =>
    settings.filter(
      (each) =>
        each.type.kind === kind &&
        each.type.group === (group ?? each.type.group) &&
        each.metadata.name === name &&
        (!each.type.namespaced || each.metadata.namespace === (namespace ?? metadata.namespace)),
    );
  if (type.kind === "Gateway") {
    const classes = named({ kind: "GatewayClass", name: spec?.gatewayClassName ?? "" });
    return [spec?.infrastructure?.parametersRef, ...classes.map((each) => each.spec?.parametersRef)].flatMap((each) =>
      named(each),
    );
  }
  if (type.kind !== "Ingress") return [];
  const name = spec?.ingressClassName ?? metadata.annotations?.["kubernetes.io/ingress.class"];
  const classes = name ? named({ kind: "IngressClass", name }) : settings.filter(isDefaultIngressClass);
  return classes.flatMap((each) => named(each.spec?.parameters));
}

function isDefaultIngressClass({ metadata }: ListedObject): boolean {
  return metadata.annotations?.["ingressclass.kubernetes.io/is-default-class"] === "true";
}
