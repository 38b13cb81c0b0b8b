import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { grantsTask } from "../../provider/auth-commands/grants";
import { Aws } from "../../provider/aws/connection";
import { describeCluster } from "../../provider/aws/eks";
import { listCommand } from "../../provider/cli/auth-read";
import type { Command } from "../../provider/cli/command";
import { planOf } from "../../provider/cli/plans";
import { waitCommand } from "../../provider/cli/shortcuts";
import { sweepCommand } from "../../provider/cli/sweep";
import type { Terminal } from "../../provider/cli/terminal";
import { SECOND } from "../../provider/core/duration";
import type { Host } from "../../provider/core/host";
import { runTask } from "../../provider/core/lifecycle";
import { Runtime } from "../../provider/core/runtime";
import type { Values } from "../../provider/core/values";
import { awsAuthMapping } from "../../provider/resources/aws-auth-mapping";
import { type Sandbox, startSandbox } from "../sandbox";
import { SimulatedClock } from "../support/simulated-clock";

const clock = new SimulatedClock();
let sandbox: Sandbox;
let role: string;
before(async () => {
  sandbox = await startSandbox({ now: clock.now });
  await sandbox.addCluster("main");
  role = sandbox.aws.iam.addRole("unmapped").arn;
  sandbox.applyEnv();
});
after(() => sandbox.stop());
afterEach(() => {
  sandbox.aws.fault = undefined;
});

const host = (): Host => ({
  runtime: new Runtime(clock),
  signal: new AbortController().signal,
  progress() {},
  warn() {},
});
const run = (command: Command, values: Values) =>
  command.run(values, { hostFor: host, line() {} } as unknown as Terminal);

async function secondsToFail(work: () => Promise<unknown>, message: RegExp): Promise<number> {
  const began = clock.now();
  await assert.rejects(work, message);
  return (clock.now() - began) / SECOND;
}

test("a command that only reads fails at once on a wrong name, and a wait keeps its grace", async () => {
  const notFound = /"mian": the cluster was not found in us-west-2 of account \d+\.\nCheck its name/;
  assert.ok((await secondsToFail(() => run(listCommand, { clusterName: "mian" }), notFound)) < 1);
  assert.equal(await secondsToFail(() => run(waitCommand(), { clusterName: "mian" }), /not found/), 30);
});

test("a sweep that reports fails at once on a wrong VPC, and one that deletes keeps its grace", async () => {
  const values = { clusterName: "gone", vpcId: "vpc-0123456789abcdef0" };
  assert.ok((await secondsToFail(() => run(sweepCommand, values), /VPC was not found/)) < 1);
  assert.ok((await secondsToFail(() => run(sweepCommand, { ...values, action: "delete" }), /VPC was not found/)) >= 30);
});

test("a refused login fails a listing and a plan at once, with the caller's ARN", async () => {
  const values = { clusterName: "main", assumeRoles: [{ roleArn: role }] };
  const refused = /login: HTTP 401 Unauthorized\.\nThe caller is .*role\/unmapped/;
  assert.ok((await secondsToFail(() => run(listCommand, values), refused)) < 1);
  const mapping = { ...values, owner: "ci", roleMappings: [{ roleArn: role, groups: ["team"] }] };
  assert.ok((await secondsToFail(() => planOf(awsAuthMapping, host(), mapping, "present"), refused)) < 1);
});

test("a session that expires during a task is renewed, and one that keeps expiring fails it at once", async () => {
  const read = () =>
    runTask(grantsTask, host(), { clusterName: "main", assumeRoles: [{ roleArn: role }] }, async (task) => {
      const aws = await Aws.connect(task);
      sandbox.aws.iam.expireSessions();
      return describeCluster(aws, "main");
    });
  assert.equal((await read())?.status, "ACTIVE");

  sandbox.aws.fault = ({ action }) => void (action === "eks:DescribeCluster" && sandbox.aws.iam.expireSessions());
  assert.ok((await secondsToFail(read, /credentials have expired\.\nRenew them/)) < 1);
});
