import { RunError } from "@pulumi/pulumi";
import type { AwsAuthMappingArgs, EksClusterReadyArgs, KubernetesPatchArgs } from "../provider";

/** A `KubernetesPatch` of the component's cluster. */
export type BootstrapPatch = Omit<KubernetesPatchArgs, "clusterName" | "kubeconfig" | "context">;

/** What both components take: the common arguments, and those of the gate and the mapping. */
export interface ChainArgs
  extends Omit<EksClusterReadyArgs, "clusterName" | "version">,
    Omit<AwsAuthMappingArgs, "clusterName"> {
  /** Patches to apply last, by name. In a list, each is named after its target. */
  patches?: Record<string, BootstrapPatch> | BootstrapPatch[];
}

/** @internal */
export const COMMON = [
  "region",
  "profile",
  "assumeRoles",
  "allowedAccountIds",
  "forbiddenAccountIds",
  "timeout",
  "stallTimeout",
  "onUnobservable",
  "onRefusal",
  "onDrift",
  "triggers",
] as const;
/** @internal */
export const READINESS = ["stableFor", "checkEndpoint"] as const;
/** @internal */
export const GRANTS = ["roleMappings", "userMappings", "accounts", "nodeRoles"] as const;
/** @internal */
export const MAPPING = [...GRANTS, "onConflict", "adopt", "backend", "allowLockout", "owner", "takeOverFrom"] as const;

const CHAIN: readonly (keyof ChainArgs)[] = [...COMMON, ...READINESS, ...MAPPING, "tokenCommand", "patches"];

/** @internal */
export function pick<Args, Name extends keyof Args>(args: Args, names: readonly Name[]): Pick<Args, Name> {
  return Object.fromEntries(names.map((name) => [name, args[name]])) as Pick<Args, Name>;
}

/**
 * A component passes on only what it knows, so a misspelt argument would otherwise vanish.
 * @internal
 */
export function checkNames(component: string, args: object, required: readonly string[], own: readonly string[]): void {
  const known = [...CHAIN, ...required, ...own];
  const given = Object.entries(args).flatMap(([name, value]) => (value === undefined ? [] : [name]));
  const problems = [
    ...given.filter((name) => !known.includes(name)).map((name) => `${name} is not a known argument`),
    ...required.filter((name) => !given.includes(name)).map((name) => `${name} is required`),
  ];
  if (problems.length > 0) throw new RunError(`${component}: ${problems.join("; ")}`);
}
