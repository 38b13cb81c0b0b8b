import assert from "node:assert/strict";
import type { Resource } from "../../../provider/core/resource";
import { fieldsOf, objectOf, type Shape } from "../../../provider/core/shape";
import { findProblems } from "../../../provider/core/validate";
import { formatPath, type Path, type Values, valueAt } from "../../../provider/core/values";
import { seededRandom } from "../../sandbox/random";

const WORD = "zqhunterqz";
const DIGITS = "918273645091";
/** Every string of every case holds one of the two. Half of either is a leak too, as in a parser's excerpt. */
export const LEAK = /zqhun|terqz|918273|645091/i;

/** One resource with one mistake. */
export interface Case {
  readonly name: string;
  readonly resource: Resource;
  readonly way: "type" | "form" | "name" | "key" | "conflict";
  readonly inputs: Values;
  /** Where the mistake is. */
  readonly path: Path;
  /** The part to mark as secret. */
  readonly secret: Path;
  /** The argument that the refusal must name. */
  readonly named: string;
}

const kubeconfig = (context: object = { cluster: "a", user: "a" }, user: object = { token: WORD }) =>
  JSON.stringify({
    contexts: [{ name: "a", context }],
    clusters: [{ name: "a", cluster: { server: "https://127.0.0.1:1" } }],
    users: [{ name: "a", user }],
  });

/** A string argument takes those that its schema accepts. One that accepts none needs a form added here. */
const STRINGS = [
  WORD,
  `system:${WORD}`,
  DIGITS,
  `${DIGITS}s`,
  `1.${DIGITS}`,
  `${WORD}-west-1`,
  `${WORD}/v1`,
  `v1.2.3-${WORD}`,
  `vpc-${DIGITS}abcde`,
  `arn:aws:iam::${DIGITS}:role/${WORD}`,
  `arn:aws:iam::${DIGITS}:user/${WORD}`,
  `arn:aws:eks::aws:cluster-access-policy/${WORD}`,
];
const DOCUMENTS = [
  { apiVersion: "batch/v1", kind: "Job", metadata: { name: WORD }, spec: { password: WORD } },
  { apiVersion: "batch/v1", kind: "Job", metadata: { namespace: `${WORD}-2` }, spec: {}, status: { password: WORD } },
];
const MALFORMED = ` ${WORD}/%=\n=`;
const BROKEN_KUBECONFIGS = [
  `users:\n- user: {token: ${WORD}\n  x: [`,
  `users:\n- user:\n    token: !${WORD} *${WORD}`,
  kubeconfig().slice(0, -2),
  kubeconfig({ cluster: "a", user: WORD }),
  kubeconfig({ cluster: WORD }),
  kubeconfig(undefined, { token: [WORD] }),
  kubeconfig().replace("{", `{"current-context":"${WORD}",`),
];

const entriesOf = (shape: Shape): [string | number, Shape][] => {
  if (shape.type === "union") return shape.of.flatMap(entriesOf);
  if (shape.type === "object") return shape.fields.map(({ name, shape }) => [name, shape]);
  if (shape.type === "list") return [[0, shape.of]];
  return shape.type === "map" && shape.of.type !== "any" ? [["team", shape.of]] : [];
};

function partsOf(shape: Shape, parent: Path = []): { path: Path; shape: Shape; isField: boolean }[] {
  return entriesOf(shape).flatMap(([step, inner]) => [
    { path: [...parent, step], shape: inner, isField: shape.type === "object" },
    ...partsOf(inner, [...parent, step]),
  ]);
}

/** A copy with `change` applied to the value at `path`. */
export function updated(value: any, [step, ...rest]: Path, change: (old: any) => unknown): any {
  if (step === undefined) return change(value);
  const copy = Array.isArray(value) ? [...value] : { ...value };
  return Object.assign(copy, { [step]: updated(value?.[step], rest, change) });
}

