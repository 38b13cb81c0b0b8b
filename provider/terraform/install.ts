import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { messageOf, UserError } from "../core/errors";

const SOURCE = "terraform.local/eks-converge/eksconverge";
const ARCHITECTURES: Readonly<Record<string, string>> = { x64: "amd64", ia32: "386" };

/** Writes a launcher that loads this installation of the package. */
export function installProvider(mirror: string = join(homedir(), ".terraform.d", "plugins")): {
  source: string;
  version: string;
  path: string;
} {
  if (process.platform === "win32")
    throw new UserError("the provider is a script, which Terraform cannot run on Windows. Use WSL.");
  const { version } = require("../../../package.json") as { version: string };
  const folder = resolve(mirror, SOURCE, version, `${process.platform}_${ARCHITECTURES[process.arch] ?? process.arch}`);
  const path = join(folder, `terraform-provider-eksconverge_v${version}`);
  try {
    mkdirSync(folder, { recursive: true });
    writeFileSync(path, `#!/usr/bin/env node\nrequire(${JSON.stringify(join(__dirname, "main.js"))});\n`);
    chmodSync(path, 0o755);
  } catch (error) {
    throw new UserError(`the provider cannot be written to ${mirror}: ${messageOf(error)}`);
  }
  return { source: SOURCE, version, path };
}
