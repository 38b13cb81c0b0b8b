import { RunError } from "@pulumi/pulumi";
import type { AwsAuthMappingArgs, EksClusterReadyArgs, KubernetesPatchArgs } from "../provider";
import { awsArguments } from "../provider/aws/arguments";
import { readinessArguments } from "../provider/cluster/arguments";
import { commonArguments } from "../provider/core/arguments";
import { LISTS, args as mappingArgs } from "../provider/resources/aws-auth-mapping/schema";
import { args as gateArgs } from "../provider/resources/eks-cluster-ready/schema";

/** A `KubernetesPatch` of the component's cluster. */
export type BootstrapPatch = Omit<KubernetesPatchArgs, "clusterName" | "kubeconfig" | "context">;

/** The arguments of both components: the common ones, and those of `EksClusterReady` and `AwsAuthMapping`. */
export interface ChainArgs
  extends Omit<EksClusterReadyArgs, "clusterName" | "version">,
    Omit<AwsAuthMappingArgs, "clusterName"> {
  /** Patches to apply last, by name. In a list, each is named after its target. */
  patches?: Record<string, BootstrapPatch> | BootstrapPatch[];
}

/** The names in a schema, apart from those that `without` has. */
function namesOf<Shape extends object, Without extends object>(
  shape: Shape,
  without: Without,
): Exclude<keyof Shape, keyof Without>[] {
  return Object.keys(shape).filter((name) => !(name in without)) as Exclude<keyof Shape, keyof Without>[];
}

const COMMON = { ...awsArguments, ...commonArguments };
/** Each component has its own way to give these. */
const CLUSTER = { clusterName: true, version: true };

/** @internal */
export const COMMON_ARGS = namesOf(COMMON, CLUSTER);
/** @internal */
export const READINESS_ARGS = namesOf(readinessArguments, CLUSTER);
/** @internal */
export const GATE_ARGS = namesOf(gateArgs.shape, { ...COMMON, ...CLUSTER });
/** @internal */
export const MAPPING_ARGS = namesOf(mappingArgs.shape, { ...COMMON, ...CLUSTER });
/** @internal */
export const PRINCIPAL_ARGS = LISTS;

const CHAIN_ARGS: readonly (keyof ChainArgs)[] = [...COMMON_ARGS, ...GATE_ARGS, ...MAPPING_ARGS, "patches"];

/** @internal */
export function pick<Args, Name extends keyof Args>(args: Args, names: readonly Name[]): Pick<Args, Name> {
  return Object.fromEntries(names.map((name) => [name, args[name]])) as Pick<Args, Name>;
}

/**
 * A component passes on only the arguments that it knows, so a misspelt one would otherwise be dropped silently.
 * @internal
 */
export function argumentNameProblems(args: object, required: readonly string[], optional: readonly string[]): string[] {
  const known = [...CHAIN_ARGS, ...required, ...optional];
  const given = Object.entries(args).flatMap(([name, value]) => (value === undefined ? [] : [name]));
  return [
    ...given.filter((name) => !known.includes(name)).map((name) => `${name} is not a known argument`),
    ...required.filter((name) => !given.includes(name)).map((name) => `${name} is required`),
  ];
}

/** @internal */
export function throwIfAny(component: string, problems: readonly string[]): void {
  if (problems.length > 0) throw new RunError(`${component}: ${problems.join("; ")}`);
}