/** Makes inputs that the schema accepts. `choose` picks one of several, and `wanted` says which optional parts to give. */
function sampler({ args }: Resource, choose: <T>(all: readonly T[]) => T, wanted: (path: Path) => boolean) {
  const accepts = (path: Path, value: unknown): boolean => {
    const alone = path
      .slice(1)
      .reduceRight((inner, step) => (typeof step === "number" ? [inner] : { [step]: inner }), value);
    const issues = args.shape[path[0]!].safeParse(alone).error?.issues ?? [];
    const within = formatPath(path.slice(1).map((step) => (typeof step === "number" ? 0 : step)));
    return !issues.some((issue) => issue.code === "invalid_union" || formatPath(issue.path).startsWith(within));
  };
  const accepted = (path: Path, candidates: readonly unknown[]): unknown => {
    const fitting = candidates.filter((each) => accepts(path, each));
    assert.ok(fitting.length > 0, `No sample fits ${formatPath(path)}: add one to ${__filename}`);
    return choose(fitting);
  };
  const sample = (shape: Shape, path: Path): unknown => {
    switch (shape.type) {
      case "string":
        return shape.choices
          ? choose(shape.choices)
          : accepted(path, path[0] === "kubeconfig" ? [kubeconfig()] : STRINGS);
      case "object": {
        const given = shape.fields.filter(({ name, required }) => required || wanted([...path, name]));
        return Object.fromEntries(given.map(({ name, shape }) => [name, sample(shape, [...path, name])]));
      }
      case "list":
        return choose([[0], [0, 1]]).map((at) => sample(shape.of, [...path, at]));
      case "map":
        if (shape.of.type === "any") return accepted(path, DOCUMENTS);
        return { [choose(["team", `${WORD}:A`])]: sample(shape.of, [...path, "team"]) };
      case "union":
        return sample(
          shape.of.find((option) => entriesOf(option).some(([step]) => wanted([...path, step]))) ?? shape.of[0]!,
          path,
        );
      case "boolean":
        return choose([true, false]);
      default:
        return shape.type === "number" ? 1 : WORD;
    }
  };
  return (): Values => sample(objectOf(fieldsOf(args)), []) as Values;
}

const isWithin = (path: Path, outer: Path) => outer.every((step, at) => step === path[at]);

type Mistake = Omit<Case, "name" | "resource">;

/** Only a secret must be hidden, so the other arguments get other text. */
function onlyIn(argument: string, inputs: Values): Values {
  const others = JSON.stringify(inputs).replaceAll(WORD, "plain").replaceAll(DIGITS, "111122223333");
  return { ...JSON.parse(others), [argument]: inputs[argument] };
}

/** Each argument, at any depth, with the wrong type, the wrong form, a misspelt name, and a value that ran into its key. */
function singleMistakes(resource: Resource): Mistake[] {
  return partsOf(objectOf(fieldsOf(resource.args))).flatMap(({ path, shape, isField }) => {
    const base = sampler(
      resource,
      (all) => all[0]!,
      (each) => isWithin(path, each),
    )();
    const [argument, last, parent] = [String(path[0]), String(path.at(-1)), path.slice(0, -1)];
    const mistake = (way: Case["way"], secret: Path, inputs: Values): Mistake => {
      return {
        way,
        path,
        secret,
        inputs: onlyIn(String(secret[0]), inputs),
        named: way === "name" ? String(secret[0]) : argument,
      };
    };
    const withValue = (value: unknown): Values => updated(base, path, () => value);
    const renamed = (key: string, value: unknown): Values =>
      updated(base, parent, ({ [last]: _, ...others }) => ({ ...others, [key]: value }));
    const isText = ["string", "union"].includes(shape.type);
    const wrongType = isText ? [{ password: WORD }] : JSON.stringify({ password: WORD });
    const forms = argument === "kubeconfig" ? BROKEN_KUBECONFIGS : isText ? [MALFORMED] : [];
    const misspelt = last.slice(0, -1) + last.at(-1)!.repeat(2);
    const isRefused = ({ inputs }: Mistake) =>
      findProblems(resource, inputs).some((each) => each.path.startsWith(argument));
    return [
      ...(shape.type === "any" ? [] : [mistake("type", path, withValue(wrongType))]),
      // Some strings are free text, and so have no wrong form.
      ...forms.map((form) => mistake("form", [argument], withValue(form))).filter(isRefused),
      ...(isField ? [mistake("name", [...parent, misspelt], renamed(misspelt, valueAt(base, path)))] : []),
      ...(parent.length > 0 && last !== "0" ? [mistake("key", parent, renamed(`${last}:${WORD}`, [WORD]))] : []),
    ];
  });
}

