import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type Scalar,
  visit,
} from "yaml";
import { type ArgumentProblem, messageOf } from "../core/errors";
import type { Resource } from "../core/resource";
import { fieldsOf, type Shape } from "../core/shape";
import { findProblems, ownerProblems } from "../core/validate";
import { formatPath, type Path, type Values } from "../core/values";
import { resources } from "../resources";
import { UsageError } from "./command";
import { readText } from "./read-file";

/** One resource of a file. */
export interface Declared {
  readonly name: string;
  readonly resource: Resource;
  readonly inputs: Values;
  /** The problem with its file and line. */
  locate(problem: ArgumentProblem): string;
}

interface Source {
  readonly document: Document;
  /** The file and line of a node. */
  placeOf(node: unknown): string;
}

/** Every resource of a file. Throws all its problems together, before anything is run. */
export async function readDeclarations(path: string): Promise<Declared[]> {
  const lineCounter = new LineCounter();
  const text = (await readText(path)).replace(/\r(?!\n)/g, "\n");
  const placeAt = (offset = 0): string => `${path === "-" ? "stdin" : path}:${lineCounter.linePos(offset).line || 1}`;
  const problems: string[] = [];
  const declared: Declared[] = [];
  for (const document of parseAllDocuments(text, { lineCounter, merge: true, prettyErrors: false })) {
    // The parser's own snippets are left out, since a file may hold a kubeconfig.
    const [error] = [...document.errors, ...document.warnings];
    if (error) problems.push(`${placeAt(error.pos[0])}: ${error.message}`);
    const source: Source = { document, placeOf: (node) => placeAt(isNode(node) ? node.range?.[0] : undefined) };
    const { contents } = document;
    const empty = !contents || (isScalar(contents) && contents.value === null);
    for (const node of error || empty ? [] : isSeq(contents) ? contents.items : [contents]) {
      const one = declare(source, node, problems);
      if (one && declared.some(({ name }) => name === one.name))
        problems.push(one.locate({ path: "name", message: "is used twice" }));
      const owner = one?.inputs.owner;
      const twin =
        owner !== undefined &&
        declared.find(
          (other) => other.inputs.owner === owner && other.resource === one?.resource && sameObject(other, one),
        );
      if (one && twin)
        problems.push(
          one.locate({ path: "owner", message: `is also the owner of ${twin.name}, whose claims it would take away` }),
        );
      if (one) declared.push(one);
    }
  }
  if (problems.length === 0 && declared.length === 0) problems.push(`${placeAt()}: holds no resource`);
  if (problems.length > 0) throw new UsageError(problems.join("\n"));
  return declared;
}

function sameObject(a: Declared, b: Declared): boolean {
  return [...a.resource.replaceOn, "region", "context"].every(
    (name) => JSON.stringify(a.inputs[name]) === JSON.stringify(b.inputs[name]),
  );
}

function declare(source: Source, node: unknown, problems: string[]): Declared | undefined {
  const { document, placeOf } = source;
  const fail = (at: unknown, message: string): undefined => void problems.push(`${placeOf(at)}: ${message}`);
  if (!isMap(node)) return fail(node, "must be a resource: { kind, name, ...arguments }");
  const plain = (): unknown => node.toJS(document, { maxAliasCount: 1000 });
  let kind: unknown;
  try {
    kind = (plain() as Values).kind;
    JSON.stringify(plain());
  } catch (error) {
    return fail(node, `its aliases run away, or are unresolved: ${messageOf(error).split("\n")[0]}`);
  }
  const resource = resources.find((each) => each.kind === kind);
  const kinds = resources.map((each) => each.kind).join(", ");
  if (!resource) return fail(node.get("kind", true) ?? node, `kind must be one of ${kinds}`);

  const name = { name: "name", shape: { type: "string" }, required: true, description: "" } as const;
  keepText(document, node, { type: "object", title: "", fields: [name, ...fieldsOf(resource.args)] });
  visit(node, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "number" && /^[-+]?0\d+$/.test(scalar.source ?? "")) {
        fail(
          scalar,
          "a number with a leading zero is octal to kubectl and decimal here. Quote it, or write it as 0o644 or 420",
        );
      }
    },
  });
  const { kind: _, name: given, ...rest } = plain() as Values;
  const inputs = Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== null));
  const label = typeof given === "string" && given ? given : undefined;
  const locate = ({ path, message }: ArgumentProblem): string =>
    `${placeOf(nodeAt(node, path))}: ${label ?? resource.kind}: ${path} ${message}`;
  const blank = Object.keys(rest).filter((key) => rest[key] === null);
  const found = [
    ...(label ? [] : [{ path: "name", message: "is required" }]),
    // A selector whose items are all commented out must not quietly select more.
    ...blank.map((path) => ({ path, message: "has no value. Give it one, or remove it" })),
    ...[...findProblems(resource, inputs), ...ownerProblems(resource, inputs)].filter(
      ({ path }) => !blank.includes(path),
    ),
  ];
  problems.push(...found.map(locate));
  return { name: label ?? placeOf(node), resource, inputs, locate };
}

/** Where the schema wants text, a bare `1.30` or `012345678901` means what was typed, and not a number. */
function keepText(document: Document, given: unknown, shape: Shape): void {
  const node = isAlias(given) ? given.resolve(document) : given;
  if (shape.type === "union") for (const option of shape.of) keepText(document, node, option);
  else if (shape.type === "string" && isScalar(node)) {
    const { value, source } = node as Scalar;
    if (source !== undefined && (typeof value === "number" || typeof value === "boolean")) node.value = source;
  } else if (shape.type === "list" && isSeq(node)) for (const item of node.items) keepText(document, item, shape.of);
  else if ((shape.type === "map" || shape.type === "object") && isMap(node)) {
    for (const { key, value } of node.items) {
      const name = isScalar(key) ? key.source : undefined;
      const inner = shape.type === "object" ? shape.fields.find((field) => field.name === name)?.shape : shape.of;
      if (name === "<<") for (const merged of isSeq(value) ? value.items : [value]) keepText(document, merged, shape);
      else if (inner) keepText(document, value, inner);
    }
  }
}

/** The deepest node on the way to a problem's path: a key where there is one, since a value may start a line lower. */
function nodeAt(node: unknown, wanted: string, path: Path = []): unknown {
  const children: [string | number, unknown, unknown][] = isMap(node)
    ? node.items.map(({ key, value }) => [String(isScalar(key) ? key.value : key), key, value])
    : isSeq(node)
      ? node.items.map((item, at) => [at, item, item])
      : [];
  for (const [step, label, child] of children) {
    const here = formatPath([...path, step]);
    if (here === wanted) return label;
    if (wanted.startsWith(`${here}.`) || wanted.startsWith(`${here}[`)) return nodeAt(child, wanted, [...path, step]);
  }
  return node;
}
