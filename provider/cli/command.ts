import { UserError } from "../core/errors";
import type { Task } from "../core/resource";
import { type Field, fieldsOf } from "../core/shape";
import type { Values } from "../core/values";
import type { Terminal } from "./terminal";

/** The command line, or a file that it names, is wrong. Nothing has been done. */
export class UsageError extends UserError {}

/** These arguments need a stored state, which the CLI does not keep, so they have no flags. */
const STATEFUL_ARGUMENTS = ["triggers", "onUnobservable", "onRefusal", "onDrift", "sweepOn", "clusterIdentifier"];

/** The arguments of a resource or a task that a command takes as flags. */
export function flagsOf({ args }: Pick<Task, "args">, ...without: string[]): Field[] {
  return fieldsOf(args).filter(({ name }) => !STATEFUL_ARGUMENTS.includes(name) && !without.includes(name));
}

export interface Result {
  /** What `--json` prints. */
  readonly json: unknown;
  /** What is printed without it. */
  readonly text: string;
  readonly exitCode?: number;
}

export interface Command {
  /** Each field becomes a flag. */
  readonly fields: readonly Field[];
  /** The field that is given without a flag. */
  readonly operand?: string;
  /** Further names for flags, such as `{ to: "version" }`. */
  readonly aliases?: Readonly<Record<string, string>>;
  run(values: Values, terminal: Terminal): Promise<Result>;
  /** Every command that writes has this, which gives it `--dry-run`. It prints what `run` would do: see `plans.ts`. */
  dryRun?(values: Values, terminal: Terminal): Promise<Result>;
}

export function switchField(name: string, description: string): Field {
  return { name, description, shape: { type: "boolean" }, required: false };
}

export function textField(name: string, description: string, required = false): Field {
  return { name, description, shape: { type: "string" }, required };
}
