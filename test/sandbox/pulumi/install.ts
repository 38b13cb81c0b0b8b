import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  compileCacheVariables,
  type Environment,
  onPath,
  REPOSITORY,
  shellLine,
  snapshotOptions,
  UNDER_TEST,
} from "../environment";
import { languageHost } from "./language-host";
import { installPlugin, servePlugin } from "./serve";

/** The engine finds its plugins on `PATH` or beside itself. */
function isInstalled(plugin: string): boolean {
  const engine = onPath("pulumi");
  return (
    onPath(plugin) !== undefined || (engine !== undefined && existsSync(join(dirname(realpathSync(engine)), plugin)))
  );
}

/** The SDK's launcher starts Node once only to find its folder, which in most projects is the checkout's. */
function providerLauncher(): string {
  const sdk = join(REPOSITORY, "node_modules/@pulumi/pulumi");
  const provider = shellLine(process.execPath, ...snapshotOptions("provider"), join(sdk, "cmd/dynamic-provider"));
  const shortcut = `if [ node_modules/@pulumi/pulumi -ef ${shellLine(sdk)} ]; then ${provider} "$@"; exit; fi\n`;
  return `#!/bin/sh\n${UNDER_TEST ? shortcut : ""}exec sh ${shellLine(join(sdk, "pulumi-resource-pulumi-nodejs"))} "$@"\n`;
}

/** Provides whichever of the two Node.js plugins this Pulumi lacks. On `PATH` they would cause a warning each run. */
export async function startNodePlugins(home: string): Promise<{ stop(): unknown }> {
  const provider = "resource-pulumi-nodejs";
  if (!isInstalled(`pulumi-${provider}`)) installPlugin({ home, name: provider }, providerLauncher());
  return isInstalled("pulumi-language-nodejs")
    ? { stop() {} }
    : servePlugin({ home, name: "language-nodejs" }, languageHost);
}

/** Creates an empty file backend, and gives the variables for a pulumi command that uses it. */
export function createBackend(directory: string): Environment {
  mkdirSync(join(directory, ".pulumi"), { recursive: true });
  writeFileSync(join(directory, ".pulumi/meta.yaml"), "version: 1\n");
  return {
    PULUMI_BACKEND_URL: `file://${directory}`,
    PULUMI_CONFIG_PASSPHRASE: "sandbox",
    PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS: "true",
    // These two only save time.
    GOGC: "400",
    ...compileCacheVariables("command"),
  };
}
