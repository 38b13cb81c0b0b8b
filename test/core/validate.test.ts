import assert from "node:assert/strict";
import { test } from "node:test";
import { formatDuration, parseDuration } from "../../provider/core/duration";
import { findProblems } from "../../provider/core/validate";
import { UNKNOWN } from "../../provider/core/values";
import { awsAuthMapping } from "../../provider/resources/aws-auth-mapping";
import { eksClusterReady } from "../../provider/resources/eks-cluster-ready";

const ROLE = "arn:aws:iam::111122223333:role/a";
const pathsOf = (resource, inputs) => findProblems(resource, inputs).map(({ path }) => path);

test("all problems come together, by path", () => {
  const problems = findProblems(awsAuthMapping, {
    roleMapings: [],
    roleMappings: [{ roleArn: ROLE }, { roleArn: "admins", groups: "x", userName: "u" }],
    accounts: [12345678901],
    timeout: 90,
  });
  assert.deepEqual(Object.fromEntries(problems.map(({ path, message }) => [path, message])), {
    roleMapings: 'is not a known argument; did you mean "roleMappings"?',
    clusterName: "is required",
    "roleMappings[1].roleArn": 'must be an IAM role ARN such as "arn:aws:iam::111122223333:role/name"',
    "roleMappings[1].groups": "must be array, not string",
    "roleMappings[1].userName": 'is not a known argument; did you mean "username"?',
    "accounts[0]": 'must be 12 digits in a string, such as "012345678901"',
    timeout: 'must be a duration such as "90s" or "1h30m"',
  });
});

test("an unknown may stand for any value at any depth, and hides no problem beside it", () => {
  const inputs = {
    clusterName: UNKNOWN,
    adopt: UNKNOWN,
    userMappings: UNKNOWN,
    roleMappings: [UNKNOWN, { roleArn: UNKNOWN, groups: [UNKNOWN, 7], policies: [{ policyArn: UNKNOWN }] }],
  };
  assert.deepEqual(pathsOf(awsAuthMapping, inputs), ["roleMappings[1].groups[1]"]);
});

test("a rule across arguments is reported beside other problems, and waits for unknowns", () => {
  const assumeRoles = [{ roleArn: ROLE, externalId: "x" }];
  const inputs = { clusterName: "main", version: 1.3, assumeRoles };
  assert.deepEqual(pathsOf(eksClusterReady, inputs), ["version", "assumeRoles"]);
  assert.deepEqual(pathsOf(eksClusterReady, { ...inputs, tokenCommand: UNKNOWN }), ["version"]);
});

test("durations", () => {
  assert.deepEqual(["90s", "1h30m", "250ms", "1.5m", "0s"].map(parseDuration), [90_000, 5_400_000, 250, 90_000, 0]);
  assert.deepEqual([0, 250, 90_000, 3_601_000].map(formatDuration), ["0s", "250ms", "1m30s", "1h1s"]);
  for (const timeout of ["", "90", "1d", "-1s", "1h 30m", "m"]) {
    assert.deepEqual(pathsOf(eksClusterReady, { clusterName: "main", timeout }), ["timeout"]);
  }
});
