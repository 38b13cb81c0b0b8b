/**
 * Outputs as attributes. An attribute is sensitive always or never, so an output that is secret only for some inputs has
 * a twin, such as `secret_values`, and one of the two is empty.
 */
import { isDeepStrictEqual } from "node:util";
import type { Resource } from "../core/resource";
import { type Field, fieldsOf } from "../core/shape";
import type { State } from "../core/state";
import { isRecord, mapValues, type Values, valueAt } from "../core/values";
import { snakeCase } from "../core/wording";
import { type Attributes, isUnknown, UNKNOWN_VALUE } from "./values";

function twinOf(name: string): string {
  return `secret${name.replace(/^./, (first) => first.toUpperCase())}`;
}

export function isSecretTwin({ secretOutputs = {} }: Resource, name: string): boolean {
  return Object.keys(secretOutputs).some((each) => twinOf(each) === name);
}

export function outputFields({ outputs, secretOutputs = {} }: Resource): Field[] {
  return fieldsOf(outputs).flatMap((field) => {
    const description = `Holds \`${snakeCase(field.name)}\` when those are secret, and is otherwise empty.`;
    return field.name in secretOutputs ? [field, { ...field, name: twinOf(field.name), description }] : field;
  });
}

/** The state's outputs by the names of `outputFields`. */
export function outputsOf({ secretOutputs = {} }: Resource, { inputs, outputs }: State): Values {
  const twins = Object.entries(secretOutputs).flatMap(([name, isSecret]) => {
    const [plain, secret] = isSecret(inputs) ? [{}, outputs?.[name]] : [outputs?.[name], {}];
    return [
      [name, plain],
      [twinOf(name), secret],
    ];
  });
  return { ...outputs, ...Object.fromEntries(twins) };
}

/** The maps of which only some entries change, with those unknown. What uses another entry then plans no change. */
export function partlyKnown(
  prior: Attributes,
  changedEntries: Readonly<Record<string, readonly string[]>>,
): Attributes {
  const maps = Object.entries(changedEntries).flatMap(([output, changed]) =>
    [output, twinOf(output)]
      .map(snakeCase)
      .filter((name) => prior[name])
      .map((name) => [
        name,
        mapValues(prior[name] as Values, (value, key) => (changed.includes(key) ? UNKNOWN_VALUE : value)),
      ]),
  );
  return Object.fromEntries(maps);
}

/** The planned value, with the actual one in place of what was unknown: the whole, or some entries of a map. */
export function filledIn(planned: unknown, actual: unknown): unknown {
  if (isUnknown(planned)) return actual;
  if (!isRecord(planned) || !Object.values(planned).some(isUnknown)) return planned;
  return mapValues(planned, (value, key) => filledIn(value, valueAt(actual, [key]) ?? null));
}

/**
 * The attribute of a resolved argument holds its result, and `ignore_changes` hands that back as the configuration. This
 * puts the stored argument in its place.
 */
export function withStoredArguments(
  resource: Resource,
  config: Attributes,
  prior: Attributes,
  { inputs }: State,
): Attributes {
  const ignored = (resource.resolvedArguments ?? []).filter((name) => {
    const given = config[snakeCase(name)];
    return Object.keys(given ?? {}).length > 0 && isDeepStrictEqual(given, prior[snakeCase(name)]);
  });
  return { ...config, ...Object.fromEntries(ignored.map((name) => [snakeCase(name), inputs[name] ?? null])) };
}
