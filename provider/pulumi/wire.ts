import { type Path, pickBy, type Values } from "../core/values";
import type { StackConfig } from "./stack-config";

/** The input through which the program tells the provider what the engine does not. Diffs ignore it. */
export const CONTEXT_KEY = "__context";

/** The output that holds the stored state. Pulumi hides keys that start with two underscores. */
export const STATE_KEY = "__state";

export interface Context {
  readonly kind: string;
  readonly urn: string;
  readonly organization: string;
  /**
   * The paths of the secret arguments. Secrets reach a dynamic provider unwrapped and unmarked, so the program lists
   * them.
   */
  readonly secretPaths: readonly Path[];
  /** Never stored, because it may hold a credential. Only `check` gets it. */
  readonly identity?: ProgramIdentity;
  /** Only in a preview, and never stored. */
  readonly preview?: boolean;
  /** What `check` expects some outputs to be after an update. Only the program of the same run reads it. */
  readonly forecast?: Values;
}

export const TYPE_PREFIX = "pulumi-nodejs:dynamic/eks-converge:";

/** The input that gives the resource's secrets and options after its transforms have run. It is never stored. */
export const FINAL_KEY = "__final";

export interface Final {
  readonly secretPaths: readonly Path[];
  readonly ignoreChanges: readonly string[];
  readonly replaceOnChanges: readonly string[];
}

/** The inputs without the hidden ones. */
export function argumentsIn(props: Values): Values {
  return pickBy(props, (_, name) => !name.startsWith("__"));
}

/** What only the program knows about the identity that a resource must use. */
export interface ProgramIdentity {
  /** By name, whether the arguments give the setting. */
  readonly given: Values;
  /** The settings as the program resolved them. A transform or `ignoreChanges` may give the resource others. */
  readonly declared: Values;
  /** The stack's identity settings. The engine gives a provider process only the config of its own package. */
  readonly config: StackConfig;
  /** The endpoint, proxy and certificate settings of the `aws.Provider` or the stack. */
  readonly network?: Values;
  /** The `aws.Provider` that the settings come from. Without one they come from the stack's config. */
  readonly awsProvider?: {
    readonly assumeRoles?: unknown;
    readonly webIdentity?: unknown;
    readonly webIdentityIsSecret: boolean;
    /** Its credential settings that this package cannot use. */
    readonly unfollowed: readonly string[];
    /** Its own answer to `getCallerIdentity`, which is empty while its settings are unknown. */
    readonly caller: { readonly accountId?: string; readonly arn?: string; readonly error?: string };
  };
  /** The credential settings of a `gcp.Provider` that the stack's config does not have too. */
  readonly gcpUnfollowed: readonly string[];
}
