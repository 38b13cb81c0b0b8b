import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import type { Sandbox } from "../sandbox";
import { Workspace } from "../sandbox/terraform";

/** The real OpenTofu, initialised on a configuration in its JSON syntax. */
export async function tofuWith(sandbox: Sandbox, configuration: object) {
  const workspace = new Workspace(sandbox, "tofu").write("main.tf.json", JSON.stringify(configuration));
  await workspace.run("init");
  return {
    write: (name: string, text: string) => workspace.write(name, text),

    /** Runs a command that must succeed, and passes on each of its events as it happens. */
    async stream([command, ...args]: string[], onEvent?: (event: any) => void) {
      const child = workspace.start(command!, "-json", ...args);
      createInterface({ input: child.process.stdout! }).on("line", (line) => onEvent?.(JSON.parse(line)));
      const { code, output } = await child.exited;
      assert.equal(code, 0, output);
    },
  };
}
