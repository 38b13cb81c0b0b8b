import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { after, before, describe, it } from "node:test";
import { type Project, REPOSITORY, type Sandbox, startSandbox } from "../sandbox";

describe("the packed package, outside the checkout", () => {
  let sandbox: Sandbox;
  let project: Project;
  let manifest: any;
  const installed = () => join(project.directory, "node_modules/eks-converge");

  async function run(command: string, args: string[], cwd = project.directory): Promise<string> {
    const { code, stdout, output } = await sandbox.run(command, args, { cwd });
    assert.equal(code, 0, output);
    return stdout;
  }

  before(async () => {
    sandbox = await startSandbox({ kubernetes: false });
    project = sandbox.project();
    // npm 10 runs `prepare` even with --ignore-scripts, which would rebuild dist/ under the other tests.
    const copy = join(sandbox.directory, "checkout");
    const filter = (path: string) => !/^(node_modules|\.git|\.tools|\.sandbox)$/.test(relative(REPOSITORY, path));
    cpSync(REPOSITORY, copy, { recursive: true, filter });
    const { scripts: _, ...unscripted } = JSON.parse(readFileSync(join(copy, "package.json"), "utf8"));
    writeFileSync(join(copy, "package.json"), JSON.stringify(unscripted));
    const flags = ["--offline", "--no-update-notifier", "--silent", "--cache", join(sandbox.directory, "npm-cache")];
    const packed = await run("npm", ["pack", ...flags, "--pack-destination", sandbox.directory], copy);
    await run("tar", ["-xzf", packed.trim()], sandbox.directory);
    rmSync(installed());
    renameSync(join(sandbox.directory, "package"), installed());

    // Only what it declares is linked, so an undeclared import fails as it would for a user.
    manifest = JSON.parse(readFileSync(join(installed(), "package.json"), "utf8"));
    for (const name of Object.keys(manifest.dependencies)) {
      const link = join(installed(), "node_modules", name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(join(REPOSITORY, "node_modules", name), link);
    }
  });
  after(() => sandbox.stop());

  it("gives the same classes by import and by require, and loads no cloud SDK", async () => {
    const source = `
      import { createRequire } from "node:module";
      import { AwsAuthMapping, EksClusterReady } from "eks-converge";
      const require = createRequire(import.meta.url);
      const required = require("eks-converge");
      const same = required.AwsAuthMapping === AwsAuthMapping && required.EksClusterReady === EksClusterReady;
      require("./node_modules/eks-converge/${manifest.pulumiDynamicProvider}");
      console.log(JSON.stringify({ same, loaded: Object.keys(require.cache) }));`;
    project.write(source, "load.mjs");
    const { same, loaded } = JSON.parse(await run("node", ["load.mjs"]));
    assert.equal(same, true);
    assert.ok(loaded.includes(join(installed(), manifest.main)));
    const unwanted = /node_modules\/(@aws-sdk|@smithy|@kubernetes|google-auth-library|@pulumi\/(aws|kubernetes))\//;
    assert.deepEqual(
      loaded.filter((file: string) => unwanted.test(file)),
      [],
    );
  });

  it("ships its types and its command", async () => {
    assert.match(readFileSync(join(installed(), manifest.types), "utf8"), /export/);
    const token = await run("node", [join(installed(), manifest.bin["eks-converge"]), "token", "main"]);
    assert.match(JSON.parse(token).status.token, /^k8s-aws-v1\./);
  });

  it("runs a real up, stores no path, and destroys after the project has moved", async () => {
    const { arn } = sandbox.aws.eks.add("main");
    project.write(`
      const { EksClusterReady } = require("eks-converge");
      exports.arn = new EksClusterReady("gate", { clusterName: "main", checkEndpoint: false }).arn;`);
    await project.up(sandbox.proxyEnv);
    assert.deepEqual(await project.outputs(), { arn });
    // The stack's own entry notes a position inside @pulumi/pulumi, which here is a link into the checkout.
    const state = JSON.stringify(project.resources().filter(({ type }) => type !== "pulumi:pulumi:Stack"));
    assert.ok(!state.includes(sandbox.directory) && !state.includes(REPOSITORY), state);

    renameSync(project.directory, `${project.directory}-moved`);
    project.directory += "-moved";
    assert.deepEqual((await project.destroy()).changes, { delete: 2 });
  });
});
