import assert from "node:assert/strict";
import { it } from "node:test";
import { asksForDestroy } from "../../provider/terraform/parent";

it("recognises every way of asking Terraform for a destroy, and no other command line", () => {
  const cases: [string, NodeJS.ProcessEnv, boolean][] = [
    ["destroy", {}, true],
    ["-chdir=infra destroy -auto-approve", {}, true],
    ["plan -destroy", {}, true],
    ["apply --destroy=true", {}, true],
    ["plan", { TF_CLI_ARGS_plan: "-lock=false -destroy" }, true],
    ["apply", { TF_CLI_ARGS: "-destroy" }, true],
    ["apply", { TF_CLI_ARGS_plan: "-destroy" }, false],
    ["plan -destroy=false", {}, false],
    ["plan -out destroy", {}, false],
    ["-chdir=destroy apply", {}, false],
  ];
  for (const [line, env, expected] of cases) assert.equal(asksForDestroy(line.split(" "), env), expected, line);
});
