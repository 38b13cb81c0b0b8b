import { type Cause, losesForeignTags, markedCause, markKey } from "../../aws/drain-mark";
import { findKeepTag } from "../../core/keep";
import type { Target } from "../../kubernetes/discovery";
import { declaredKeepTag } from "./balancer-settings";
import { type Drainable, keepLabelOf, nameOf } from "./objects";
import { belongsTo, hasBalancerFinalizer, isAutoMode, isMadeByController, keepersOf, needs } from "./relations";
import { type Basis, holdingInWords } from "./state";

const AUTO_MODE_POOLS = ["general-purpose", "system"];
const BALANCER_KINDS = ["Gateway", "Ingress", "Service"];

export interface Keep {
  readonly reason: string;
  readonly cause: Cause;
}

export interface Verdicts {
  /** In the order of deletion. */
  readonly remove: readonly Drainable[];
  /** What the user has asked to keep, and what that needs. It must outlive the cluster. */
  readonly kept: ReadonlyMap<Drainable, Keep>;
  /** What the drain must not delete for Auto Mode's sake, with the reason. It ends with the cluster. */
  readonly left: ReadonlyMap<Drainable, string>;
}

/** Decides what a drain deletes. An object that holds nothing in AWS is in no list. */
export function verdicts(basis: Basis, exclude: readonly Target[]): Verdicts {
  const { objects } = basis;
  const holders = objects.filter(hasBalancerFinalizer);
  const candidates = objects.filter((object) => {
    if (!BALANCER_KINDS.includes(object.type.kind) || hasBalancerFinalizer(object)) return true;
    // Other Gateway controllers, such as Istio, get their load balancer through a Service that they create.
    return object.type.kind === "Gateway" && holders.some((holder) => belongsTo(holder, object));
  });

  const withNeeds = (fate: string, whyOwn: (object: Drainable) => string | undefined): Map<Drainable, string> => {
    const reasons = new Map<Drainable, string>();
    for (const object of objects) {
      const reason = whyOwn(object);
      if (reason) reasons.set(object, reason);
    }
    // A Map's iteration reaches the entries that are added during it, so this follows each chain to its end.
    for (const object of reasons.keys()) {
      for (const other of candidates) {
        if (!reasons.has(other) && needs(object, other))
          reasons.set(other, `${nameOf(object)} is ${fate}, and needs it`);
      }
    }
    return reasons;
  };
  const excluded = withNeeds("kept", (object) =>
    exclude.some((target) => isTarget(object, target)) ? "it is in exclude" : undefined,
  );
  const marked = withNeeds("kept", (object) => whyMarked(object, basis));
  const ofAutoMode = withNeeds("left", whyLeftToAutoMode);

  const found = { remove: [] as Drainable[], kept: new Map<Drainable, Keep>(), left: new Map<Drainable, string>() };
  for (const object of candidates) {
    const [reason, leftFor] = [excluded.get(object) ?? marked.get(object), ofAutoMode.get(object)];
    const cause = hasFleetingTag(object, basis) ? "tag" : excluded.has(object) ? "exclude" : "label";
    if (reason) found.kept.set(object, { reason, cause });
    else if (leftFor) found.left.set(object, leftFor);
    else found.remove.push(object);
  }
  return found;
}

function whyMarked(object: Drainable, basis: Basis): string | undefined {
  const label = keepLabelOf(object);
  if (label) return `it is marked ${label}`;
  const declared = declaredKeepTag(object, basis);
  if (declared) return `its load balancer is tagged ${declared}`;
  for (const holding of basis.holdings.get(object.metadata.uid) ?? []) {
    const [subject, keepTag] = [`its ${holdingInWords(holding)}`, findKeepTag(holding.tags)];
    if (keepTag) return `${subject} is tagged ${keepTag} in AWS`;
    if (markedCause(holding.tags) === "tag") {
      return `${subject} has the tag ${markKey(holding.tags)}, which stands for a keep tag that a drain saw in AWS`;
    }
  }
  return undefined;
}

/** Whether a keep tag was set only in AWS, where the controller will remove it. The mark must then stand in for it. */
function hasFleetingTag(object: Drainable, basis: Basis): boolean {
  const holdings = basis.holdings.get(object.metadata.uid) ?? [];
  if (!holdings.some(({ tags }) => losesForeignTags(tags) && findKeepTag(tags))) return false;
  // The tag may also come from the annotation of another Ingress of the group.
  return ![object, ...keepersOf(object, basis.objects)].some((each) => declaredKeepTag(each, basis));
}

/**
 * The API version is not compared. An object is served under several, and a wrong one in `exclude` must not get it
 * deleted. Nor must capital letters, which no object of these kinds has in its name.
 */
export function isTarget({ type, metadata }: Drainable, { kind, name, namespace = "default" }: Target): boolean {
  const inNamespace = !type.namespaced || metadata.namespace === namespace;
  return type.kind === kind && inNamespace && metadata.name === name.trim().toLowerCase();
}

function whyLeftToAutoMode(object: Drainable): string | undefined {
  const { name, labels = {} } = object.metadata;
  const { kind } = object.type;
  if (!isAutoMode(object)) return undefined;
  if (kind === "TargetGroupBinding" && !isMadeByController(object)) {
    return "Auto Mode would delete its target group, which no controller made";
  }
  const builtInNames = kind === "NodePool" ? AUTO_MODE_POOLS : kind === "NodeClass" ? ["default"] : undefined;
  const isBuiltIn = builtInNames && (builtInNames.includes(name) || labels["app.kubernetes.io/managed-by"] === "eks");
  return isBuiltIn ? "it is built into Auto Mode" : undefined;
}
