import { type Cause, losesForeignTags, markedCause, markKey } from "../../aws/drain-mark";
import { LATTICE_FINALIZER } from "../../causes/deletion";
import { findKeepTag } from "../../core/keep";
import { argument } from "../../core/wording";
import type { Target } from "../../kubernetes/discovery";
import { declaredKeepTag } from "./balancer-settings";
import { FLUX_KINDS, GITOPS_KINDS, STATEFUL_SET, VOLUME_CLAIM } from "./kinds";
import { isNamed } from "./named";
import { type Drainable, keepLabelOf, nameOf, uidOf } from "./objects";
import { gatewaysOf, identityOf, keepersAmong, neededAmong, parentsOf } from "./relations";
import type { Args } from "./schema";
import { hasBalancerFinalizer, hasFinalizer, holdsBalancer, isAutoMode, isUsersBinding } from "./signatures";
import { type Basis, holdingInWords } from "./state";

const AUTO_MODE_POOLS = ["general-purpose", "system"];
const NO_FINALIZER = "it has an address but no controller's finalizer, so deleting it would not remove a load balancer";

export interface Keep {
  readonly reason: string;
  readonly cause: Cause;
}

export interface Verdicts {
  readonly remove: readonly Drainable[];
  /** What the user has asked to keep, and what that needs. It must outlive the cluster. */
  readonly kept: ReadonlyMap<Drainable, Keep>;
  /** What the drain must not or cannot remove for another reason, with that reason. It ends with the cluster. */
  readonly left: ReadonlyMap<Drainable, string>;
}

/** Decides what a drain deletes. An object that is not named and holds nothing in AWS is in no list. */
export function verdicts(basis: Basis, args: Pick<Args, "exclude" | "objects" | "namespaces">): Verdicts {
  const { objects, unpruned } = basis;
  const isDrained = drainedAmong(objects);
  const candidates = new Set(
    objects.filter((object) => isDrained(object) || isNamed(object, args) || unpruned.has(uidOf(object))),
  );
  // An unpruned Kustomization or HelmRelease is deleted only while it is suspended, and then takes nothing with it.
  const isHarmless = (each: Drainable): boolean => unpruned.has(uidOf(each)) && FLUX_KINDS.includes(each.type);
  const neededBy = neededAmong(
    objects.filter((each) => (candidates.has(each) || passesOnDeletion(each)) && !isHarmless(each)),
  );
  const withNeeds = (fate: string, whyOwn: (object: Drainable) => string | undefined): Map<Drainable, string> => {
    const reasons = new Map<Drainable, string>();
    for (const object of objects) {
      const reason = whyOwn(object);
      if (reason) reasons.set(object, reason);
    }
    for (const [needed, by] of neededBy([...reasons.keys()]))
      reasons.set(needed, `${nameOf(by)} is ${fate}, and needs it`);
    return reasons;
  };
  const excluded = withNeeds("kept", (object) =>
    args.exclude.some((target) => isTarget(object, target)) ? `it is in ${argument("exclude")}` : undefined,
  );
  const marked = withNeeds("kept", (object) => whyMarked(object, basis));
  const spared = withNeeds("left", (object) => whyLeft(object, basis));
  const hasFleetingTag = fleetingTagsIn(basis);

  const found = { remove: [] as Drainable[], kept: new Map<Drainable, Keep>(), left: new Map<Drainable, string>() };
  for (const object of objects.filter((each) => candidates.has(each) || holdsBalancer(each))) {
    const reason = excluded.get(object) ?? marked.get(object);
    const leftFor = candidates.has(object) ? spared.get(object) : NO_FINALIZER;
    if (reason) {
      const cause = hasFleetingTag(object) ? "tag" : excluded.has(object) ? "exclude" : "label";
      found.kept.set(object, { reason, cause });
    } else if (leftFor) found.left.set(object, leftFor);
    else found.remove.push(object);
  }
  return found;
}

