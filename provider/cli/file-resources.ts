import { isDeepStrictEqual } from "node:util";
import { isMap } from "yaml";
import { type ArgumentProblem, problemIf } from "../core/errors";
import type { Resource } from "../core/resource";
import { fieldsOf, objectOf } from "../core/shape";
import { findProblems, ownerProblems } from "../core/validate";
import type { Values } from "../core/values";
import { resources } from "../resources";
import { textField, UsageError } from "./command";
import { nodeAt, ParsedFile, readText } from "./documents";
import { ValueReader } from "./value-reader";

const NO_DRIFT_WITHOUT_STATE =
  'cannot be "warn" in a file: without a state, drift looks like an edit. To only report it, run plan --exit-code';

/** One resource of a file. */
export interface FileResource {
  readonly name: string;
  readonly resource: Resource;
  readonly inputs: Values;
  /** Returns the problem's message, prefixed with its file and line. */
  locate(problem: ArgumentProblem): string;
}

/**
 * Every resource of a file. Throws all its problems together, before anything is run. `awsDefaults` fill in what a
 * resource that uses AWS leaves out.
 */
export async function readResources(
  path: string,
  signal?: AbortSignal,
  awsDefaults: Values = {},
): Promise<FileResource[]> {
  const file = new ParsedFile(path === "-" ? "stdin" : path, await readText(path, signal));
  const reader = new ValueReader(file);
  const declared: FileResource[] = [];
  for (const node of file.entries) {
    const resource = resourceOf(file, node);
    if (!resource) continue;
    const {
      kind: _,
      name: given,
      ...own
    } = reader.read(node, objectOf([textField("name", ""), ...fieldsOf(resource.args)])) as Values;
    const inputs = (resource.usesAws?.(own) ?? true) ? { ...awsDefaults, ...own } : own;
    const name = typeof given === "string" ? given : "";
    const inWords = ({ path, message }: ArgumentProblem): string => `${name || resource.kind}: ${path} ${message}`;
    const locate = (problem: ArgumentProblem): string =>
      `${file.placeOf(nodeAt(node, problem.path))}: ${inWords(problem)}`;
    const one = { name, resource, inputs, locate };
    for (const problem of [...problemsOf(one), ...conflictsOf(one, declared)]) {
      file.report(nodeAt(node, problem.path), inWords(problem));
    }
    declared.push(one);
  }
  if (file.problems.length === 0 && declared.length === 0) file.report(undefined, "holds no resource");
  if (file.problems.length > 0) throw new UsageError(file.problems.join("\n"));
  return declared;
}

/** The kind is looked up first, because its schema says how to read the rest. */
function resourceOf(file: ParsedFile, entry: unknown): Resource | undefined {
  const node = file.resolve(entry);
  if (!isMap(node)) return void file.report(entry, "must be a resource: { kind, name, ...arguments }");
  const kind = file.peek(node, "kind");
  const resource = resources.find((each) => each.kind.toLowerCase() === String(kind).toLowerCase());
  if (!resource)
    file.report(nodeAt(entry, "kind"), `kind must be one of ${resources.map((each) => each.kind).join(", ")}`);
  return resource;
}

function problemsOf({ name, resource, inputs }: FileResource): ArgumentProblem[] {
  // A selector whose items are all commented out is null. Treating that as absent would select more, so it is refused.
  const blank = Object.keys(resource.args.shape).filter((key) => inputs[key] === null);
  const invalid = [...findProblems(resource, inputs, "unmarked"), ...ownerProblems(resource, inputs)];
  return [
    ...problemIf(!name, "name", "is required, as a string"),
    ...problemIf(inputs.onDrift === "warn", "onDrift", NO_DRIFT_WITHOUT_STATE),
    ...blank.map((path) => ({ path, message: "has no value. Give it one, or remove it" })),
    ...invalid.filter(({ path }) => !blank.includes(path)),
  ];
}

function conflictsOf(one: FileResource, earlier: readonly FileResource[]): ArgumentProblem[] {
  const nameIsTaken = one.name !== "" && earlier.some(({ name }) => name === one.name);
  const sameOwner = earlier.find((other) => haveSameOwnerAndTarget(one, other));
  return [
    ...problemIf(nameIsTaken, "name", "is used twice"),
    ...problemIf(sameOwner, "owner", `is also the owner of ${sameOwner?.name}, whose claims it would take away`),
  ];
}

/** Different credentials can reach the same object, so credentials are not compared. */
function haveSameOwnerAndTarget(a: FileResource, b: FileResource): boolean {
  if (a.resource !== b.resource || a.inputs.owner === undefined) return false;
  const identity = ["owner", ...a.resource.replaceOn, "region", "context"];
  return identity.every((name) => isDeepStrictEqual(a.inputs[name], b.inputs[name]));
}
