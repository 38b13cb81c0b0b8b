import assert from "node:assert/strict";
import { test } from "node:test";
import { startSandbox } from "../sandbox";
import { Workspace } from "../sandbox/terraform";

test("another role in the provider block is no diff, and the kubeconfig logs in as that role", async (t) => {
  const sandbox = await startSandbox({ kubernetes: false });
  t.after(() => sandbox.stop());
  const { iam, eks } = sandbox.aws;
  eks.add("main");
  const as = (role: string) => `
    provider "eksconverge" {
      assume_roles = [{ role_arn = "${iam.addRole(role).arn}", session_name = "as-${role}" }]
    }
    resource "eksconverge_cluster_ready" "it" {
      cluster_name   = "main"
      check_endpoint = false
      lifecycle {
        postcondition {
          condition     = strcontains(self.kubeconfig, "role/${role}")
          error_message = "The kubeconfig logs in as someone else."
        }
      }
    }`;
  const workspace = new Workspace(sandbox, "tofu").configure(as("deploy"));
  await workspace.run("init");
  await workspace.run("apply");
  assert.match(await workspace.configure(as("readonly")).run("plan", "-detailed-exitcode"), /No changes/);
});

test("a provider block that the stored token command cannot express blocks neither the cure nor a destroy", async (t) => {
  const sandbox = await startSandbox({ kubernetes: false });
  t.after(() => sandbox.stop());
  const { iam, eks } = sandbox.aws;
  eks.add("main");
  const role = `assume_roles = [{ role_arn = "${iam.addRole("deploy").arn}", external_id = "id" }]`;
  const configuration = (identity = "", command = "aws") => `
    provider "eksconverge" {
      ${identity}
    }
    resource "eksconverge_cluster_ready" "it" {
      cluster_name   = "main"
      check_endpoint = false
      token_command  = "${command}"
    }`;
  const workspace = new Workspace(sandbox, "tofu").configure(configuration());
  await workspace.run("init");
  await workspace.run("apply");
  assert.match(await workspace.configure(configuration(role, "eks-converge")).run("plan"), /1 to change/);
  assert.match(await workspace.run("destroy"), /1 destroyed/);
});
