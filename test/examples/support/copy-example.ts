import { cpSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { toJavaScript } from "../../docs/support/transpile";
import { type Project, REPOSITORY, type Sandbox } from "../../sandbox";

/** A copy of the example, with the checkout's packages in place of an install. Pulumi compiles it on each command. */
export function copySource(sandbox: Sandbox, name: string, config: Record<string, unknown>, stack = "dev"): Project {
  // static.test.ts checks the types of all of them at once.
  const project = sandbox.project({ name, stack, env: { PULUMI_NODEJS_TRANSPILE_ONLY: "true" } });
  const filter = (path: string) => basename(path) !== "node_modules";
  cpSync(join(REPOSITORY, "examples", name), project.directory, { recursive: true, filter });
  return project.config(config);
}

/** As `copySource`, but compiled once, here. */
export function copyExample(...given: Parameters<typeof copySource>): Project {
  const project = copySource(...given);
  const read = (file: string) => readFileSync(join(project.directory, file), "utf8");
  const runtime = "runtime: { name: nodejs, options: { typescript: false } }";
  return project
    .write(read("Pulumi.yaml").replace("runtime: nodejs", runtime), "Pulumi.yaml")
    .write(toJavaScript(read("index.ts")), "index.js");
}
