import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import {
  AwsAuthMapping,
  EksClusterReady,
  type EksClusterUpgrade,
  KubernetesPatch,
  type KubernetesTarget,
} from "../provider";
import {
  type BootstrapPatch,
  type ChainArgs,
  COMMON_ARGS,
  GATE_ARGS,
  MAPPING_ARGS,
  PRINCIPAL_ARGS,
  pick,
} from "./arguments";
import { orInPreview } from "./inputs";
import { mappingComesFirst } from "./mapping-order";

export interface ChainOptions {
  readonly parent: pulumi.ComponentResource;
  readonly name: string;
  readonly clusterName: pulumi.Input<string>;
  readonly version: pulumi.Input<string | undefined>;
  /** It is called only if the arguments map a principal. */
  authenticationMode(): pulumi.Input<string | undefined>;
  /** Creates the upgrade, which logs in to the cluster and must finish before `EksClusterReady` starts. */
  upgrade?(dependsOn: pulumi.Output<pulumi.Resource[]>): EksClusterUpgrade;
  /** Creates the resources that come after access is granted and before the patches. */
  afterAccess?(dependsOn: pulumi.CustomResource[]): pulumi.CustomResource[];
}

export interface Chain {
  readonly clusterName: pulumi.Output<string>;
  readonly kubeconfig: pulumi.Output<string>;
  readonly provider: k8s.Provider;
}

/**
 * Creates the chain, which is the sequence that both components share: access entries, `EksClusterReady`, aws-auth,
 * the caller's own resources, the patches, and a Kubernetes provider that depends on them all.
 */
export function buildChain(args: ChainArgs, options: ChainOptions): Chain {
  const { parent, name, clusterName } = options;
  const common = { ...pick(args, COMMON_ARGS), clusterName };
  const hasMappings = PRINCIPAL_ARGS.some((list) => args[list] !== undefined);

  // `EksClusterReady` logs in, so it may need the access entries. Writing aws-auth needs the endpoint, so that follows it.
  const mappingFirst = hasMappings ? mappingComesFirst(args, options.authenticationMode()) : pulumi.output(false);
  const accessEntries = mappingFirst.apply((first): pulumi.Resource[] => (first && mapping ? [mapping] : []));
  const upgrade = options.upgrade?.(accessEntries);
  // After a rollback the upgrade stays below its target, for which `EksClusterReady` would then wait in vain.
  const version = upgrade ? orInPreview(upgrade.version, options.version) : options.version;
  const ready: EksClusterReady = new EksClusterReady(
    name,
    { ...common, ...pick(args, GATE_ARGS), version },
    { parent, dependsOn: accessEntries.apply((resources) => [...resources, ...(upgrade ? [upgrade] : [])]) },
  );
  const mapping: AwsAuthMapping | undefined = hasMappings
    ? new AwsAuthMapping(
        name,
        { ...common, ...pick(args, MAPPING_ARGS) },
        { parent, dependsOn: mappingFirst.apply((first) => (first ? [] : [ready])) },
      )
    : undefined;

  const access = mapping ? [ready, mapping] : [ready];
  const beforePatches = [...access, ...(options.afterAccess?.(access) ?? [])];
  const patches = namedPatches(args.patches).map(
    ([key, patch]) =>
      new KubernetesPatch(`${name}-${key}`, { ...common, ...patch }, { parent, dependsOn: beforePatches }),
  );
  const all = [...beforePatches, ...patches];
  // An id stays known in the preview of an update, so waiting on ids makes nothing unknown.
  const afterAll = <T>(value: pulumi.Output<T>): pulumi.Output<T> =>
    pulumi.all(all.map(({ id }) => id)).apply(() => value) as pulumi.Output<T>;
  const settings = { kubeconfig: ready.kubeconfig, clusterIdentifier: ready.clusterIdentifier };
  const provider = new k8s.Provider(name, settings, { parent, dependsOn: all });
  return { clusterName: afterAll(ready.clusterName), kubeconfig: afterAll(ready.kubeconfig), provider };
}

/** A patch in a list is named after its target and not its position, so that reordering the list replaces nothing. */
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
