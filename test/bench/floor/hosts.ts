import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { isDocument } from "../../../provider/core/documents";
import type { Resource } from "../../../provider/core/resource";
import { type Field, fieldsOf, type Shape } from "../../../provider/core/shape";
import type { Values } from "../../../provider/core/values";
import { snakeCase } from "../../../provider/core/wording";
import { resources } from "../../../provider/resources";
import { MAIN } from "../../cli/support/command-line";
import type { Environment, Sandbox } from "../../sandbox";
import { Workspace } from "../../sandbox/terraform";

/** What a host is to do: apply resources of one kind, or run a command. */
export interface Work {
  kind?: string;
  each?: Values[];
  /** The resources are applied first, and their destroy is what is timed. */
  destroys?: boolean;
  /** In place of `apply -f -`. Its input is still the resources. */
  command?: string;
  env?: Environment;
}

export interface Host {
  inOrder: boolean;
  /** Resolves to the part that is timed. That resolves to the time from which its requests count. */
  prepare(work: Work): Promise<() => Promise<number>>;
}

const resourceOf = (kind?: string): Resource => resources.find((each) => each.kind === kind)!;

/** The timeout keeps a job that is stuck from using up the benchmark's time. */
function argumentsOf({ kind, each = [] }: Work): Values[] {
  const ownerOf = (at: number) => "owner" in resourceOf(kind).args.shape && { owner: `owner-${at}` };
  return each.map((args, at) => ({ timeout: "45s", ...ownerOf(at), ...args }));
}

async function from(work: () => Promise<unknown>): Promise<number> {
  const began = Date.now();
  await work();
  return began;
}

function commandLine(sandbox: Sandbox): Host {
  return {
    inOrder: true,
    async prepare(work) {
      const { kind, destroys, env, command = `${destroys ? "destroy" : "apply"} -f -` } = work;
      const input = argumentsOf(work)
        .map((args, at) => JSON.stringify({ kind, name: `it-${at}`, ...args }))
        .join("\n---\n");
      return () =>
        from(async () => {
          const { code, output } = await sandbox.run(process.execPath, [MAIN, ...command.split(" ")], { env, input });
          assert.equal(code, 0, output);
        });
    },
  };
}

function pulumi(sandbox: Sandbox): Host {
  return {
    inOrder: false,
    async prepare(work) {
      const { kind, destroys, env } = work;
      const project = sandbox.project({ env }).write(`
        const { ${kind} } = require("eks-converge");
        ${JSON.stringify(argumentsOf(work))}.forEach((args, at) => new ${kind}("it-" + at, args));`);
      // The engine's default depends on the number of cores, so it gets Terraform's.
      const up = () => project.up("--parallel=10");
      if (destroys) await up();
      return () => from(destroys ? project.destroy : up);
    },
  };
}

function attributesOf(args: Values, fields: readonly Field[]): Values {
  const given = fields.filter(({ name }) => name in args);
  return Object.fromEntries(given.map(({ name, shape }) => [snakeCase(name), attributeOf(args[name], shape)]));
}

function attributeOf(value: any, shape: Shape): unknown {
  if (isDocument(shape)) return JSON.stringify(value);
  if (shape.type === "list") return value.map((item: unknown) => attributeOf(item, shape.of));
  return shape.type === "object" ? attributesOf(value, shape.fields) : value;
}

async function terraform(sandbox: Sandbox): Promise<Host> {
  const workspace = new Workspace(sandbox, "terraform").configure("");
  await workspace.run("init");
  return {
    inOrder: false,
    async prepare(work) {
      const type = `eksconverge_${snakeCase(work.kind!)
        .replace(/^_?(eks_)?/, "")
        .replace("cloud_formation", "cloudformation")}`;
      const fields = fieldsOf(resourceOf(work.kind).args);
      const blocks = argumentsOf(work).map((args, at) => [`it${at}`, attributesOf(args, fields)]);
      rmSync(join(workspace.directory, "terraform.tfstate"), { force: true });
      workspace.write("work.tf.json", JSON.stringify({ resource: { [type]: Object.fromEntries(blocks) } }));
      Object.assign(workspace.env, work.env);
      if (work.destroys) await workspace.run("apply");
      // Terraform plans first, which the others do not.
      return async () => {
        const events = (await workspace.run(work.destroys ? "destroy" : "apply", "-json")).split("\n");
        return Date.parse(
          JSON.parse(events.findLast((line) => line.includes('"type":"planned_change"'))!)["@timestamp"],
        );
      };
    },
  };
}

export const HOSTS: Record<string, (sandbox: Sandbox) => Host | Promise<Host>> = {
  CLI: commandLine,
  Pulumi: pulumi,
  Terraform: terraform,
};
