import { ArgumentError, UserError } from "../core/errors";
import type { Goal } from "../core/plan";
import type { Values } from "../core/values";
import { type Command, type Result, switchField, textField, UsageError } from "./command";
import { type Declared, readDeclarations } from "./declarations";
import { filePlanResult, planOf } from "./plans";
import { applyOnce, destroyOnce } from "./stateless";
import type { Terminal } from "./terminal";

const FILE = textField(
  "file",
  "YAML or JSON documents of the form { kind, name, ...arguments }, or - for stdin.",
  true,
);
const FILE_FLAG = { fields: [FILE], aliases: { f: "file" } };

export const planCommand: Command = {
  ...FILE_FLAG,
  fields: [
    FILE,
    switchField("destroy", "Show what destroy would do."),
    switchField("exitCode", "Exit with 3 if there are changes."),
  ],
  run: (values, terminal) => planFile(values, terminal, values.destroy ? "absent" : "present"),
};

export const applyCommand: Command = {
  ...FILE_FLAG,
  dryRun: (values, terminal) => planFile(values, terminal, "present"),
  async run(values, terminal) {
    const outputs = await each(await declaredIn(values, terminal), ({ resource, inputs, name }) =>
      announcing(terminal, `${name}: done`, applyOnce(resource, terminal.hostFor(name), inputs)),
    );
    return { json: Object.fromEntries(outputs), text: `Applied ${outputs.map(([name]) => name).join(", ")}.` };
  },
};

export const destroyCommand: Command = {
  ...FILE_FLAG,
  dryRun: (values, terminal) => planFile(values, terminal, "absent"),
  async run(values, terminal) {
    const destroyed = await each((await declaredIn(values, terminal)).toReversed(), ({ resource, inputs, name }) =>
      announcing(terminal, `${name}: destroyed`, destroyOnce(resource, terminal.hostFor(name), inputs)),
    );
    const names = destroyed.map(([name]) => name);
    return { json: Object.fromEntries(names.map((name) => [name, {}])), text: `Destroyed ${names.join(", ")}.` };
  },
};

async function planFile(values: Values, terminal: Terminal, goal: Goal): Promise<Result> {
  const declared = await declaredIn(values, terminal);
  const plans = await each(goal === "absent" ? declared.toReversed() : declared, ({ resource, inputs, name }) =>
    planOf(resource, terminal.hostFor(name), inputs, goal),
  );
  return filePlanResult(plans, values.exitCode ? 3 : 0);
}

function declaredIn({ file }: Values, { signal }: Terminal): Promise<Declared[]> {
  if (typeof file !== "string") throw new UsageError("-f FILE is required");
  return readDeclarations(file, signal);
}

async function announcing<T>(terminal: Terminal, line: string, work: Promise<T>): Promise<T> {
  const result = await work;
  terminal.line(line);
  return result;
}

/** In order, stopping at the first failure. */
async function each<T>(all: readonly Declared[], work: (declared: Declared) => Promise<T>): Promise<[string, T][]> {
  const results: [string, T][] = [];
  for (const declared of all) {
    try {
      results.push([declared.name, await work(declared)]);
    } catch (error) {
      // The file was valid, and earlier resources may have run, so this is a failure and not bad usage.
      if (error instanceof ArgumentError) throw new UserError(error.problems.map(declared.locate).join("\n"));
      if (error instanceof Error) error.message = `${declared.name}: ${error.message}`;
      throw error;
    }
  }
  return results;
}
