import type { Path, Values } from "../core/values";

/** The input through which the program tells the provider what the engine does not. Diffs ignore it. */
export const CONTEXT_KEY = "__context";

export interface Context {
  readonly kind: string;
  readonly urn: string;
  readonly organization: string;
  /** Secrets reach a dynamic provider unwrapped and unmarked. */
  readonly secretPaths: readonly Path[];
  /** Credential settings of the `aws.Provider` or the stack that cannot be followed. */
  readonly unsupportedSettings: readonly string[];
  /** Only in a preview, and never stored. */
  readonly preview?: boolean;
}

export const TYPE_PREFIX = "pulumi-nodejs:dynamic/eks-converge:";

/** The input that says how transforms and options have left the resource. It is never stored. */
export const FINAL_KEY = "__final";

export interface Final {
  readonly secretPaths: readonly Path[];
  readonly ignoreChanges: readonly string[];
  readonly replaceOnChanges: readonly string[];
}

/** The inputs without the hidden ones. */
export function argumentsIn(props: Values): Values {
  return Object.fromEntries(Object.entries(props).filter(([name]) => !name.startsWith("__")));
}
