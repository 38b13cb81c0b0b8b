import type { Path } from "../core/values";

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
