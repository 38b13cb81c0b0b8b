import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { messageOf, UserError } from "../core/errors";
import { LAUNCHER, LAUNCHER_MANIFEST, POINTER_FILE } from "./launcher";

const SOURCE = "terraform.local/eks-converge/eksconverge";
const ARCHITECTURES: Readonly<Record<string, string>> = { x64: "amd64", ia32: "386" };
/** The launcher is installed for all of these, so that `providers lock -platform` works and a mirror can be shared. */
const PLATFORMS = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"];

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
