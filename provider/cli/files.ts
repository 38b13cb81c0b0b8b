import { z } from "zod";
import { awsArguments } from "../aws/arguments";
import { ArgumentError, UserError } from "../core/errors";
import type { Host } from "../core/host";
import type { Goal } from "../core/plan";
import { fieldsOf } from "../core/shape";
import { findProblems } from "../core/validate";
import type { Values } from "../core/values";
import { type Command, type Result, switchField, textField, UsageError } from "./command";
import { type FileResource, readResources } from "./file-resources";
import { filePlanResult, planOf } from "./plans";
import { applyOnce, destroyOnce } from "./stateless";
import type { Terminal } from "./terminal";

const FILE = textField(
  "file",
  "YAML or JSON documents of the form { kind, name, ...arguments }, or - for stdin.",
  true,
);
const SHOW_VALUES = switchField("showValues", "Show the values of patches and Jobs, which may hold secrets.");
const AWS_DEFAULTS = z.strictObject(awsArguments);
const AWS_FIELDS = fieldsOf(AWS_DEFAULTS).map((field) => ({
  ...field,
  description: `${field.description} For each resource that gives none of its own.`,
}));
const FILE_FLAGS = { fields: [FILE, SHOW_VALUES, ...AWS_FIELDS], aliases: { f: "file" } };

export const planCommand: Command = {
  ...FILE_FLAGS,
  fields: [
    ...FILE_FLAGS.fields,
    switchField("destroy", "Show what destroy would do."),
    switchField("exitCode", "Exit with 3 if there are changes."),
  ],
  run: (values, terminal) => planFile(values, terminal, values.destroy ? "absent" : "present"),
};

export const applyCommand: Command = {
  ...FILE_FLAGS,
  dryRun: (values, terminal) => planFile(values, terminal, "present"),
  async run(values, terminal) {
    const outputs = await runInOrder(await declarationsIn(values, terminal), ({ resource, inputs, name }) =>
      printWhenDone(terminal, `${name}: done`, applyOnce(resource, hostFor(name, values, terminal), inputs)),
    );
    return { json: Object.fromEntries(outputs), text: `Applied ${outputs.map(([name]) => name).join(", ")}.` };
  },
};

export const destroyCommand: Command = {
  ...FILE_FLAGS,
  dryRun: (values, terminal) => planFile(values, terminal, "absent"),
  async run(values, terminal) {
    const destroyed = await runInOrder(
      (await declarationsIn(values, terminal)).toReversed(),
      ({ resource, inputs, name }) =>
        printWhenDone(terminal, `${name}: destroyed`, destroyOnce(resource, hostFor(name, values, terminal), inputs)),
    );
    const names = destroyed.map(([name]) => name);
    return { json: Object.fromEntries(names.map((name) => [name, {}])), text: `Destroyed ${names.join(", ")}.` };
  },
};

async function planFile(values: Values, terminal: Terminal, goal: Goal): Promise<Result> {
  const declared = await declarationsIn(values, terminal);
  const plans = await runInOrder(goal === "absent" ? declared.toReversed() : declared, ({ resource, inputs, name }) =>
    planOf(resource, hostFor(name, values, terminal), inputs, goal),
  );
  return filePlanResult(plans, values.exitCode ? 3 : 0);
}

function declarationsIn(values: Values, { signal }: Terminal): Promise<FileResource[]> {
  if (typeof values.file !== "string") throw new UsageError("-f FILE is required");
  const defaults = Object.fromEntries(Object.entries(values).filter(([name]) => name in awsArguments));
  const problems = findProblems({ args: AWS_DEFAULTS }, defaults);
  if (problems.length > 0) throw new ArgumentError(problems);
  return readResources(values.file, signal, defaults);
}

/** A file cannot mark a secret, so any value in a patch or a Job may be one. */
function hostFor(name: string, { showValues }: Values, terminal: Terminal): Host {
  return { ...terminal.hostFor(name), secretsUnmarked: !showValues };
}

async function printWhenDone<T>(terminal: Terminal, line: string, work: Promise<T>): Promise<T> {
  const result = await work;
  terminal.line(line);
  return result;
}

/** Runs `work` for each resource in turn, and stops at the first failure. */
async function runInOrder<T>(
  all: readonly FileResource[],
  work: (declared: FileResource) => Promise<T>,
): Promise<[string, T][]> {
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
