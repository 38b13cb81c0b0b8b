import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { messageOf, UserError } from "../core/errors";

const SOURCE = "terraform.local/eks-converge/eksconverge";
const ARCHITECTURES: Readonly<Record<string, string>> = { x64: "amd64", ia32: "386" };
/** The launcher is installed for all of these, so that `providers lock -platform` works and a mirror can be shared. */
const PLATFORMS = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"];

/** The file in a mirror that says where the package is. It lies outside the folders that Terraform checksums. */
const POINTER_FILE = "package-path.txt";

// The checksum of the two files below is in users' lock files, so their bytes must never change.

/**
 * This is written beside the launcher. Without it, Node would refuse the launcher inside a `"type": "module"` project.
 */
const LAUNCHER_MANIFEST = '{ "type": "commonjs" }\n';

/** The script that Terraform runs. It holds no path of this machine, and finds the package when it starts. */
const LAUNCHER = `#!/usr/bin/env node
// eks-converge launcher 1
const { readFileSync, realpathSync } = require("node:fs");
const { delimiter, dirname, isAbsolute, join } = require("node:path");

const onPath = (folder) => () => join(realpathSync(join(folder, "eks-converge")), "../../../..");
const places = [
  () => readFileSync(join(__dirname, "../${POINTER_FILE}"), "utf8"),
  () => dirname(require.resolve("eks-converge/package.json", { paths: [process.cwd()] })),
  ...(process.env.PATH ?? "").split(delimiter).filter(isAbsolute).map(onPath),
];

function findProvider() {
  for (const place of places) {
    try {
      return require.resolve(join(place(), "dist/provider/terraform/main.js"));
    } catch {}
  }
  console.log("eks-converge was not found. Install the package, and run: eks-converge terraform install");
  process.exit(1);
}

require(findProvider());
`;

export interface Installed {
  readonly source: string;
  readonly version: string;
  /** The launcher for this platform. */
  readonly path: string;
}

/** Writes the launcher, and points it at this installation of the package. */
export function installProvider(mirror: string = join(homedir(), ".terraform.d", "plugins")): Installed {
  if (process.platform === "win32")
    throw new UserError("the provider is a script, which Terraform cannot run on Windows. Use WSL.");
  const manifest = require.resolve("../../../package.json");
  const { version } = require(manifest) as { version: string };
  const folder = resolve(mirror, SOURCE, version);
  const launcherFor = (platform: string): string =>
    join(folder, platform, `terraform-provider-eksconverge_v${version}`);
  const path = launcherFor(`${process.platform}_${ARCHITECTURES[process.arch] ?? process.arch}`);
  try {
    for (const each of new Set([path, ...PLATFORMS.map(launcherFor)])) {
      mkdirSync(dirname(each), { recursive: true });
      writeFileSync(each, LAUNCHER);
      writeFileSync(join(dirname(each), "package.json"), LAUNCHER_MANIFEST);
      chmodSync(each, 0o755);
    }
    writeFileSync(join(folder, POINTER_FILE), dirname(manifest));
    return { source: SOURCE, version, path };
  } catch (error) {
    throw new UserError(`the provider cannot be written to ${mirror}: ${messageOf(error)}`);
  }
}
