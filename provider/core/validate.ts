import type { z } from "zod";
import type { CommonArgs } from "./arguments";
import { ArgumentError, type ArgumentProblem, problemIf } from "./errors";
import { MASK } from "./redaction/redactor";
import type { Resource, Task } from "./resource";
import { mapKeysIn, Secrets } from "./secrets";
import { fieldsOf, objectOf, partOf } from "./shape";
import { formatPath, hasUnknown, type Path, UNKNOWN, type Values, valueAt } from "./values";
import { field } from "./wording";

type Checkable = Pick<Task, "rules"> & { readonly args: z.ZodObject };

/**
 * Every problem that can be seen without the unknown values. None shows a secret. A host that cannot tell which inputs
 * are secret passes "unmarked", and then none shows any value.
 */
export function findProblems(
  resource: Checkable,
  inputs: Values,
  secrecy: readonly Path[] | "unmarked" = [],
): ArgumentProblem[] {
  const { args, rules = [] } = resource;
  const marked = secrecy === "unmarked" ? [] : secrecy;
  const isSecret = (argument: string): boolean => marked.some(([name]) => name === argument);
  const misnamed = (path: Path): ArgumentProblem => unknownArgument(args, path, marked);
  const problems = Object.keys(inputs)
    .filter((name) => !Object.hasOwn(args.shape, name))
    .map((name) => misnamed([name]));
  const valid: Record<string, unknown> = {};

  for (const [name, schema] of Object.entries<z.ZodType>(args.shape)) {
    const parsed = schema.safeParse(inputs[name]);
    if (parsed.success && !hasUnknown(inputs[name])) valid[name] = parsed.data;
    for (const issue of parsed.error?.issues ?? []) {
      const path = [name, ...issue.path] as Path;
      if (issue.code === "unrecognized_keys") problems.push(...issue.keys.map((key) => misnamed([...path, key])));
      else problems.push(...problemsOf(issue, path, valueAt(inputs, path)));
    }
  }
  for (const { reads, check } of rules.filter((rule) => rule.reads.every((name) => name in valid))) {
    const mayQuote = secrecy !== "unmarked" && !reads.some(isSecret);
    for (const { path, message, unquoted = message } of check(valid as CommonArgs, isSecret)) {
      problems.push({ path, message: mayQuote ? message : unquoted });
    }
  }
  if (problems.length === 0) return [];
  const secrets = new Secrets(inputs, marked, args);
  // Where the schema says that a map's keys only name its entries, nothing but a mark makes a plain one secret.
  const mayBeSecret = ([name = "", key]: Path): boolean =>
    !(args.shape[name]?.meta()?.keysAreNames && isPlainName(String(key)));
  const keys =
    secrecy === "unmarked" ? mapKeysIn(args, inputs, [[]]).filter(mayBeSecret) : mapKeysIn(args, inputs, marked);
  return problems.map(({ path, message }) => ({ path: withoutKeys(path, keys), message: secrets.redact(message) }));
}

/** Requires `owner`, for a host that has nothing to make a default one from. */
export function ownerProblems({ args }: Resource, inputs: Values): ArgumentProblem[] {
  const missing = "owner" in args.shape && inputs.owner === undefined;
  return problemIf(missing, "owner", "is required: a name of your choice that its claims are recorded under");
}

/** The task as stored inputs are checked against it, once the host has put the present identity in them. */
export function forStored<T extends Task>(task: T): T {
  return { ...task, rules: task.rules?.filter(({ onlyForApply }) => !onlyForApply) };
}

/** The arguments with their defaults. The inputs must all be known. */
export function parseArguments(resource: Task, inputs: Values, secretPaths: readonly Path[]): CommonArgs {
  const problems = findProblems(resource, inputs, secretPaths);
  if (problems.length > 0) throw new ArgumentError(problems);
  return resource.args.parse(inputs) as CommonArgs;
}

function problemsOf(issue: z.core.$ZodIssue, path: Path, value: unknown): ArgumentProblem[] {
  const judgesWholeValue = issue.code === "custom" || issue.code === "invalid_union";
  if (value === UNKNOWN || (judgesWholeValue && hasUnknown(value))) return [];
  const message = issue.code === "invalid_key" ? (issue.issues[0]?.message ?? issue.message) : issue.message;
  return [{ path: formatPath(path), message: value === undefined ? "is required" : plainMessage(message) }];
}

function plainMessage(message: string): string {
  return message.replace(/^Invalid (input|option): expected/, "must be").replace(/, received (\w+)$/, ", not $1");
}

function withoutKeys(path: string, keys: readonly Path[]): string {
  const key = keys
    .toSorted((a, b) => formatPath(b).length - formatPath(a).length)
    .find((each) => `${path}.`.startsWith(`${formatPath(each)}.`));
  return key ? formatPath([...key.slice(0, -1), MASK]) + path.slice(formatPath(key).length) : path;
}

/** Whether a key may be shown. Any other may hold a value, as `externalId:abc` does when YAML lacks the space. */
export function isPlainName(key: string): boolean {
  return /^[A-Za-z_.-]{1,40}\d?$/.test(key);
}

/** Inside a secret, a key is shown only if it is plainly a misspelling of an argument. */
function unknownArgument(args: z.ZodObject, path: Path, secretPaths: readonly Path[]): ArgumentProblem {
  const [parent, key] = [path.slice(0, -1), String(path.at(-1))];
  const shape = parent.reduce(partOf, objectOf(fieldsOf(args)));
  const known = shape.type === "object" ? shape.fields.map(({ name }) => name) : [];
  const likely = closest(key.replace(/[:=].*/s, ""), known);
  const inSecret = secretPaths.some((secret) => secret.every((step, at) => step === parent[at]));
  const isShown = isPlainName(key) && (!inSecret || (likely !== undefined && key.length <= likely.length + 2));
  const message = `is not a known argument${likely ? `; did you mean "${field(likely)}"?` : ""}`;
  return { path: formatPath([...parent, isShown ? key : MASK]), message };
}

/** The candidate that shares most of its letter pairs with `name`, if any shares more than half. */
export function closest(name: string, candidates: readonly string[]): string | undefined {
  const pairsOf = (word: string): Set<string> =>
    new Set([...word.toLowerCase().matchAll(/(?=(..))/g)].map((match) => match[1] ?? ""));
  const wanted = pairsOf(name);
  const scored = candidates.map((candidate) => {
    const pairs = pairsOf(candidate);
    const common = [...pairs].filter((pair) => wanted.has(pair)).length;
    return { candidate, score: (2 * common) / (pairs.size + wanted.size) };
  });
  return scored.sort((a, b) => b.score - a.score).find(({ score }) => score > 0.5)?.candidate;
}
