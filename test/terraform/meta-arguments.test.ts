import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { type Sandbox, startSandbox } from "../sandbox";
import { Workspace } from "../sandbox/terraform";

describe("meta-arguments", { concurrency: 2 }, () => {
  let sandbox: Sandbox;
  before(async () => {
    sandbox = await startSandbox({ kubernetes: false });
    sandbox.aws.eks.updates.take(0);
  });
  after(() => sandbox.stop());

  for (const program of ["terraform", "tofu"] as const) {
    it(`${program} applies no value that ignore_changes covers, and keeps unchanged outputs known`, async () => {
      const { eks, cloudFormation, iam } = sandbox.aws;
      const cluster = eks.add(program, { ...eks.at("1.33", [], []), authenticationMode: "API_AND_CONFIG_MAP" });
      cloudFormation.add(program, { status: "CREATE_COMPLETE", outputs: { Vpc: "vpc-1" } });
      const role = iam.addRole(program).arn;
      const configuration = (version: string, stall: string) => `
        resource "eksconverge_cluster_upgrade" "it" {
          cluster_name   = "${program}"
          version        = "${version}"
          check_endpoint = false
          stall_timeout  = "${stall}"
          lifecycle { ignore_changes = [version] }
        }
        resource "eksconverge_aws_auth_mapping" "it" {
          cluster_name  = "${program}"
          owner         = "me"
          backend       = "accessEntries"
          role_mappings = [{ role_arn = "${role}", groups = ["${version}"] }]
          lifecycle { ignore_changes = all }
        }
        resource "eksconverge_cluster_ready" "it" {
          cluster_name   = "${program}"
          check_endpoint = false
          stall_timeout  = "${stall}"
        }
        resource "eksconverge_cloudformation_stack_ready" "it" {
          stack_name    = "${program}"
          stall_timeout = "${stall}"
        }`;
      const workspace = new Workspace(sandbox, program).configure(configuration("1.33", "5m"));
      await workspace.run("init");
      await workspace.run("apply");
      const output = await workspace.configure(configuration("1.34", "6m")).run("apply");
      assert.match(output, /0 added, 3 changed, 0 destroyed/);
      assert.equal(cluster.version, "1.33");
      assert.doesNotMatch(output, /~ (version|authentication_mode|stack_id|status|outputs) /);
      const inputsOf = (type: string) => JSON.parse(workspace.attributes(type).record).inputs;
      assert.equal(inputsOf("cluster_upgrade").stallTimeout, "6m");
      // The attribute shows an output, which must not come back as an argument.
      assert.equal(inputsOf("cluster_ready").version, undefined);
    });
  }

  it("instances, aliases, moves, replacements and removals change only the access that they should", async () => {
    const { eks, iam, calls } = sandbox.aws;
    const near = eks.add("many", { authenticationMode: "API" });
    const far = eks.add("many", { authenticationMode: "API", region: "eu-north-1" });
    const names = ["a", "b", "n0", "n1", "before", "again", "forgotten", "far", "kept"];
    const prefix = names.map((name) => iam.addRole(name).arn)[0]!.slice(0, -1);
    const mapped = ({ accessEntries }: typeof near) =>
      names.filter((name) => accessEntries.some(({ principalArn }) => principalArn === prefix + name));
    const mapping = (label: string, role: string, rest = "", owner = role) => `
      resource "eksconverge_aws_auth_mapping" "${label}" {
        cluster_name  = "many"
        owner         = "${owner}"
        role_mappings = [{ role_arn = "${prefix}${role}" }]
        ${rest}
      }`;
    const lasting = (round: number, keys: string, count: number) => `
      provider "eksconverge" {
        alias  = "far"
        region = "eu-north-1"
      }
      resource "terraform_data" "round" { input = ${round} }
      ${mapping("each", `\${each.key}`, `for_each = toset(${keys})`, "shared")}
      ${mapping("counted", `n\${count.index}`, `count = ${count}`)}
      ${mapping("far", "far", "provider = eksconverge.far")}
      ${mapping("kept", "kept", "lifecycle { prevent_destroy = true }")}
      ${mapping("again", "again", "lifecycle {\nreplace_triggered_by = [terraform_data.round]\ncreate_before_destroy = true\n}")}`;
    const first = lasting(1, '["a", "b"]', 2) + mapping("before", "before") + mapping("forgotten", "forgotten");
    const workspace = new Workspace(sandbox, "terraform").configure(first);
    await workspace.run("init");
    await workspace.run("apply");
    assert.deepEqual([mapped(near), mapped(far)], [names.filter((name) => name !== "far"), ["far"]]);

    const second = `${lasting(2, '["b"]', 1)}${mapping("after", "before")}
      moved {
        from = eksconverge_aws_auth_mapping.before
        to   = eksconverge_aws_auth_mapping.after
      }
      removed {
        from = eksconverge_aws_auth_mapping.forgotten
        lifecycle { destroy = false }
      }`;
    assert.match(await workspace.configure(second).run("apply"), /1 added, 1 changed, 3 destroyed/);
    assert.deepEqual(mapped(near), ["b", "n0", "before", "again", "forgotten", "kept"]);
    assert.equal(calls.filter(({ action }) => action === "eks:DeleteAccessEntry").length, 2);

    assert.match(await workspace.fail("destroy", "-refresh=false"), /prevent_destroy/);
    const imported = `${mapping("forgotten", "forgotten")}
      import {
        to = eksconverge_aws_auth_mapping.forgotten
        id = "many"
      }`;
    workspace.configure(imported);
    assert.match(await workspace.fail("plan", "-state=empty.tfstate"), /nothing to import/);
  });
});
