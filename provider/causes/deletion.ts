/** Why an object or a namespace that has been deleted is still there. */

/** VPC Lattice's controller makes a service for each route, and keeps a Gateway for as long as a route names it. */
export const LATTICE_FINALIZER = /^(gateway|httproute|grpcroute|tlsroute)\.k8s\.aws\/resources$/;

const CONTROLLERS: readonly (readonly [finalizer: RegExp, controller: string])[] = [
  [/^finalizers\.fluxcd\.io$/, "Flux"],
  [/^karpenter\./, "Karpenter"],
  [LATTICE_FINALIZER, "VPC Lattice's controller"],
  [/^(group\.)?(aga|elbv2|gateway|ingress|service)\.k8s\.aws\//, "the AWS Load Balancer Controller"],
  [/eks\.amazonaws\.com\//, "Auto Mode"],
  [/^service\.kubernetes\.io\//, "EKS's cloud provider"],
];

export function finalizerAdvice(finalizers: readonly string[]): string {
  const known = CONTROLLERS.find(([pattern]) => finalizers.some((name) => pattern.test(name)));
  return `Check that ${known?.[1] ?? "the controller that owns the finalizer"} still runs and has its rights and a route to what it manages, and read the object's events.`;
}

export const DISCOVERY_FAILURE = "NamespaceDeletionDiscoveryFailure";
export const FINALIZERS_REMAINING = "NamespaceFinalizersRemaining";
export const CONTENT_REMAINING = "NamespaceContentRemaining";

/** The conditions that the namespace controller sets to "True" while it cannot finish, the deepest cause first. */
const FIXES: readonly (readonly [condition: string, fix?: string])[] = [
  [DISCOVERY_FAILURE, "Repair or delete the unavailable aggregated API. No namespace is deleted until then."],
  ["NamespaceDeletionGroupVersionParsingFailure", "Delete the APIService whose group or version is malformed."],
  ["NamespaceDeletionContentFailure", "Clear what refuses the deletion. It is often a webhook that is down."],
  [FINALIZERS_REMAINING],
  [CONTENT_REMAINING, "Find out why those objects remain. A pod stays while its node is unreachable."],
];

export interface DeletedNamespace {
  readonly metadata: { readonly finalizers?: readonly string[] | undefined };
  readonly spec?: { readonly finalizers?: readonly string[] } | undefined;
  readonly status?:
    | {
        readonly conditions?: readonly {
          readonly type?: string;
          readonly status?: string;
          readonly message?: string;
        }[];
      }
    | undefined;
}

export interface NamespaceCause {
  /** The conditions that hold it up, the deepest cause first. */
  readonly blocking: readonly { readonly type: string; readonly message: string }[];
  readonly ownFinalizers: readonly string[];
  readonly advice: string;
}

export function namespaceCause({ metadata, spec, status }: DeletedNamespace): NamespaceCause {
  const blocking = FIXES.flatMap(([type, fix]) => {
    const condition = status?.conditions?.find((each) => each.type === type && each.status === "True");
    if (!condition) return [];
    const { message = type } = condition;
    return [{ type, message, advice: fix ?? finalizerAdvice(message.match(/\S+(?= in \d+ resource)/g) ?? []) }];
  });
  // The namespace controller removes "kubernetes" itself, once the namespace is empty.
  const own = [...(metadata.finalizers ?? []), ...(spec?.finalizers ?? [])].filter((name) => name !== "kubernetes");
  const otherwise =
    own.length > 0
      ? finalizerAdvice(own)
      : "The namespace controller gives no reason. Look in the control plane's controllerManager log.";
  return { blocking, ownFinalizers: own, advice: blocking[0]?.advice ?? otherwise };
}