/** Searches seeded inputs for each different refusal of each rule. Each argument that the rule reads is secret in turn. */
function conflicts(resource: Resource): Mistake[] {
  const random = seededRandom(21);
  return (resource.rules ?? []).flatMap((rule) => {
    const wanted = ([name]: Path) => rule.reads.includes(String(name)) && random() < 0.6;
    const sample = sampler(resource, (all) => all[Math.floor(random() * all.length)]!, wanted);
    const found = new Map<string, { inputs: Values; named: string }>();
    for (let tries = 0; tries < 40 || (found.size === 0 && tries < 1000); tries++) {
      const inputs = sample();
      const parsed = resource.args.safeParse(inputs).data;
      for (const { path, message } of parsed ? rule.check(parsed, () => false) : []) {
        found.set(`${path.replace(/\d+/g, "")} ${message.slice(0, 12)}`, { inputs, named: /^\w+/.exec(path)![0] });
      }
    }
    const more = EXTRA_CONFLICTS[resource.kind]?.[rule.reads.join()];
    if (more) found.set("extra", { inputs: { ...sample(), ...more.inputs }, named: more.named });
    assert.ok(found.size > 0, `No input breaks ${resource.kind}'s rule on ${rule.reads}: add one to EXTRA_CONFLICTS`);
    return [...found.values()].flatMap(({ inputs, named }) => {
      const given = rule.reads.filter((name) => name in inputs);
      return given.map((name): Mistake => {
        // Some conflicts need the same text in two arguments.
        const apart = onlyIn(name, inputs);
        const conflicts = rule
          .check(resource.args.parse(apart), () => false)
          .some(({ path }) => path.startsWith(named));
        return { way: "conflict", inputs: conflicts ? apart : inputs, named, path: [name], secret: [name] };
      });
    });
  });
}

const WINDOW_TOO_LONG = {
  "stableFor,timeout": { inputs: { stableFor: `${DIGITS}ms`, timeout: `${DIGITS}ms` }, named: "timeout" },
};

/** What the search cannot find, by kind and by what the rule reads. */
const EXTRA_CONFLICTS: Record<string, Record<string, { inputs: Values; named: string }>> = {
  EksClusterReady: WINDOW_TOO_LONG,
  AdmissionReady: WINDOW_TOO_LONG,
  EksClusterUpgrade: WINDOW_TOO_LONG,
  ClusterDrain: {
    objects: { inputs: { objects: [{ apiVersion: "v1", kind: "Namespace", namespace: WORD }] }, named: "objects" },
  },
  KubernetesPatch: {
    "target,restoreOnDelete": {
      inputs: { target: { apiVersion: "v1", kind: "Secret", name: WORD }, restoreOnDelete: true },
      named: "restoreOnDelete",
    },
  },
};

export function casesOf(resources: readonly Resource[]): Case[] {
  return resources
    .flatMap((resource) => [...singleMistakes(resource), ...conflicts(resource)].map((each) => ({ ...each, resource })))
    .map((each, at) => ({ ...each, name: `case${at}x` }));
}

export const titleOf = ({ name, resource, way, path }: Case) =>
  `${name}: ${resource.kind} ${formatPath(path)} (${way})`;
