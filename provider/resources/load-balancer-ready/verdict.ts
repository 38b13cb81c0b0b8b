import { isIP } from "node:net";
import type { ListedBalancer, Target } from "../../aws/elb";
import type { Intent } from "../../core/run";
import { listOfFew } from "../../core/text";
import { argument, kind } from "../../core/wording";
import type { KubeObject } from "../../kubernetes/objects";
import {
  BEING_DELETED,
  conditionOf,
  done,
  failed,
  isBeingDeleted,
  isConditionStale,
  NOT_OBSERVED,
  pending,
  reasonOf,
  type Verdict,
} from "../../kubernetes/verdict";
import type { BalancerLookup } from "./reader";
import type { Args, Memory, Outputs } from "./schema";

const MAX_REASONS = 3;

const SCHEME_ANNOTATIONS: Readonly<Record<string, string>> = {
  Service: "service.beta.kubernetes.io/aws-load-balancer-scheme",
  Ingress: "alb.ingress.kubernetes.io/scheme",
};

/** The fields of a Service, an Ingress or a Gateway that concern its balancer. */
export interface Exposed extends KubeObject {
  readonly spec?: { readonly type?: string };
  readonly status?: {
    readonly loadBalancer?: { readonly ingress?: readonly { readonly hostname?: string; readonly ip?: string }[] };
    readonly addresses?: readonly { readonly value?: string }[];
  };
}

export interface BalancerVerdict extends Verdict {
  /** The likely cause of a wait that lasts, and what to do. */
  readonly advice?: string;
  /** AWS says that it is setting the balancer up. */
  readonly provisioning?: boolean;
  /** The balancer that was found is the one that the wait will end with, as far as anything shows. */
  readonly keepsBalancer?: boolean;
}

type BalancerIntent = Pick<Intent<Pick<Args, "healthyTargets">, Outputs, Memory>, "args" | "prior">;

export function balancerVerdict(object: Exposed, lookup: BalancerLookup, intent: BalancerIntent): BalancerVerdict {
  if (isBeingDeleted(object)) return BEING_DELETED;
  if (object.kind === "Service" && object.spec?.type !== "LoadBalancer") {
    return failed(`its type is ${object.spec?.type}, so it gets no load balancer. Make its type LoadBalancer first`);
  }
  // Of the three kinds, only a Gateway says which generation its address belongs to.
  if (object.kind === "Gateway" && isConditionStale(object, "Programmed")) return NOT_OBSERVED;
  const address = addressOf(object);
  if (!address) return withoutAddress(object);
  const { balancer, targets, place } = lookup;
  if (!balancer) return withoutBalancer(address, place);
  const outdated = outdatedScheme(object, balancer, intent);
  if (outdated) return outdated;
  const verdict = stateVerdict(balancer) ?? healthVerdict(balancer, targets, intent.args.healthyTargets);
  return { ...verdict, keepsBalancer: verdict.is !== "failed" };
}

function withoutAddress(object: Exposed): BalancerVerdict {
  const unmet = ["Accepted", "Programmed"]
    .flatMap((type) => conditionOf(object, type) ?? [])
    .filter(({ status }) => status !== "True")
    .map((condition) => `${condition.type} is ${condition.status}${reasonOf(condition)}`);
  const advice =
    "If no Event is shown, no controller has taken it on: check its class, and that the load balancer controller runs.";
  return { ...pending(["it has no address yet", ...unmet].join("; ")), state: "no address", advice };
}

function withoutBalancer(address: string, place: string): BalancerVerdict {
  const other = `For a balancer that is not AWS's, use ${kind("ObjectReady")}.`;
  if (isIP(address))
    return { ...pending(`its address ${address} is no hostname`), state: "no hostname", advice: other };
  const advice = `If the balancer was deleted, the controller must make another: see its log. ${other}`;
  return {
    ...pending(`its address is ${address}, and no load balancer in ${place} has that name`),
    state: "not found",
    advice,
  };
}

/**
 * A controller replaces a balancer to change its scheme, and until then the status shows the old one, which is still
 * active. A class can overrule the annotation, so only an annotation that has changed since the last apply counts.
 */
function outdatedScheme(
  object: Exposed,
  balancer: ListedBalancer,
  { prior }: BalancerIntent,
): BalancerVerdict | undefined {
  const wanted = schemeOf(object);
  const hasChanged = prior?.outputs.hostname === balancer.hostname && prior.memory?.scheme !== wanted;
  if (!hasChanged || wanted === "" || wanted === balancer.scheme) return undefined;
  const advice = "The controller has yet to replace the balancer. If it ignores that annotation, take it out.";
  return {
    ...pending(`its annotation now asks for the scheme ${wanted}, and ${balancer.hostname} is ${balancer.scheme}`),
    advice,
  };
}

/** An impaired balancer routes traffic, and the load balancer controller counts it as ready too. */
function stateVerdict({ hostname, state, stateReason: reason }: ListedBalancer): BalancerVerdict | undefined {
  if (state === "active" || state === "active_impaired") return undefined;
  const message = `AWS says that ${hostname} is ${state}${reasonOf({ reason })}`;
  if (state === "failed") return failed(`${message}. Fix the cause, then delete the object and create it again`);
  return { ...pending(message), state, provisioning: state === "provisioning" };
}

/** An instance or a pod counts once, however many ports and target groups it serves. */
function healthVerdict({ hostname }: ListedBalancer, targets: readonly Target[], wanted: number): BalancerVerdict {
  if (wanted === 0) return done(`${hostname} is active`);
  const passes = (target: Target): boolean => target.healthy && !target.unchecked;
  const healthy = new Set(targets.filter(passes).map(({ id }) => id)).size;
  const counts = `${hostname} is active, with ${healthy} of ${wanted} targets healthy`;
  if (healthy >= wanted) return done(counts);
  const byReason = Map.groupBy(
    targets.filter((each) => !passes(each)),
    ({ description }) => description,
  );
  const reasons = [...byReason].map(([description, all]) => `${all.length} ${description}`);
  const advice =
    reasons.length > 0
      ? "Check the health check's port and path, and that the targets' security groups let the balancer in."
      : `No other target is registered. Check that enough pods are ready, or lower ${argument("healthyTargets")}.`;
  const message = [counts, listOfFew(reasons, MAX_REASONS)].filter(Boolean).join("; ");
  return { ...pending(message), state: `${healthy} healthy`, advice };
}

/** The first hostname in the status, or else its first IP address. */
export function addressOf({ status }: Exposed): string | undefined {
  const addresses = [
    ...(status?.loadBalancer?.ingress ?? []).flatMap(({ hostname, ip }) => hostname || ip || []),
    ...(status?.addresses ?? []).flatMap(({ value }) => value || []),
  ];
  return addresses.find((address) => !isIP(address)) ?? addresses[0];
}

/** `internal` or `internet-facing`. It is empty if the object has no such annotation. */
export function schemeOf({ kind, metadata }: Exposed): string {
  return metadata.annotations?.[SCHEME_ANNOTATIONS[kind] ?? ""] ?? "";
}
