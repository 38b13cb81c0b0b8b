import type { z } from "zod";
import { UserError } from "./errors";
import type { Pin } from "./run";
import { isRecord, type Path, parseJson, type Values } from "./values";

export const STATE_VERSION = 1;

/** What a host stores for one resource. It is plain JSON. */
export interface State {
  readonly stateVersion: typeof STATE_VERSION;
  /** As given, without defaults, so that a new optional argument causes no diff. */
  readonly inputs: Values;
  readonly secretPaths: readonly Path[];
  readonly owner: string;
  readonly instance?: string | undefined;
  readonly pin?: Pin | undefined;
  /** Absent until an apply has finished. */
  readonly outputs?: Values | undefined;
  readonly memory?: unknown;
  /** An apply failed after it began to write. */
  readonly partial?: true;
}

export function openState(stored: unknown): State {
  const version = isRecord(stored) ? stored.stateVersion : undefined;
  if (version === STATE_VERSION) return stored as State;
  throw new UserError(
    typeof version === "number" && version > STATE_VERSION
      ? `The stored state has version ${version}, which a newer eks-converge wrote. Upgrade the package.`
      : "The stored state was not written by eks-converge. Remove the resource from the state, and create it again.",
  );
}

/** An apply failed after it began to write. The host should store `state`, so that destroy still cleans up. */
export class PartialFailure extends UserError {
  constructor(
    cause: Error,
    readonly state: State,
  ) {
    super(cause.message, { cause });
  }
}

/** Opens JSON that a release of this package left on a shared object. Each such record is at version 1. */
export function readRecord<T>(text: string, schema: z.ZodType<T>, what: string, ifDamaged: string): T {
  const stored = parseJson(text);
  const parsed = schema.safeParse(stored);
  if (parsed.success) return parsed.data;
  const newer = isRecord(stored) && typeof stored.version === "number" && stored.version > 1;
  throw new UserError(
    newer ? `a newer eks-converge wrote ${what}. Upgrade the package.` : `${what} is damaged. ${ifDamaged}`,
  );
}
