import { chmodSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { messageOf, UserError } from "../../core/errors";
import { copyRunningNode } from "./copy-node";
import { copyPackage } from "./copy-package";
import { FIRST_LAUNCHER, LAUNCHER, type Launcher, POINTER_FILE } from "./launchers";

const SOURCE = "terraform.local/eks-converge/eksconverge";
const ARCHITECTURES: Readonly<Record<string, string>> = { x64: "amd64", ia32: "386" };
/** A launcher is written for all of these, so that `providers lock -platform` works and a mirror can be shared. */
const PLATFORMS = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"];

const PACKAGE_FOLDER: string = join(__dirname, "../../../..");
export const THIS_PLATFORM: string = `${process.platform}_${ARCHITECTURES[process.arch] ?? process.arch}`;

export interface Installed {
  readonly source: string;
  readonly version: string;
  /** The launcher for this platform. */
  readonly path: string;
}

/** Writes the launchers, and points them at this installation of the package. */
export function installProvider(mirror: string = join(homedir(), ".terraform.d", "plugins")): Installed {
  const pointHere = (folder: string): void => {
    writeFileSync(join(folder, POINTER_FILE), PACKAGE_FOLDER);
    // The launcher would prefer an earlier bundle's copy of the package.
    rmSync(bundleIn(folder), { recursive: true, force: true });
  };
  writeMirror(mirror, FIRST_LAUNCHER, pointHere);
  return writeMirror(mirror, LAUNCHER, pointHere);
}

/** Writes a mirror that holds this package and this Node. What it has for other platforms stays. */
export function bundleProvider(mirror: string): Installed {
  return writeMirror(mirror, LAUNCHER, (folder) => {
    const bundle = bundleIn(folder);
    rmSync(bundle, { recursive: true, force: true });
    copyPackage(PACKAGE_FOLDER, ["package.json", "dist/provider"], join(bundle, "package"));
    // The launcher looks for Node, so with that last it never runs half a package.
    copyRunningNode(bundle);
  });
}

/** Where the launcher looks for this platform's bundle, given its version's folder. */
function bundleIn(folder: string): string {
  return join(folder, "bundle", THIS_PLATFORM);
}

/**
 * Has `fill` write what the launcher needs into the version's folder, and then writes the launchers. Terraform checksums
 * only a launcher's own folder, and does so on every command.
 */
function writeMirror(mirror: string, { version, program, files }: Launcher, fill: (folder: string) => void): Installed {
  if (process.platform === "win32")
    throw new UserError("the provider is a script, which Terraform cannot run on Windows. Use WSL.");
  const folder = resolve(mirror, SOURCE, version);
  const launcherFor = (platform: string): string =>
    join(folder, platform, `terraform-provider-eksconverge_v${version}`);
  try {
    mkdirSync(folder, { recursive: true });
    fill(folder);
    for (const each of [THIS_PLATFORM, ...PLATFORMS].map(launcherFor)) {
      mkdirSync(dirname(each), { recursive: true });
      writeFileSync(each, program);
      for (const [name, text] of Object.entries(files)) writeFileSync(join(dirname(each), name), text);
      chmodSync(each, 0o755);
    }
    return { source: SOURCE, version, path: launcherFor(THIS_PLATFORM) };
  } catch (error) {
    throw new UserError(`the provider cannot be written to ${mirror}: ${messageOf(error)}`);
  }
}
