import { z } from "zod";
import { awsArguments } from "../aws/arguments";
import { ArgumentError } from "../core/errors";
import type { Host } from "../core/host";
import type { Goal } from "../core/plan";
import { MASK } from "../core/redaction/redactor";
import type { Resource } from "../core/resource";
import { fieldsOf } from "../core/shape";
import { findProblems } from "../core/validate";
import { mapValues, pickBy, type Values } from "../core/values";
import { type Command, type Result, switchField, textField, UsageError } from "./command";
import { type FileResource, readResources } from "./file-resources";
import { runInOrder } from "./in-order";
import { filePlanResult, planOf } from "./plans";
import { applyOnce, destroyOnce } from "./stateless";
import type { Terminal } from "./terminal";

const PLANS_AT_ONCE = 10;

const FILE = textField(
  "file",
  "YAML or JSON documents of the form { kind, name, ...arguments }, or - for stdin.",
  true,
);
const SHOW_VALUES = switchField(
  "showValues",
  "Show the values of patches, Jobs and Secrets, which are otherwise hidden.",
);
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
    const outputs = await runFile(
      values,
      terminal,
      "present",
      values.showValues ? applyOnce : applyHidingSecrets,
      "done",
    );
    return { json: Object.fromEntries(outputs), text: `Applied ${outputs.map(([name]) => name).join(", ")}.` };
  },
};

export const destroyCommand: Command = {
  ...FILE_FLAGS,
  dryRun: (values, terminal) => planFile(values, terminal, "absent"),
  async run(values, terminal) {
    const names = (await runFile(values, terminal, "absent", destroyOnce, "destroyed")).map(([name]) => name);
    return { json: Object.fromEntries(names.map((name) => [name, {}])), text: `Destroyed ${names.join(", ")}.` };
  },
};

async function applyHidingSecrets(resource: Resource, host: Host, inputs: Values): Promise<Values> {
  const outputs = await applyOnce(resource, host, inputs);
  const isSecret = (name: string): boolean => resource.secretOutputs?.[name]?.(inputs) ?? false;
  return mapValues(outputs, (value, name) => (isSecret(name) ? mapValues(value as Values, () => MASK) : value));
}

async function planFile(values: Values, terminal: Terminal, goal: Goal): Promise<Result> {
  const refused: [Host, string][] = [];
  const plan: typeof planOf = async (resource, host, ...rest) => {
    const shown = await planOf(resource, host, ...rest);
    for (const text of shown.refusals) refused.push([host, text]);
    return shown;
  };
  try {
    return filePlanResult(await runFile(values, terminal, goal, plan), values.exitCode ? 3 : 0);
  } catch (error) {
    // Refusals are printed with the plan, and there is none once a resource has failed.
    for (const [host, text] of refused) host.warn(`refused: ${text}`);
    throw error;
  }
}

function resourcesIn(values: Values, { signal }: Terminal): Promise<FileResource[]> {
  if (typeof values.file !== "string") throw new UsageError("-f FILE is required");
  const defaults = pickBy(values, (_, name) => name in awsArguments);
  const problems = findProblems({ args: AWS_DEFAULTS }, defaults);
  if (problems.length > 0) throw new ArgumentError(problems);
  return readResources(values.file, signal, defaults);
}

/** Runs `work` for each resource of the file, last first for a destroy. Work without `whenDone` only plans. */
async function runFile<T>(
  values: Values,
  terminal: Terminal,
  goal: Goal,
  work: (resource: Resource, host: Host, inputs: Values, goal: Goal) => Promise<T>,
  whenDone?: string,
): Promise<[string, T][]> {
  const all = await resourcesIn(values, terminal);
  return runInOrder(goal === "absent" ? all.toReversed() : all, {
    // A file cannot mark a secret, so any value in a patch or a Job may be one.
    hostFor: (name) => ({ ...terminal.hostFor(name), secretsUnmarked: !values.showValues }),
    work: ({ resource, inputs }, host) => work(resource, host, inputs, goal),
    ...(whenDone ? { onDone: (name) => terminal.line(`${name}: ${whenDone}`) } : { atOnce: PLANS_AT_ONCE }),
  });
}
