import { parseArgs } from "node:util";
import { messageOf } from "../core/errors";
import type { Field, Shape } from "../core/shape";
import { parseJson, type Values } from "../core/values";
import { type Command, UsageError } from "./command";
import type { Synopsis } from "./overview";

/** A comma may be part of these, and guessing wrong could select another disk. */
const NEVER_SPLIT = ["names", "exclude"];

export function kebab(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

/** The command's arguments, by their own names. */
export function parseFlags(words: readonly string[], { fields, operand, aliases = {} }: Command): Values {
  const byFlag = new Map(fields.map((field) => [kebab(field.name), field]));
  for (const [alias, name] of Object.entries(aliases)) byFlag.set(alias, byFlag.get(kebab(name)) as Field);
  const options = [...byFlag].map(([flag, { shape }]) => {
    const type = shape.type === "boolean" ? "boolean" : "string";
    return [flag, { type, ...(flag.length === 1 && { short: flag }) }];
  });
  const { tokens } = parseArgs({ args: [...words], options: Object.fromEntries(options), strict: false, tokens: true });

  const given = new Map<Field, string[]>();
  const add = (field: Field, value: string): void => void given.set(field, [...(given.get(field) ?? []), value]);
  for (const token of tokens) {
    if (token.kind === "positional") {
      const field = byFlag.get(kebab(operand ?? ""));
      if (!field || given.has(field)) throw new UsageError(`"${token.value}" is not expected here`);
      add(field, token.value);
    }
    if (token.kind !== "option") continue;
    const negated = byFlag.get(token.name.replace(/^no-/, ""));
    const field = byFlag.get(token.name) ?? (negated?.shape.type === "boolean" ? negated : undefined);
    if (!field) throw new UsageError(`${token.rawName} is not a known flag`);
    const swallowedFlag = !token.inlineValue && token.value?.startsWith("--");
    if (field.shape.type === "boolean") add(field, token.value ?? String(byFlag.has(token.name)));
    else if (token.value === undefined || swallowedFlag) throw new UsageError(`${token.rawName} needs a value`);
    else add(field, token.value);
  }
  return Object.fromEntries([...given].map(([field, texts]) => [field.name, parsedValue(field, field.shape, texts)]));
}

function parsedValue(field: Field, shape: Shape, texts: readonly string[]): unknown {
  const flag = `--${kebab(field.name)}`;
  const [text = ""] = texts;
  if (!["string", "boolean", "number"].includes(shape.type) && texts.length === 1 && /^[[{]/.test(text)) {
    try {
      return JSON.parse(text);
    } catch (error) {
      throw new UsageError(`${flag} is not valid JSON: ${messageOf(error)}`);
    }
  }
  const items = (): string[] =>
    texts.flatMap((each) => {
      if (!each.includes(",") || each.startsWith("arn:")) return [each];
      if (!NEVER_SPLIT.includes(field.name)) return each.split(",");
      throw new UsageError(`${flag} has a comma in it. Repeat the flag for each value, or give a JSON list`);
    });
  switch (shape.type) {
    case "list": {
      const { of } = shape;
      // An object can be given by its first field alone, as in `--assume-roles ARN`.
      const first = of.type === "object" ? of.fields[0]?.name : undefined;
      return first ? texts.map((each) => parseJson(each) ?? { [first]: each }) : items();
    }
    case "map":
      return Object.fromEntries(
        texts.map((each) => {
          const [, key, value] = /^([^=]+)=(.*)$/s.exec(each) ?? [];
          if (key === undefined) throw new UsageError(`${flag} takes KEY=VALUE, once for each`);
          return [key, value];
        }),
      );
    case "union": {
      const isChoice = shape.of.some((each) => each.type === "string" && each.choices?.includes(text));
      const wanted = isChoice && texts.length === 1 ? "string" : text.includes("=") ? "map" : "list";
      return parsedValue(field, shape.of.find(({ type }) => type === wanted) ?? { type: "string" }, texts);
    }
    default:
      if (texts.length > 1) throw new UsageError(`${flag} is given more than once`);
      return shape.type === "boolean" || shape.type === "number" ? (parseJson(text) ?? text) : text;
  }
}

export function helpOf(
  name: string,
  { operands, summary, example }: Synopsis,
  { fields, operand, aliases = {} }: Command,
): string {
  const flags = fields
    .filter((field) => field.name !== operand)
    .map(({ name: argument, shape, description, default: value }) => {
      const others = Object.keys(aliases).filter((alias) => aliases[alias] === argument);
      const names = [...others, `${value === true ? "no-" : ""}${kebab(argument)}`].map((flag) =>
        flag.length > 1 ? `--${flag}` : `-${flag}`,
      );
      const shown = [value ?? []].flat().join(",");
      const note =
        typeof value === "boolean" ? (value ? " On unless turned off." : "") : shown && ` Default: ${shown}.`;
      return `  ${`${names.join(", ")} ${placeholderOf(shape)}`.trim()}\n      ${description}${note}`;
    });
  return `Usage: eks-converge ${`${name} ${operands}`.trim()} [FLAGS]\n\n${summary}.\n\nExample: eks-converge ${name} ${example}\n\n${flags.join("\n")}\n`;
}

function placeholderOf(shape: Shape): string {
  switch (shape.type) {
    case "string":
      return shape.choices?.join("|") ?? "TEXT";
    case "boolean":
      return "";
    case "number":
      return "N";
    case "list":
      return `${placeholderOf(shape.of)}...`;
    case "map":
      return "KEY=VALUE...";
    case "union":
      return shape.of.map(placeholderOf).join(" | ");
    default:
      return "JSON";
  }
}
