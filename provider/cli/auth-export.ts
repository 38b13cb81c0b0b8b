import { exportAccess, exportTask } from "../auth-commands/export";
import { findingsInWords } from "../auth-commands/export/report";
import { runTask } from "../core/lifecycle";
import { type Command, flagsOf } from "./command";

export const exportCommand: Command = {
  operand: "clusterName",
  fields: flagsOf(exportTask),
  async run(values, terminal) {
    const result = await runTask(exportTask, terminal.hostFor(), values, exportAccess);
    for (const line of findingsInWords(result)) terminal.line(line);
    // The declaration still applies, but must not pass for a whole one.
    const incomplete = result.leftOut.some(({ kind }) => kind === "unreadable");
    if (incomplete) terminal.problem("error", "the export lacks a whole key of aws-auth. See eks-converge auth check.");
    return { json: result, text: result.declaration, exitCode: incomplete ? 1 : 0 };
  },
};
