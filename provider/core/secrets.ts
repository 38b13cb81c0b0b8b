import type { z } from "zod";
import { documentValues } from "./documents";
import { Redactor } from "./redaction/redactor";
import { fieldsOf, objectOf, optionsOf, partOf, type Shape } from "./shape";
import { isRecord, leaves, type Path, type Values, valueAt } from "./values";

/** Smaller numbers are not masked. They are counts and ports, which also occur in messages by chance. */
const LONG_NUMBER = 1000;

/** Whether the schema declares the argument a credential, with `.meta({ credential: true })`. */
export function isCredential(args: z.ZodObject | undefined, name: unknown): boolean {
  return args?.shape[String(name)]?.meta()?.credential === true;
}

/**
 * The paths of the keys of the maps within these parts of the inputs. The user chooses such keys, as of tags, so they are
 * as secret as the values. A document's keys are names of fields, which every plan shows.
 */
export function mapKeysIn(args: z.ZodObject, inputs: Values, paths: readonly Path[]): Path[] {
  const keysIn = (value: unknown, shape: Shape, path: Path): Path[] => {
    const isMap = isRecord(value) && optionsOf(shape).some((each) => each.type === "map" && each.of.type !== "any");
    if (isMap) return Object.keys(value).map((key) => [...path, key]);
    const parts = Array.isArray(value) ? [...value.entries()] : isRecord(value) ? Object.entries(value) : [];
    return shape.type === "any"
      ? []
      : parts.flatMap(([step, part]) => keysIn(part, partOf(shape, step), [...path, step]));
  };
  return paths.flatMap((path) => keysIn(valueAt(inputs, path), path.reduce(partOf, objectOf(fieldsOf(args))), path));
}

/** The secret strings among a resource's inputs, so that they can be kept out of messages and plain outputs. */
export class Secrets {
  private readonly redactor = new Redactor();

  constructor(
    inputs: Values,
    readonly paths: readonly Path[],
    private readonly args?: z.ZodObject,
    /** Nothing marks the secrets, so every value in a document is taken to be one. */
    readonly unmarked = false,
  ) {
    this.addInputs(inputs, paths);
  }

  addInputs(inputs: Values, paths: readonly Path[]): void {
    // A credential is never quoted, and most of it is names and addresses. What reads it adds the secret parts.
    this.add(paths.filter(([name]) => !isCredential(this.args, name)).map((path) => valueAt(inputs, path)));
    if (this.args) this.add(mapKeysIn(this.args, inputs, paths).map((key) => key.at(-1)));
    if (this.unmarked && this.args) this.add(documentValues(inputs, fieldsOf(this.args)));
  }

  /** Treats every string and long number in `value` as secret too. */
  add(value: unknown): void {
    for (const [, leaf] of leaves(value)) {
      const isLongNumber = typeof leaf === "number" && Math.abs(leaf) >= LONG_NUMBER;
      if (typeof leaf === "string" || isLongNumber) this.redactor.add(String(leaf));
    }
  }

  /** Whether any part of this argument is marked secret. */
  covers(argument: string): boolean {
    return this.paths.some((path) => path[0] === argument);
  }

  appearIn(value: unknown): boolean {
    for (const [, leaf] of leaves(value)) if (typeof leaf === "string" && this.redactor.appearsIn(leaf)) return true;
    return false;
  }

  redact(text: string): string {
    return this.redactor.redact(text);
  }
}
