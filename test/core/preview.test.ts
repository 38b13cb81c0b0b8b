import assert from "node:assert/strict";
import { test } from "node:test";
import { apply } from "../../provider/core/lifecycle";
import { Runtime } from "../../provider/core/runtime";
import { UNKNOWN } from "../../provider/core/values";
import { awsAuthMapping } from "../../provider/resources/aws-auth-mapping";
import { Driver } from "../support/driver";

const ROLE = "arn:aws:iam::111122223333:role/path/hidden";

test("a create with unknown inputs is still put in words, without its secrets", async () => {
  const driver = new Driver(awsAuthMapping, { secretPaths: [["roleMappings", 0, "roleArn"]] });
  const inputs = { clusterName: UNKNOWN, roleMappings: [{ roleArn: ROLE }, UNKNOWN], accounts: ["111122223333"] };
  assert.deepEqual((await driver.preview(inputs)).changes, [
    "+ role [secret]",
    "+ role (not known yet)",
    "+ account 111122223333",
    "? the live state is not compared until these are known: clusterName, roleMappings",
  ]);
});

test("a secret that the inputs no longer hold stays out of messages", async () => {
  const warnings: string[] = [];
  const host = {
    runtime: new Runtime(),
    signal: new AbortController().signal,
    progress() {},
    warn: (text) => warnings.push(text),
  };
  const plan = () => ({ steps: [], warnings: ["- role arn:aws:iam::111122223333:role/hidden"] });
  const resource: any = { ...awsAuthMapping, observe: async () => {}, plan, outcome: () => ({ outputs: {} }) };
  const before = { inputs: { clusterName: "main", nodeRoles: [{ roleArn: ROLE }] }, secretPaths: [["nodeRoles"]] };
  const after = { inputs: { clusterName: "main" }, secretPaths: [], owner: "test" };
  await apply(resource, host, after, { ...before, stateVersion: 1, owner: "test" });
  assert.deepEqual(warnings, ["- role arn:aws:iam::111122223333:role/[secret]"]);
});
