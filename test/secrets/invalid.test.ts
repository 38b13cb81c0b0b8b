import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { isDocument } from "../../provider/core/documents";
import { fieldsOf, objectOf, type Shape } from "../../provider/core/shape";
import { isRecord, type Values } from "../../provider/core/values";
import { snakeCase } from "../../provider/core/wording";
import { resources } from "../../provider/resources";
import { typeOf } from "../../provider/terraform/schema";
import { commandLine } from "../cli/support/command-line";
import { type Sandbox, startSandbox } from "../sandbox";
import { Workspace } from "../sandbox/terraform";
import { type Case, casesOf, LEAK, titleOf, updated } from "./support/cases";

const CASES = casesOf(resources);
/** Each case costs an engine a resource. So there, the inside of a schema that resources share is tried in the first only. */
const FOR_ENGINES = CASES.filter(({ resource, path: [name, ...inside] }) => {
  const first = resources.find(({ args }) => args.shape[name!] === resource.args.shape[name!]);
  return inside.length === 0 || first === resource;
});

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox({ kubernetes: false });
});
after(() => sandbox.stop());

/** `refusals` has one text for each error. Every case must have one that names its argument. */
function assertRefused(cases: readonly Case[], output: string, refusals: string[], spell = (name: string) => name) {
  assert.doesNotMatch(output, LEAK);
  assert.doesNotMatch(output, /a bug in|TypeError/);
  const byCase = Map.groupBy(refusals, (text) => /case\d+x/.exec(text)?.[0]);
  const missed = cases.filter(({ name, named }) => !byCase.get(name)?.some((text) => text.includes(spell(named))));
  assert.deepEqual(missed.slice(0, 20).map(titleOf), [], output.slice(-2000));
}

/** JavaScript for the inputs, with one part of them marked as secret. */
function marked({ inputs, secret }: Pick<Case, "inputs" | "secret">): string {
  const wrapped = updated(inputs, secret, (value) => ["<secret>", value, "</secret>"]);
  return JSON.stringify(wrapped).replace('["<secret>",', "pulumi.secret(").replace(',"</secret>"]', ")");
}

const IMPORTS = `const pulumi = require("@pulumi/pulumi");
  const classes = { ...require("eks-converge") };`;

test("every argument of every resource has cases", () => {
  for (const resource of resources) {
    const ways = (name: string) =>
      CASES.filter((each) => each.resource === resource && each.path.join() === name).map(({ way }) => way);
    for (const { name, shape } of fieldsOf(resource.args)) {
      assert.ok(ways(name).includes("name") && (shape.type === "any" || ways(name).includes("type")), name);
    }
    assert.ok(["type", "form", "name", "key"].every((way) => ways("assumeRoles,0,roleArn").includes(way as never)));
  }
});

test("Pulumi prints no invalid secret, given to a resource or to a component", async () => {
  await sandbox.startPlugins();
  const passedOn = CASES.filter(({ resource, way, path, secret }) => {
    const isShared = path[0]! in resources.find(({ kind }) => kind === "EksClusterReady")!.args.shape;
    const isOwn = resource.kind === (isShared ? "EksClusterReady" : "AwsAuthMapping");
    return isOwn && way === "type" && secret.length === 1;
  }).map((each) => ({ ...each, name: each.name.replace("case", "case0"), inputs: { accounts: [], ...each.inputs } }));
  const { output } = await sandbox
    .project()
    .write(`${IMPORTS}
      // Pulumi captures several stack traces for each input.
      Error.stackTraceLimit = 0;
      const { EksBootstrap, EksCluster } = require("eks-converge/components");
      const __provider = ${JSON.stringify(`exports.handler = require("${__dirname}/support/deferred-checks.js").handler`)};
      pulumi.runtime.registerStackTransformation(({ props, opts }) => props.__provider && { props: { ...props, __provider }, opts });
      const wrong = pulumi.secret("zqhunterqz");
      const dependsOn = [
        ${FOR_ENGINES.map((each) => `new classes.${each.resource.kind}("${each.name}", ${marked(each)}),`).join("\n")}
        ${passedOn.map((each) => `new EksBootstrap("${each.name}", ${marked({ ...each, inputs: { ...each.inputs, ...(each.named !== "clusterName" && { clusterName: "main" }) } })}),`).join("\n")}
        new EksCluster("case00x", {
          subnetIds: ["subnet-1"],
          version: "1.34",
          upgrade: { soak: wrong },
          orphanDisks: { minAge: wrong },
          orphanNetwork: { vpcId: wrong },
          patches: { first: { target: { apiVersion: "v1", kind: "ConfigMap", name: "a" }, patch: wrong } },
        }),
      ];
      new pulumi.CustomResource("pulumi-nodejs:dynamic:Resource", "last", { last: true, __provider }, { dependsOn });`)
    .fails("preview");
  for (const name of ["soak", "minAge", "vpcId", "patch"])
    assert.match(output, new RegExp(`case00x\\S*: ${name} must`));
  assertRefused(
    [...FOR_ENGINES, ...passedOn],
    output,
    output.split("\n").filter((line) => line.includes("has a problem")),
  );
});

