import type { Finding } from "./types";

/** A finding without its location. `problem` is a sentence without its full stop, and `fix` is a whole one. */
export interface Fault extends Pick<Finding, "kind"> {
  readonly problem: string;
  readonly fix: string;
  /** The entry works, or whether it does cannot be told. */
  readonly warning?: boolean | undefined;
}

export type Place = Pick<Finding, "key" | "line" | "principal">;

export function findingOf({ kind, problem, fix, warning }: Fault, place: Place = {}): Finding {
  return { kind, ...place, message: `${problem}. ${fix}`, fix, ...(warning && { warning }) };
}

export const EDIT_AWS_AUTH = "`kubectl edit -n kube-system configmap/aws-auth`";

/** Quotes a string, and escapes the characters that a terminal does not show. */
export function quoted(text: string): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/(?! )[\p{Z}\p{Cf}]/gu, escaped);
}

/** Matches a placeholder that Terraform, a shell, Helm, Jinja or a reader of the docs was meant to replace. */
export const PLACEHOLDER = /<[^<>]*>|\$\{|\$\(|\$[A-Z_]{3,}|%[({]|\{\{|\{[\w.-]+\}/;
