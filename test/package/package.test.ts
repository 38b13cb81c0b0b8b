import assert from "node:assert/strict";
import { existsSync, globSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, before, describe, it } from "node:test";
import { type Project, REPOSITORY, type Sandbox, startSandbox } from "../sandbox";
import { commitNewerBuild, pack, pinned, readJson, tool } from "./support/builds";

// Installs are slow, so each package manager gets one project, which its cases take through its life in order.
describe("the package, installed outside the checkout", { concurrency: true }, () => {
  let sandbox: Sandbox;
  let tarball: string;
  before(async () => {
    sandbox = await startSandbox();
    await sandbox.addCluster("main");
    await sandbox.startPlugins();
    tarball = await pack(sandbox.directory);
  });
  after(() => sandbox.stop());

  function layOut(folder: string, files: Record<string, string | object>): string {
    const root = join(sandbox.directory, folder);
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), typeof content === "string" ? content : JSON.stringify(content));
    }
    return root;
  }

  async function node(cwd: string, ...args: string[]): Promise<string> {
    // The sandbox's options for Node load the checkout's libraries in advance.
    const { code, stdout, output } = await sandbox.run("node", args, { cwd, env: { NODE_OPTIONS: undefined } });
    assert.equal(code, 0, output);
    return stdout;
  }

  function move(root: string, project: Project): void {
    assert.ok(!JSON.stringify(project.resources()).includes(sandbox.directory), "the state holds a path");
    renameSync(root, `${root}-moved`);
    project.directory = project.directory.replace(root, `${root}-moved`);
  }

  const mappings = (roleArn: string, group: string) => JSON.stringify([{ roleArn, groups: [group] }]);
  const mainJob = (roleArn: string, group: string) => `
    const ready = new EksClusterReady("main", { clusterName: "main", stableFor: "0s" });
    new AwsAuthMapping("team", { clusterName: ready.clusterName, roleMappings: ${mappings(roleArn, group)} });`;
  const groupsOf = async (roleArn: string) => (await sandbox.whoAmI(roleArn))?.groups;
  const javascript = (name: string) => ({ name, runtime: { name: "nodejs", options: { typescript: false } } });

  it("satisfies publint and attw", async () => {
    assert.match(await tool(sandbox.directory, "publint", "run", tarball, "--strict"), /All good/);
    assert.match(await tool(sandbox.directory, "attw", tarball, "--no-definitely-typed"), /No problems found/);
  });

  describe("by npm", { concurrency: false }, () => {
    let root: string;
    let project: Project;
    let roleArn: string;
    const installed = (...path: string[]) => join(project.directory, "node_modules", ...path);
    const program = (group: string) =>
      `const { AwsAuthMapping, EksClusterReady } = require("eks-converge"); ${mainJob(roleArn, group)}`;

    before(async () => {
      roleArn = sandbox.aws.iam.addRole("npm").arn;
      root = layOut("npm", { "Pulumi.yaml": javascript("npm"), "package.json": { private: true } });
      project = sandbox.project({ directory: root });
      await tool(root, "npm", "install", tarball);
    });

    it("brings nothing of Pulumi, and its command needs none", async () => {
      assert.equal(existsSync(installed("@pulumi")), false);
      const token = await node(root, installed(".bin/eks-converge"), "token", "main");
      assert.match(JSON.parse(token).status.token, /^k8s-aws-v1\./);
    });

    it("has the Terraform modules", () => {
      const modulesIn = (cwd: string) => globSync("components/terraform/*/*.tf", { cwd }).sort();
      assert.ok(modulesIn(REPOSITORY).length > 0);
      assert.deepEqual(modulesIn(installed("eks-converge")), modulesIn(REPOSITORY));
    });

    it("runs from CommonJS without @pulumi/aws or @pulumi/kubernetes", async () => {
      await tool(root, "npm", "install", `@pulumi/pulumi@${pinned("@pulumi/pulumi")["@pulumi/pulumi"]}`);
      assert.ok(!existsSync(installed("@pulumi/aws")) && !existsSync(installed("@pulumi/kubernetes")));
      await project.write(program("first")).up();
      assert.deepEqual(await groupsOf(roleArn), ["first"]);
    });

    it("gives the same classes by import and by require, and loads no cloud SDK", async () => {
      const manifest = readJson(installed("eks-converge/package.json"));
      const source = `
        import { createRequire } from "node:module";
        import { AwsAuthMapping, EksClusterReady } from "eks-converge";
        const require = createRequire(import.meta.url);
        const required = require("eks-converge");
        const same = required.AwsAuthMapping === AwsAuthMapping && required.EksClusterReady === EksClusterReady;
        require("./node_modules/eks-converge/${manifest.pulumiDynamicProvider}");
        console.log(JSON.stringify({ same, loaded: Object.keys(require.cache) }));`;
      project.write(source, "load.mjs");
      const { same, loaded } = JSON.parse(await node(root, "load.mjs"));
      assert.equal(same, true);
      assert.ok(loaded.includes(installed("eks-converge", manifest.main)));
      const unwanted = /node_modules\/(@aws-sdk|@smithy|@kubernetes|google-auth-library)\//;
      assert.deepEqual(
        loaded.filter((file: string) => unwanted.test(file)),
        [],
      );
    });

    it("shows no diff after a newer build is installed from a git URL, although that build runs", async () => {
      await tool(root, "npm", "install", await commitNewerBuild(sandbox.directory));
      const NEWER_BUILD_RAN = join(sandbox.directory, "newer-build-ran");
      assert.deepEqual((await project.preview({ NEWER_BUILD_RAN })).changes, { same: 3 });
      assert.ok(existsSync(NEWER_BUILD_RAN));
    });

    it("runs that build after the folder has moved", async () => {
      move(root, project);
      await project.write(program("second")).up();
      assert.deepEqual(await groupsOf(roleArn), ["second"]);
    });
  });

  describe("by pnpm, in a workspace", { concurrency: false }, () => {
    let root: string;
    let teamArn: string;
    let typedArn: string;

    before(async () => {
      teamArn = sandbox.aws.iam.addRole("pnpm").arn;
      typedArn = sandbox.aws.iam.addRole("typed").arn;
      const library = { "eks-converge": `file:${tarball}` };
      const pulumi = pinned("@pulumi/pulumi");
      root = layOut("pnpm", {
        "package.json": { private: true },
        // Without hoisting, an import that the package does not declare fails.
        "pnpm-workspace.yaml": { packages: ["*"], hoist: false },

        "platform/package.json": { name: "@acme/platform", type: "module", dependencies: { ...library, ...pulumi } },
        "platform/index.js": `
          import { AwsAuthMapping, EksClusterReady } from "eks-converge";
          export function grant() { ${mainJob(teamArn, "team")} }`,

        "app/Pulumi.yaml": javascript("app"),
        "app/package.json": { type: "module", dependencies: { "@acme/platform": "workspace:*", ...pulumi } },
        "app/index.js": `import { grant } from "@acme/platform/index.js"; grant();`,

        "typed/Pulumi.yaml": { name: "typed", runtime: "nodejs" },
        "typed/package.json": {
          dependencies: { ...library, ...pulumi, ...pinned("@pulumi/aws", "@pulumi/kubernetes") },
        },
        "typed/index.ts": `
          import { AwsAuthMapping, AwsAuthMappingArgs } from "eks-converge";
          import { EksBootstrap, EksBootstrapArgs } from "eks-converge/components";
          import * as pulumi from "@pulumi/pulumi";

          // Declarations that this TypeScript could not find or read would be "any", and pass everything else here.
          type Typed<T> = 0 extends 1 & T ? never : true;
          const typed: Typed<AwsAuthMappingArgs["backend"] | EksBootstrapArgs["backend"]> = true;

          const cluster = new EksBootstrap("main", { clusterName: "main", stableFor: "0s" });
          const clusterName: pulumi.Output<string> = cluster.clusterName;
          new AwsAuthMapping("team", { clusterName, roleMappings: ${mappings(typedArn, "typed")} });

          declare const require: any;
          export const compilers = Object.keys(require.cache).filter((file) => file.endsWith("/typescript.js"));`,
      });
      await tool(root, "pnpm", "install", "--no-frozen-lockfile");
    });

    it("gives both entry points to TypeScript with Pulumi's default settings", async () => {
      // The sandbox's options for Node turn off the optimiser, which the compiler needs.
      const project = sandbox.project({ directory: join(root, "typed"), env: { NODE_OPTIONS: undefined } });
      await project.up();
      assert.deepEqual(await groupsOf(typedArn), ["typed"]);
      assert.match((await project.outputs()).compilers.join(), /^[^,]*vendor\/typescript@3\.8[^,]*$/);
    });

    it("runs from ESM as another package's dependency, and destroys after the folder has moved", async () => {
      const project = sandbox.project({ directory: join(root, "app") });
      assert.equal(existsSync(join(project.directory, "node_modules/eks-converge")), false);
      await project.up();
      assert.deepEqual(await groupsOf(teamArn), ["team"]);
      move(root, project);
      await project.destroy();
      assert.equal(await groupsOf(teamArn), undefined);
    });
  });
});
