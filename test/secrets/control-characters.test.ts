import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { commandLine } from "../cli/support/command-line";
import { type Sandbox, startSandbox } from "../sandbox";
import { Workspace } from "../sandbox/terraform";

/** A C1 "clear the screen", a right-to-left override, an isolate, DEL, and Pulumi's own code for a colour. */
const HOSTILE = "a\u009b2J\u202eb\u2066\u007f<{%fg 1%}>z";
const ESCAPED = "a\\u009b2J\\u202eb\\u2066\\u007f<{";
const GUARD = { cloud: "aws", names: ["a*"], minAge: "0s" };

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox({ kubernetes: false });
  const { cloudFormation, ec2 } = sandbox.aws;
  cloudFormation.add("complete", { status: "CREATE_COMPLETE", outputs: { Text: HOSTILE } });
  cloudFormation.add("failed").record("Cluster", "CREATE_FAILED", HOSTILE).enter("CREATE_FAILED");
  ec2.add({ name: HOSTILE });
});
after(() => sandbox.stop());

/** No control character is printed, and each of `places` is followed by the text, escaped. */
function assertEscaped(output: string, ...places: RegExp[]): void {
  assert.doesNotMatch(output, /[^\P{Cc}\n\t]|\p{Cf}/u);
  const text = output.replace(/\s+/g, " ").replaceAll(ESCAPED, "ESCAPED");
  for (const place of places) assert.match(text, new RegExp(`${place.source}.{0,200}ESCAPED`));
}

test("the CLI escapes a cloud's control characters, and --json still parses to the same text", async () => {
  const cli = commandLine(sandbox);
  const { stdout } = await cli.exits(0, "wait-stack complete --json");
  assertEscaped(stdout, /"Text"/);
  assert.equal(JSON.parse(stdout).outputs.Text, HOSTILE);
  assertEscaped((await cli.exits(1, "wait-stack failed")).output, /error: /);
  assertEscaped((await cli.exits(0, "disks --cloud aws --names a* --action delete --dry-run")).stdout, /delete/);
});

test("Pulumi's plans and errors escape them", async () => {
  const project = sandbox.project().write(`
    const { CloudFormationStackReady, OrphanDiskGuard } = require("eks-converge");
    const guard = new OrphanDiskGuard("guard", ${JSON.stringify(GUARD)});
    new CloudFormationStackReady("failed", { stackName: "failed" }, { dependsOn: guard });`);
  assertEscaped((await project.run("preview")).output, /report/);
  assertEscaped((await project.fails("up")).output, /error: .*CREATE_FAILED/);
});

test("OpenTofu's warnings, errors and log escape them", async () => {
  const workspace = new Workspace(sandbox, "tofu").configure(`
    resource "eksconverge_orphan_disk_guard" "it" {
      cloud   = "aws"
      names   = ["a*"]
      min_age = "0s"
    }
    resource "eksconverge_cloudformation_stack_ready" "it" {
      stack_name = "failed"
    }`);
  workspace.env.TF_LOG_PROVIDER = "INFO";
  await workspace.run("init");
  assertEscaped(await workspace.fail("apply"), /Warning: /, /Error: .*CREATE_FAILED/);
});
