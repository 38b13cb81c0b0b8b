import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { AwsAuthMapping, EksClusterReady, KubernetesPatch, type KubernetesTarget } from "../provider";
import { type BootstrapPatch, type ChainArgs, COMMON, GRANTS, MAPPING, pick, READINESS } from "./arguments";
import { entriesComeFirst } from "./mapping-order";

export interface ChainOptions {
  readonly parent: pulumi.ComponentResource;
  readonly name: string;
  readonly clusterName: pulumi.Input<string>;
  readonly version: pulumi.Input<string | undefined>;
  /** Asked only if there is something to map. */
  authenticationMode(): pulumi.Input<string | undefined>;
  /** Makes what needs a login and must come before the gate. */
  beforeGate?(dependsOn: pulumi.Output<pulumi.Resource[]>): pulumi.CustomResource;
  /** Makes what comes between access and the patches. */
  afterAccess?(dependsOn: pulumi.Resource[]): pulumi.CustomResource[];
}

export interface Chain {
  readonly clusterName: pulumi.Output<string>;
  readonly kubeconfig: pulumi.Output<string>;
  readonly provider: k8s.Provider;
}

/** Access entries, the gate, aws-auth, node groups, patches, and a provider whose resources come after them all. */
export function buildChain(args: ChainArgs, options: ChainOptions): Chain {
  const { parent, name, clusterName, version } = options;
  const common = { ...pick(args, COMMON), clusterName };
  const maps = GRANTS.some((list) => args[list] !== undefined);

  // The gate must log in, which access entries may be needed for. aws-auth can be written only through the endpoint.
  const entriesFirst = maps ? entriesComeFirst(args, options.authenticationMode()) : pulumi.output(false);
  const granted = entriesFirst.apply((first): pulumi.Resource[] => (first && mapping ? [mapping] : []));
  const previous = options.beforeGate?.(granted);
  const gate: EksClusterReady = new EksClusterReady(
    name,
    { ...common, ...pick(args, [...READINESS, "tokenCommand"]), version },
    { parent, dependsOn: granted.apply((resources) => [...resources, ...(previous ? [previous] : [])]) },
  );
  const mapping: AwsAuthMapping | undefined = maps
    ? new AwsAuthMapping(
        name,
        { ...common, ...pick(args, MAPPING) },
        { parent, dependsOn: entriesFirst.apply((first) => (first ? [] : [gate])) },
      )
    : undefined;

  const access = mapping ? [gate, mapping] : [gate];
  const beforePatches = [...access, ...(options.afterAccess?.(access) ?? [])];
  const patches = namedPatches(args.patches).map(
    ([key, patch]) =>
      new KubernetesPatch(`${name}-${key}`, { ...common, ...patch }, { parent, dependsOn: beforePatches }),
  );
  const all = [...beforePatches, ...patches];
  // An id stays known in the preview of an update, so waiting on ids makes nothing unknown.
  const afterAll = <T>(value: pulumi.Output<T>): pulumi.Output<T> =>
    pulumi.all(all.map(({ id }) => id)).apply(() => value) as pulumi.Output<T>;
  const settings = { kubeconfig: gate.kubeconfig, clusterIdentifier: gate.clusterIdentifier };
  const provider = new k8s.Provider(name, settings, { parent, dependsOn: all });
  return { clusterName: afterAll(gate.clusterName), kubeconfig: afterAll(gate.kubeconfig), provider };
}

/** Names come from targets, not positions, so that reordering a list replaces nothing. */
function namedPatches(patches: ChainArgs["patches"] = {}): [string, BootstrapPatch][] {
  if (!Array.isArray(patches)) return Object.entries(patches);
  const seen = new Map<string, number>();
  return patches.map((patch) => {
    const { kind, namespace, name } = (patch.target ?? {}) as Partial<KubernetesTarget>;
    const base =
      [kind, namespace, name]
        .filter((part) => typeof part === "string")
        .join("-")
        .toLowerCase() || "patch";
    const count = (seen.get(base) ?? 0) + 1;
    seen.set(base, count);
    return [count === 1 ? base : `${base}-${count}`, patch];
  });
}
