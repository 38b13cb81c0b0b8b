/**
 * Which objects need which. An object offers some keys and wants others, and needs whatever offers a key that it wants.
 * No pair of objects is ever compared, so following the relations takes linear time.
 */
import { indexBy } from "../../core/values";
import { APPLICATION, FLUX_KINDS, GATEWAY_GROUP, NAMESPACE } from "./kinds";
import { type AnyObject, type Drainable, type Reference, uidOf } from "./objects";
import { groupFinalizersOf, hostnamesOf, nodeClassOf, STACK_LABEL } from "./signatures";

type Key = string;

function keyOf({ kind = "", namespace = "", name }: Reference): Key {
  return `${kind.toLowerCase()} ${namespace}/${name}`;
}

/** A kind that the user has named may be called as one of the drain's own is, as Knative's Service is. */
function nameKey({ type, metadata: { namespace, name } }: AnyObject): Key[] {
  return type.metadataOnly ? [] : [keyOf({ kind: type.kind, namespace, name })];
}

export function namespaceKey(name: string | undefined): Key {
  return keyOf({ kind: NAMESPACE.kind, name });
}

/** The keys by which other objects refer to this one. */
export function identityOf(object: Drainable): Key[] {
  const className = object.spec?.gatewayClassName;
  const ofClass = className ? [`Gateways of ${className}`] : [];
  return [uidOf(object), ...nameKey(object), ...groupFinalizersOf(object), ...ofClass];
}

/** The objects that this one exists for: deleting them deletes it, and it is created again while they exist. */
export function parentsOf({ type, metadata: { labels = {}, ownerReferences = [], namespace } }: Drainable): Key[] {
  const owners = ownerReferences.map(({ uid }) => uid);
  const named = (kind: string, name: string | undefined, where?: string): Key[] =>
    name ? [keyOf({ kind, namespace: where, name })] : [];
  if (type.kind === "NodeClaim") return [...owners, ...named("NodePool", labels["karpenter.sh/nodepool"])];
  if (type.kind !== "Service") return owners;
  // Envoy Gateway keeps its Services in a namespace of its own, where they can have no Gateway as their owner.
  const envoy = (part: string): string | undefined => labels[`gateway.envoyproxy.io/owning-${part}`];
  const ofEnvoy = named("Gateway", envoy("gateway-name"), envoy("gateway-namespace"));
  // With merged Gateways, one Service serves the whole class.
  if (ofEnvoy.length === 0 && envoy("gatewayclass")) ofEnvoy.push(`Gateways of ${envoy("gatewayclass")}`);
  return [...owners, ...ofEnvoy, ...named("Gateway", labels["gateway.networking.k8s.io/gateway-name"], namespace)];
}

/** Gives a function that finds an object's parents and, as far as those are among `objects`, their owners, nearest first. */
export function ancestorsAmong(objects: readonly Drainable[]): (object: Drainable) => Key[] {
  const byUid = new Map(objects.map((object) => [uidOf(object), object]));
  return (object) => {
    const keys = new Set(parentsOf(object));
    for (const key of keys) for (const { uid } of byUid.get(key)?.metadata.ownerReferences ?? []) keys.add(uid);
    return [...keys];
  };
}

/** The object or the Ingress group for which a controller made this binding. */
export function stackOfBinding({ type, metadata: { labels = {} } }: Drainable): Key[] {
  if (type.wave !== "target group bindings") return [];
  return Object.entries(labels).flatMap(([label, value]) => {
    const kind = STACK_LABEL.exec(label)?.[1];
    if (!kind) return [];
    // The stack of an Ingress group has the group's name.
    if (label.endsWith("/stack")) return `group.${label.replace(/stack$/, "")}${value}`;
    return keyOf({ kind, namespace: labels[`${label}space`], name: value });
  });
}

/** The Gateways that a route is attached to. */
export function gatewaysOf({ spec, metadata }: Drainable): Key[] {
  return (spec?.parentRefs ?? []).flatMap(
    ({ group = GATEWAY_GROUP, kind = "Gateway", namespace = metadata.namespace, name }) =>
      group === GATEWAY_GROUP && kind === "Gateway" ? keyOf({ kind, namespace, name }) : [],
  );
}

/** What a binding, a route or an accelerator carries traffic for. Neither side works without the other. */
function attachmentsOf(object: Drainable): Key[] {
  const { spec, metadata } = object;
  const endpoints = (spec?.listeners ?? []).flatMap(({ endpointGroups = [] }) =>
    endpointGroups.flatMap((group) => group.endpoints ?? []),
  );
  const backend = spec?.serviceRef ? [{ type: "Service", name: spec.serviceRef.name, namespace: undefined }] : [];
  const named = [...endpoints, ...backend].flatMap(({ type, namespace = metadata.namespace, name }) =>
    name ? keyOf({ kind: type, namespace, name }) : [],
  );
  return [...named, ...stackOfBinding(object), ...gatewaysOf(object)];
}