/** Such an object is deleted with its parent, and takes its own children or volume. So a need passes through it. */
function passesOnDeletion({ type, metadata }: Drainable): boolean {
  const isOwned = type.metadataOnly === true && metadata.ownerReferences !== undefined;
  return isOwned || type === STATEFUL_SET || type === VOLUME_CLAIM || GITOPS_KINDS.includes(type);
}

/** Gives the test for whether one of these objects is drained without being named. */
function drainedAmong(objects: readonly Drainable[]): (object: Drainable) => boolean {
  // Other Gateway controllers, such as Istio, get their load balancer through a Service that they create.
  const withService = new Set(objects.filter(hasBalancerFinalizer).flatMap(parentsOf));
  const isServedByAws = (gateway: Drainable): boolean =>
    hasBalancerFinalizer(gateway) ||
    hasFinalizer(gateway, LATTICE_FINALIZER) ||
    identityOf(gateway).some((key) => withService.has(key));
  const gateways = new Set(
    objects.filter((each) => each.type.wave === "Gateways" && isServedByAws(each)).flatMap(identityOf),
  );
  return (object) => {
    switch (object.type.wave) {
      case "routes":
        return hasFinalizer(object, LATTICE_FINALIZER) || gatewaysOf(object).some((key) => gateways.has(key));
      case "Gateways":
        return isServedByAws(object);
      case "Ingresses and Services":
        return hasBalancerFinalizer(object);
      default:
        return object.type.wave !== undefined;
    }
  };
}

function whyMarked(object: Drainable, basis: Basis): string | undefined {
  const label = keepLabelOf(object);
  if (label) return `it is marked ${label}`;
  const declared = declaredKeepTag(object, basis);
  if (declared)
    return `its ${object.type.wave === "accelerators" ? "accelerator" : "load balancer"} is tagged ${declared}`;
  for (const holding of basis.holdings.get(uidOf(object)) ?? []) {
    const [subject, keepTag] = [`its ${holdingInWords(holding)}`, findKeepTag(holding.tags)];
    if (keepTag) return `${subject} is tagged ${keepTag} in AWS`;
    if (markedCause(holding.tags) === "tag") {
      return `${subject} has the tag ${markKey(holding.tags)}, which stands for a keep tag that a drain saw in AWS`;
    }
  }
  return undefined;
}

/**
 * Gives the test for whether an object's keep tag was set only in AWS, where the controller will remove it. The mark
 * must then stand in for it.
 */
function fleetingTagsIn(basis: Basis): (object: Drainable) => boolean {
  let keepersOf: ReturnType<typeof keepersAmong> | undefined;
  return (object) => {
    const holdings = basis.holdings.get(uidOf(object)) ?? [];
    if (!holdings.some(({ tags }) => losesForeignTags(tags) && findKeepTag(tags))) return false;
    keepersOf ??= keepersAmong(basis.objects);
    // The tag may also come from the annotation of another Ingress of the group.
    return ![object, ...keepersOf([object])].some((each) => declaredKeepTag(each, basis));
  };
}

/**
 * The API version is not compared. An object is served under several, and a wrong one in `exclude` must not get it
 * deleted. Nor must capital letters.
 */
export function isTarget({ type, metadata }: Drainable, { kind, name, namespace = "default" }: Target): boolean {
  const inNamespace = !type.namespaced || metadata.namespace === namespace;
  return type.kind === kind && inNamespace && metadata.name.toLowerCase() === name.trim().toLowerCase();
}

function whyLeft(object: Drainable, { deployElsewhere }: Basis): string | undefined {
  if (deployElsewhere.has(uidOf(object))) return "deleting it could delete what it has deployed to another cluster";
  if (!isAutoMode(object)) return undefined;
  if (isUsersBinding(object)) return "Auto Mode would delete its target group, which no controller made";
  const { name, labels = {} } = object.metadata;
  const { kind } = object.type;
  const builtInNames = kind === "NodePool" ? AUTO_MODE_POOLS : kind === "NodeClass" ? ["default"] : undefined;
  const isBuiltIn = builtInNames && (builtInNames.includes(name) || labels["app.kubernetes.io/managed-by"] === "eks");
  return isBuiltIn ? "it is built into Auto Mode" : undefined;
}
