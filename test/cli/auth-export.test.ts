import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { toJavaScript } from "../docs/support/transpile";
import { type Cluster, type Sandbox, startSandbox } from "../sandbox";
import { Workspace } from "../sandbox/terraform";
import { commandLine } from "./support/command-line";

const arn = (name: string) => `arn:aws:iam::111122223333:${name}`;
const EDIT = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSEditPolicy";

/** Each means something in YAML, TypeScript or HCL. `#` stands for `$`, which the linter would take for a slip. */
const NAMES = [
  ...["#{path.cwd}", "##{a}", "###{a}", "%{ if true }", "%%{a}", "#%{a}", "## %% #", '#"', "#\n{"].map((name) =>
    name.replaceAll("#", "$"),
  ),
  ...['"', "'", "`", "\\", "\\u0041", "\\", "a\nb", "a\r\tb", "a\u2028b\u0085c\u007f\u202e\ufeff", "é😀", " a ", "*/"],
  ...["on", "null", "~", "007", "1e3", "0x10", "# a", "a: b", "- a", "---", "*a", "{{SessionName}}", "x ".repeat(60)],
];
/** It would break each language if it left the comment that names it. */
const BREAKS_OUT = "x\n---\nkind: oops\r\nthrow new Error('oops')\u2028throw 1\u0085oops";

const json = (value: unknown) =>
  JSON.stringify(value).replace(
    /[\u007f-\u009f\u2028\ufeff]/g,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
const AWS_AUTH = {
  mapRoles: json([
    { rolearn: arn("role/odd"), username: NAMES.join(""), groups: NAMES },
    { rolearn: arn("role/dev"), username: "shadowed" },
    { rolearn: arn("role/dev"), username: "dev:{{SessionName}}", groups: ["dev"] },
    { rolearn: BREAKS_OUT, username: "nobody" },
    {
      rolearn: arn("role/nodes"),
      username: "system:node:{{EC2PrivateDNSName}}",
      groups: ["system:bootstrappers", "system:nodes"],
    },
  ]),
  mapUsers: json([
    { userarn: arn("root"), username: "012" },
    { userarn: arn("user/decomposed"), username: "e\u0301", groups: ["system:monitoring"] },
  ]),
  mapAccounts: "- 012345678901\n",
};
const PRINCIPALS = ["role/odd", "role/dev", "role/nodes", "role/editor", "root", "user/decomposed"].map(arn);

let sandbox: Sandbox;
let cli: ReturnType<typeof commandLine>;
before(async () => {
  sandbox = await startSandbox();
  cli = commandLine(sandbox);
});
after(() => sandbox.stop());

/** The name starts with a digit, which Terraform's names may not. */
async function setUp(format: string) {
  const { admin } = sandbox.kubernetes;
  const policies = [{ policyArn: EDIT, accessScope: { type: "namespace" as const, namespaces: ["007", "on"] } }];
  const cluster = await sandbox.addCluster(`1-${format}`, {
    authenticationMode: "API_AND_CONFIG_MAP",
    accessEntries: [{ principalArn: arn("role/editor"), kubernetesGroups: ["no"], policies }],
  });
  await admin.setAwsAuth(undefined);
  await admin.setAwsAuth(AWS_AUTH);
  const logins = () => Promise.all(PRINCIPALS.map((each) => cluster.whoAmI(each, "i-0abc")));
  const state = async () =>
    structuredClone([
      await admin.getAwsAuth(),
      cluster.accessEntries.map(({ tags: _, ...entry }) => entry),
      await logins(),
    ]);
  const exported = (flags = "") => cli.exits(0, `auth export ${cluster.name} --format ${format} ${flags}`);
  return { cluster, state, exported };
}

async function ownedBy({ name }: Cluster): Promise<string[]> {
  const { awsAuth, accessEntries } = await cli.json(0, `auth list ${name}`);
  return [...awsAuth, ...accessEntries].flatMap(({ principal, owners }) => (owners.length > 0 ? [principal] : []));
}

test("YAML applies as it is, and neither that nor its destroy changes an entry", async () => {
  const { cluster, state, exported } = await setUp("yaml");
  const before = await state();
  const { stdout, output } = await exported();
  assert.match(
    output.replace(stdout, ""),
    /^Left out:\n {2}\S+role\/dev \(mapRoles line 1\): the entry in mapRoles .* overrides it.\n {2}x\\u000a.*\n$/,
  );
  await cli.exits(0, "apply -f -", stdout);
  assert.deepEqual(await state(), before);
  assert.deepEqual(new Set(await ownedBy(cluster)), new Set([...PRINCIPALS, "012345678901", sandbox.aws.admin.arn]));
  await cli.exits(0, "destroy -f -", stdout);
  assert.deepEqual(await state(), before);
});

test("the Pulumi program changes no entry, and the program for a move previews", async () => {
  const { cluster, state, exported } = await setUp("pulumi");
  const before = await state();
  const project = sandbox.project().write(toJavaScript((await exported()).stdout));
  await project.up();
  assert.deepEqual(await state(), before);
  assert.ok((await ownedBy(cluster)).includes(arn("role/odd")));

  const { stdout } = await exported("--backend accessEntries");
  assert.match(stdout, /dependsOn/);
  assert.match((await project.write(toJavaScript(stdout)).preview()).output, /\+ role \S+role\/dev/);
});

test("the Terraform resources are formatted, change no entry, and leave nothing to plan", async () => {
  const { cluster, state, exported } = await setUp("terraform");
  const before = await state();
  const { stdout, output } = await exported();
  assert.match(output, /user\/decomposed .*Terraform would change a name/);
  const tofu = new Workspace(sandbox, "tofu").configure("").write("access.tf", stdout);
  await tofu.run("init");
  await tofu.run("apply");
  assert.deepEqual(await state(), before);
  assert.ok((await ownedBy(cluster)).includes(arn("role/odd")));
  await tofu.run("plan", "-detailed-exitcode");
  await tofu.run("fmt", "-check", "-diff", "access.tf");

  const move = await exported("--backend accessEntries");
  assert.match(move.stdout, /depends_on/);
  await tofu.write("access.tf", move.stdout).run("validate");
  await tofu.run("fmt", "-check", "-diff", "access.tf");
});

test("an unreadable key fails the command, which still prints the rest, and bad flags are bad usage", async () => {
  const { cluster } = await setUp("json");
  await sandbox.kubernetes.admin.setAwsAuth({ ...AWS_AUTH, mapUsers: "- userarn: a\n\tusername: b\n" });
  const { declaration, leftOut } = await cli.json(1, `auth export ${cluster.name}`);
  assert.match(declaration, /role\/dev/);
  assert.deepEqual([leftOut.at(-1).kind, leftOut.at(-1).place], ["unreadable", "mapUsers line 2"]);
  assert.match((await cli.exits(2, `auth export ${cluster.name} --format hcl`)).output, /--format .*terraform/);
});