/** Flux labels what it deploys. Argo CD's way of marking is configurable, so its Application's own list is used. */
function deployersOf({ type, metadata: { labels = {}, namespace, name } }: Drainable): Key[] {
  const ofFlux = FLUX_KINDS.flatMap(({ kind, group }) => {
    const reference = { kind, namespace: labels[`${group}/namespace`], name: labels[`${group}/name`] };
    return reference.name ? keyOf(reference) : [];
  });
  return [...ofFlux, `deploys ${keyOf({ kind: type.kind, namespace, name })}`];
}

/** The sources from which a Flux object deploys. */
export function sourcesOf({ spec, metadata }: Drainable): Key[] {
  const ofChart = typeof spec?.chart === "object" ? spec.chart?.spec?.sourceRef : undefined;
  return [spec?.sourceRef, spec?.chartRef, ofChart].flatMap((source) =>
    source ? keyOf({ namespace: metadata.namespace, ...source }) : [],
  );
}

function deploymentsOf({ type, status }: Drainable): Key[] {
  return type === APPLICATION ? (status?.resources ?? []).map((each) => `deploys ${keyOf(each)}`) : [];
}

const linkTo = (key: Key): Key => `linked to ${key}`;

function offers(object: Drainable): Key[] {
  const { type, metadata } = object;
  return [
    ...identityOf(object),
    ...[...parentsOf(object), ...attachmentsOf(object)].map(linkTo),
    ...deploymentsOf(object),
    ...(type.kind === "Service" ? hostnamesOf(object) : []),
    // A reference from before Karpenter v1 has no kind.
    ...(type.wave === "node classes" ? [keyOf({ name: metadata.name })] : []),
  ];
}

function wants(object: Drainable): Key[] {
  const { type, metadata, spec } = object;
  const [nodeClass, claim] = [nodeClassOf(object), spec?.claimRef];
  const namespace = metadata.namespace ?? claim?.namespace;
  return [
    ...parentsOf(object),
    ...attachmentsOf(object),
    ...identityOf(object).map(linkTo),
    ...groupFinalizersOf(object),
    ...deployersOf(object),
    ...sourcesOf(object),
    // An Ingress of a proxy in the cluster, such as ingress-nginx, shows the address of the proxy's Service.
    ...(type.kind === "Ingress" ? hostnamesOf(object) : []),
    ...(nodeClass ? [keyOf({ kind: nodeClass.kind, name: nodeClass.name })] : []),
    ...(claim?.uid ? [claim.uid] : []),
    ...(namespace ? [namespaceKey(namespace), `deploys ${namespaceKey(namespace)}`] : []),
  ];
}

/** Whether deleting `other` would delete `object`, stop it from working, or only make it create `other` again. */
export function needs(object: Drainable, other: Drainable): boolean {
  const offered = new Set(offers(other));
  return wants(object).some((key) => offered.has(key));
}

/** All that can be reached from `sources`, each with the object from which it was first reached. */
function follow(
  sources: Iterable<Drainable>,
  keysOf: (object: Drainable) => Key[],
  index: ReadonlyMap<Key, readonly Drainable[]>,
): Map<Drainable, Drainable> {
  const reached = new Map<Drainable, Drainable>();
  const visited = new Set(sources);
  const followed = new Set<Key>();
  // A Set's iteration reaches the entries that are added during it, so this follows each chain to its end.
  for (const object of visited) {
    for (const key of keysOf(object)) {
      if (followed.has(key)) continue;
      followed.add(key);
      for (const other of index.get(key) ?? []) {
        if (!visited.has(other)) reached.set(other, object);
        visited.add(other);
      }
    }
  }
  return reached;
}

/** Gives a function that finds those of `objects` that some sources need, each with the object that needs it. */
export function neededAmong(objects: readonly Drainable[]): (sources: Drainable[]) => Map<Drainable, Drainable> {
  const index = indexBy(objects, offers);
  return (sources) => follow(sources, wants, index);
}

/** Gives a function that finds the others of `objects` that would keep one of some targets if they were kept. */
export function keepersAmong(objects: readonly Drainable[]): (targets: Drainable[]) => Drainable[] {
  const index = indexBy(objects, wants);
  return (targets) => {
    const own = new Set(targets);
    // A NodePool is deleted first and takes its NodeClaims with it, so by their turn one cannot save another.
    const keysOf = (each: Drainable): Key[] => (each.type.wave === "nodes" && !own.has(each) ? [] : offers(each));
    return [...follow(targets, keysOf, index).keys()];
  };
}

/** For each of these Argo CD and Flux objects, the others among them that own or deploy it. */
export function managersAmong<Listed extends Drainable>(objects: readonly Listed[]): Map<Listed, Listed[]> {
  const index = indexBy(objects, (each) => [...identityOf(each), ...deploymentsOf(each)]);
  const managersOf = (object: Listed): Listed[] =>
    [...parentsOf(object), ...deployersOf(object)].flatMap((key) => index.get(key) ?? []);
  return new Map(objects.map((object) => [object, managersOf(object).filter((each) => each !== object)]));
}
