import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment, Sandbox } from "../sandbox";

/** The command in backticks that begins with these words. */
export function commandIn(text: string, beginning: string): string {
  const command = text.split("`").find((part, at) => at % 2 === 1 && part.startsWith(beginning));
  assert.ok(command, `no command "${beginning}" in: ${text}`);
  return command;
}

/** Runs a command in a shell, where it must succeed, and returns its output. */
export async function pasteInto(sandbox: Sandbox, command: string, env: Environment = {}): Promise<string> {
  const { code, output, stdout } = await sandbox.run("sh", ["-ec", command], { env });
  assert.equal(code, 0, `${command}\n${output}`);
  return stdout;
}

/** Runs the kubectl command of a message or of a failure, as an administrator whose current context is the cluster's. */
export async function followKubectl(
  sandbox: Sandbox,
  from: string | Promise<unknown>,
  env: Environment = {},
): Promise<string> {
  const text = typeof from === "string" ? from : await from.then(() => "it did not fail", String);
  const KUBECONFIG = join(sandbox.directory, "admin-kubeconfig");
  writeFileSync(KUBECONFIG, sandbox.kubernetes.adminKubeconfig);
  // A stall may first say how to look at the object, and then how to change it.
  const last = text.slice(text.lastIndexOf("`kubectl"));
  return pasteInto(sandbox, commandIn(last, "kubectl"), { ...env, KUBECONFIG });
}
