import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, globSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Environment, REPOSITORY, type Sandbox } from ".";
import { compileCacheVariables } from "./environment";
import { Child, type Exit } from "./processes";

export type Program = "terraform" | "tofu";

const PLUGINS = join(REPOSITORY, ".tools/plugins");

const HEADER = `terraform {
  required_providers {
    eksconverge = { source = "terraform.local/eks-converge/eksconverge" }
  }
}`;

/**
 * Ends any process that loads Pulumi, so that every test shows that the provider does not. The snapshot's modules are
 * worded for Terraform, so any other program, such as a login command, loads its own.
 */
const WITHOUT_PULUMI = `const load = require.extensions[".js"];
const isProvider = /find-package|terraform-provider/.test(process.argv[1]);
for (const file of Object.keys(require.cache)) {
  if (file.includes("/@pulumi/")) process.exit(70);
  if (!isProvider && file.startsWith(${JSON.stringify(join(REPOSITORY, "dist/"))})) delete require.cache[file];
}
require.extensions[".js"] = (module, file) => (file.includes("/@pulumi/") ? process.exit(70) : load(module, file));`;

/** conda-forge files its providers under Terraform's registry, and OpenTofu looks for them under its own. */
function lendProvidersToTofu(mirror: string, env: Environment): void {
  const cwd = mkdtempSync(`${mirror}-`);
  writeFileSync(join(cwd, "main.tf"), 'provider "http" {}\n');
  const [, registry] = /provider\[([^/]+)/.exec(execFileSync("tofu", ["providers"], { cwd, env, encoding: "utf8" }))!;
  for (const platform of globSync("*/*/*/*/*", { cwd: PLUGINS })) {
    const link = join(mirror, platform.replace(/^[^/]+/, registry!));
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(PLUGINS, platform), link);
  }
}

/** Installs the built provider in a mirror. With the variables returned, mirrors are the only source of providers. */
function install({ directory, env }: Sandbox): Environment {
  const [mirror, config, guard] = ["mirror", "terraformrc", "without-pulumi.js"].map((name) => join(directory, name));
  if (!existsSync(config!)) {
    require(join(REPOSITORY, "dist/provider/terraform/mirror/install.js")).installProvider(mirror);
    const mirrors = [mirror, PLUGINS].map((path) => `filesystem_mirror { path = ${JSON.stringify(path)} }`);
    writeFileSync(config!, `provider_installation {\n${mirrors.join("\n")}\n}\n`);
    writeFileSync(guard!, WITHOUT_PULUMI);
    lendProvidersToTofu(mirror!, { ...env, TF_CLI_CONFIG_FILE: config });
  }
  return {
    TF_CLI_CONFIG_FILE: config,
    CHECKPOINT_DISABLE: "1",
    GOGC: "400",
    ...compileCacheVariables("terraform", guard!),
  };
}

/** A folder with a configuration and a local state, for the real Terraform or OpenTofu. */
export class Workspace {
  readonly directory: string;
  readonly env: Environment;

  constructor(
    sandbox: Sandbox,
    private readonly program: Program,
  ) {
    this.directory = mkdtempSync(join(sandbox.directory, `${program}-`));
    const home = join(this.directory, "home");
    mkdirSync(home);
    const inherited = Object.entries(sandbox.env).filter(([name]) => !/^(TF_|KUBE_)/.test(name));
    this.env = { ...Object.fromEntries(inherited), ...install(sandbox), HOME: home, TF_INPUT: "0" };
  }

  /** Replaces the configuration, which needs no `terraform` block. */
  configure(body: string): this {
    return this.write("main.tf", `${HEADER}\n${body}`);
  }

  write(name: string, text: string): this {
    writeFileSync(join(this.directory, name), text);
    return this;
  }

  /** In a process group of its own, which a test can interrupt as a terminal would. */
  start(command: string, ...args: string[]): Child {
    const flags = ["-no-color", ...(["apply", "destroy"].includes(command) ? ["-auto-approve"] : [])];
    return new Child(this.program, [command, ...flags, ...args], {
      cwd: this.directory,
      env: this.env,
      detached: true,
    });
  }

  /** The output of a command that must succeed. */
  run(command: string, ...args: string[]): Promise<string> {
    return this.expect(0, this.start(command, ...args).exited);
  }

  /** The output of a command that must fail, on one line, since messages are wrapped. */
  async fail(command: string, ...args: string[]): Promise<string> {
    return (await this.expect(1, this.start(command, ...args).exited)).replace(/\s+/g, " ");
  }

  state(): any {
    return JSON.parse(readFileSync(join(this.directory, "terraform.tfstate"), "utf8"));
  }

  /** Of the one resource whose type is `eksconverge_<type>`. */
  attributes(type: string): any {
    return this.state().resources.find((each: any) => each.type === `eksconverge_${type}`).instances[0].attributes;
  }

  private async expect(wanted: number, exited: Promise<Exit>): Promise<string> {
    const { code, output } = await exited;
    assert.equal(code, wanted, output);
    return output;
  }
}
