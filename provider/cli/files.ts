import { ArgumentError, UserError } from "../core/errors";
import type { Values } from "../core/values";
import { type Command, switchField, textField, UsageError } from "./command";
import { type Declared, readDeclarations } from "./declarations";
import { applyOnce, destroyOnce, planOnce } from "./stateless";
import type { Terminal } from "./terminal";

const FILE = textField(
  "file",
  "YAML or JSON documents of the form { kind, name, ...arguments }, or - for stdin.",
  true,
);
const FILE_FLAG = { fields: [FILE], aliases: { f: "file" } };

export const planCommand: Command = {
  ...FILE_FLAG,
  fields: [FILE, switchField("exitCode", "Exit with 3 if there are changes.")],
  async run(values, terminal) {
    const plans = await each(await declaredIn(values, terminal), async ({ resource, inputs, name }) => {
      const { changes, details, observed, refusals } = await planOnce(resource, terminal.hostFor(name), inputs);
      // Without state, a wait for what already shows is nothing to do.
      const satisfied = details.length > 0 && details.every((change) => change.satisfied);
      return { changes: satisfied ? [] : changes, observed, refused: refusals.length > 0 };
    });
    const lines = plans.flatMap(([name, { changes, observed }]) =>
      changes.length > 0
        ? [`${name}:`, ...changes.map((change) => `  ${change}`)]
        : [`${name}: ${observed ? "no changes" : "could not be observed"}`],
    );
    const failed = plans.some(([, { observed, refused }]) => !observed || refused);
    const changed = values.exitCode === true && plans.some(([, { changes }]) => changes.length > 0);
    return { json: Object.fromEntries(plans), text: lines.join("\n"), exitCode: failed ? 1 : changed ? 3 : 0 };
  },
};

export const applyCommand: Command = {
  ...FILE_FLAG,
  async run(values, terminal) {
    const outputs = await each(await declaredIn(values, terminal), ({ resource, inputs, name }) =>
      announcing(terminal, `${name}: done`, applyOnce(resource, terminal.hostFor(name), inputs)),
    );
    return { json: Object.fromEntries(outputs), text: `Applied ${outputs.map(([name]) => name).join(", ")}.` };
  },
};

export const destroyCommand: Command = {
  ...FILE_FLAG,
  async run(values, terminal) {
    const destroyed = await each((await declaredIn(values, terminal)).toReversed(), ({ resource, inputs, name }) =>
      announcing(terminal, `${name}: destroyed`, destroyOnce(resource, terminal.hostFor(name), inputs)),
    );
    const names = destroyed.map(([name]) => name);
    return { json: Object.fromEntries(names.map((name) => [name, {}])), text: `Destroyed ${names.join(", ")}.` };
  },
};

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