test("nor does it when the provider's own check fails, in an update with its diff and as JSON", async () => {
  const inputs = {
    clusterName: "main",
    kubeconfig: "token: zqhunterqz",
    target: { apiVersion: "v1", kind: "ConfigMap", name: "a" },
    patch: '{"data":{"password":"zqhunterqz"}}',
  };
  const project = sandbox
    .project()
    .write(`${IMPORTS} new classes.KubernetesPatch("p", ${marked({ inputs, secret: ["patch"] })});`);
  for (const { output } of [await project.fails("up", "--diff"), await project.fails("preview", "--json")]) {
    assert.doesNotMatch(output, LEAK);
    assert.match(output, /patch must be an object.*kubeconfig cannot be given with/s);
  }
});

/** The value as Terraform takes it: in snake case, with documents as JSON strings. */
function inTerraform(value: unknown, shape: Shape | undefined): unknown {
  if (shape && isDocument(shape)) return JSON.stringify(value);
  if (shape?.type === "list" && Array.isArray(value)) return value.map((item) => inTerraform(item, shape.of));
  if (shape?.type !== "object" || !isRecord(value)) return value;
  const shapeOf = (key: string) => shape.fields.find(({ name }) => name === key)?.shape;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [snakeCase(key), inTerraform(item, shapeOf(key))]),
  );
}

test("OpenTofu prints no invalid secret, even one that is written in the configuration", async () => {
  // OpenTofu drops an unknown attribute of a nested object before the provider sees it, so those are never refused.
  const seen = FOR_ENGINES.filter(({ way, path }) => way !== "key" && (way !== "name" || path.length === 1));
  // The provider block may give the cluster, so a resource that names none is refused only in a plan.
  const cases = seen.filter(
    ({ way, resource, inputs }) =>
      way !== "conflict" || !("kubeconfig" in resource.args.shape) || inputs.clusterName || inputs.kubeconfig,
  );
  const blocks = cases.map(({ name, resource, inputs, way, secret }) => {
    const { name: type, args } = typeOf(resource);
    const owned = { ...("owner" in resource.args.shape && way !== "name" && { owner: name }), ...inputs };
    const { [snakeCase(String(secret[0]))]: value, ...others } = inTerraform(owned, objectOf(args)) as Values;
    const lines = Object.entries(others).map(([key, other]) => `${key} = ${JSON.stringify(other)}`);
    const sensitive = `sensitive(${JSON.stringify(value)})`;
    // OpenTofu's own errors, of types and names, quote the source line whatever a provider does.
    const isInline = way === "form" || way === "conflict";
    return `${isInline ? "" : `locals { ${name} = ${sensitive} }`}
      resource "${type}" "${name}" {
        ${lines.join("\n")}
        ${snakeCase(String(secret[0]))} = ${isInline ? sensitive : `local.${name}`}
      }`;
  });
  const workspace = new Workspace(sandbox, "tofu").configure("");
  // OpenTofu scans the whole file for each error that it prints.
  for (const [at, block] of blocks.entries()) workspace.write(`${at}.tf`, block);
  await workspace.run("init");
  const output = await workspace.fail("validate");
  assertRefused(cases, output, output.split("Error: "), snakeCase);

  // An invalid provider block stops the run, so it gets one of its own.
  const alone = new Workspace(sandbox, "tofu").configure(`provider "eksconverge" {
      assume_roles = [{ role_arn = "admins", external_id = sensitive("zqhunterqz") }]
    }
    resource "eksconverge_cluster_ready" "it" { cluster_name = "main" }`);
  await alone.run("init");
  const block = await alone.fail("validate");
  assert.doesNotMatch(block, LEAK);
  assert.match(block, /assume_roles\[0\].role_arn must be/);
});

test("the CLI prints no invalid value of a file", async () => {
  // Each resource is on one line. A value that has run into its key is written as it is typed: { externalId:value }.
  const lines = CASES.map(({ name, resource: { kind }, inputs }) =>
    `- ${JSON.stringify({ kind, name, ...inputs })}`.replace(/"(\w+:zqhunterqz)":\["zqhunterqz"\]/, "$1"),
  );
  const { output } = await commandLine(sandbox).exits(2, "plan -f -", lines.join("\n"));
  assertRefused(CASES, output, output.split("\n"));
});
