import { exportAccess, exportTask } from "../auth-commands/export";
import { findingsInWords } from "../auth-commands/export/report";
import { runTask } from "../core/lifecycle";
import { fieldsOf } from "../core/shape";
import { type Command, STATEFUL_ARGUMENTS } from "./command";

export const exportCommand: Command = {
  operand: "clusterName",
  fields: fieldsOf(exportTask.args).filter(({ name }) => !STATEFUL_ARGUMENTS.includes(name)),
  async run(values, terminal) {
    const result = await runTask(exportTask, terminal.hostFor(), values, exportAccess);
    for (const line of findingsInWords(result)) terminal.line(line);
    // The declaration still applies, but must not pass for a whole one.
    const incomplete = result.leftOut.some(({ kind }) => kind === "unreadable");
    if (incomplete) terminal.problem("error", "the export lacks a whole key of aws-auth. See eks-converge auth check.");
    return { json: result, text: result.declaration, exitCode: incomplete ? 1 : 0 };
  },
};
