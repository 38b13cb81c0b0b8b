import { statSync } from "node:fs";
import { join } from "node:path";
import { REPOSITORY, startSandbox } from "../sandbox";
import { Workspace } from "../sandbox/terraform";
import { type Figure, percentile } from "./report";

const MAIN = join(REPOSITORY, "dist/provider/cli/main.js");
const PLANS = 15;

/** The size of a Terraform bundle, and a plan with no change through it and through `terraform install`. */
export async function measure(): Promise<Figure[]> {
  const sandbox = await startSandbox();
  try {
    await sandbox.addCluster("main");
    const prepare = async (command: string) => {
      const workspace = new Workspace(sandbox, "terraform").configure(`
        resource "eksconverge_cluster_ready" "main" { cluster_name = "main" }`);
      const mirror = join(workspace.directory, "mirror");
      await sandbox.run(process.execPath, [MAIN, "terraform", command, "--dir", mirror]);
      workspace.write("rc", `provider_installation {\nfilesystem_mirror { path = ${JSON.stringify(mirror)} }\n}`);
      Object.assign(workspace.env, { TF_CLI_CONFIG_FILE: join(workspace.directory, "rc"), NODE_OPTIONS: undefined });
      await workspace.run("init");
      await workspace.run("apply");
      return { workspace, mirror, seconds: [] as number[] };
    };
    const [installed, bundled] = [await prepare("install"), await prepare("bundle")];
    for (let round = 0; round < PLANS; round++) {
      for (const { workspace, seconds } of [installed, bundled]) {
        const began = performance.now();
        await workspace.run("plan", "-detailed-exitcode");
        seconds.push((performance.now() - began) / 1000);
      }
    }
    const archive = join(sandbox.directory, "bundle.tar.gz");
    await sandbox.run("tar", ["-czf", archive, "-C", bundled.mirror, "."]);
    const [plain, ours] = [percentile(installed.seconds, 0.5), percentile(bundled.seconds, 0.5)];
    return [
      { what: "The bundle, compressed", value: statSync(archive).size / 1e6, unit: "MB", atMost: 80 },
      { what: "A plan with no change after terraform install, median", value: plain, unit: "s" },
      // The same code runs in both, but Node takes about 3% longer to load it from the mirror's deeper folder.
      { what: "The same through the bundle", value: ours, unit: "s", atMost: Number((plain * 1.05).toFixed(2)) },
    ];
  } finally {
    await sandbox.stop();
  }
}
