import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { StackStatus } from "@aws-sdk/client-cloudformation";
import { AwsError, credentialVariables, type Fault, randomFaults } from "../../sandbox";
import { MINUTE, startStackWorld } from "./support/setup";

describe("a long wait", () => {
  it("outlasts 6 hours of 15-minute sessions with 30% of calls failing", async (t) => {
    const { aws, clock, stacks, up, callsOf } = await startStackWorld(t);
    clock.oversleep = 6;
    const role = aws.iam.addRole("deploy", { sessionSeconds: 900 });
    const stack = stacks.add("main", { outputs: { Name: "a<b" } });
    stack.after(360 * MINUTE, () => stack.enter("CREATE_COMPLETE"));
    const faults: Fault[] = ["throttle", "5xx", "reset", "hang", "html"];
    const pick = randomFaults(4, 0.3, faults);
    aws.fault = async (call) => {
      const fault = await pick(call);
      if (fault === "hang") clock.hang();
      return fault;
    };

    const outputs = await up({ assumeRoles: [{ roleArn: role.arn }] });
    assert.deepEqual(outputs, { stackId: stack.id, status: "CREATE_COMPLETE", outputs: { Name: "a<b" } });
    const polls = callsOf("cloudformation:DescribeStacks");
    assert.deepEqual(new Set(polls.map(({ outcome }) => outcome)), new Set(["ok", ...faults]));
    assert.deepEqual(new Set(polls.map(({ principal }) => principal)), new Set([role.arn]));
    assert.ok(new Set(polls.map(({ accessKeyId }) => accessKeyId)).size >= 24);
    assert.ok(callsOf("sts:AssumeRole").some(({ outcome }) => outcome !== "ok"));
  });

  it("says that expired static keys leave the stack unaffected, and resumes with new ones", async (t) => {
    const { aws, stacks, up, failure, setEnv } = await startStackWorld(t);
    const role = aws.iam.addRole("deploy");
    stacks.add("main").after(3 * MINUTE, (stack) => stack.enter("CREATE_COMPLETE"));
    setEnv(credentialVariables(aws.iam.startSession(role, { seconds: 60 }).credentials));
    assert.match(await failure(), /stack "main": .*have expired.*stack is unaffected.*running again resumes/s);
    setEnv(credentialVariables(aws.iam.startSession(role).credentials));
    assert.equal((await up()).status, "CREATE_COMPLETE");
  });

  it("ends at its timeout, with what was last seen", async (t) => {
    const { stacks, failure } = await startStackWorld(t);
    stacks.add("main");
    assert.match(await failure({ timeout: "20s" }), /timed out after 20s.*CREATE_IN_PROGRESS.*unaffected/s);
  });
});

describe("statuses", () => {
  const READY = ["CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE"];
  const ROLLED_BACK = ["UPDATE_ROLLBACK_COMPLETE", "IMPORT_ROLLBACK_COMPLETE"];

  for (const status of Object.values(StackStatus)) {
    it(status, async (t) => {
      const { gate, stacks, up, failure } = await startStackWorld(t);
      const stack = stacks.add("main", { status });
      stack.after(5000, () => stack.enter("UPDATE_COMPLETE"));
      const args = { stackName: stack.id, stallTimeout: "2s" };
      const accepting = { ...args, acceptRolledBackUpdate: true };
      if (READY.includes(status)) {
        assert.equal((await up(args)).status, status);
      } else if (status === "REVIEW_IN_PROGRESS") {
        assert.match(await failure(args), /no progress for 2s.*waits for a person/s);
      } else if (status.endsWith("_IN_PROGRESS")) {
        assert.equal((await up(args)).status, "UPDATE_COMPLETE");
        assert.match(gate.progress.join(), new RegExp(status));
      } else if (ROLLED_BACK.includes(status)) {
        assert.match(await failure(args), new RegExp(`ended in ${status}.*acceptRolledBackUpdate`, "s"));
        assert.equal((await up(accepting)).status, status);
        assert.match(gate.warnings.join(), new RegExp(`accepted, although it ended in ${status}`));
        assert.equal((await gate.preview(accepting)).changed, false);
      } else {
        assert.match(await failure(accepting), new RegExp(`ended in ${status}`));
      }
    });
  }

  it("one that AWS adds later is waited for, and never taken for success", async (t) => {
    const { stacks, failure } = await startStackWorld(t);
    const stack = stacks.add("main", { status: "MOVE_IN_PROGRESS" as StackStatus });
    stack.after(5000, () => stack.enter("MOVE_COMPLETE" as StackStatus));
    assert.match(await failure({ stallTimeout: "2s" }), /MOVE_COMPLETE.*does not know that status/s);
  });
});

describe("finding the stack", () => {
  it("follows the id when another stack takes the name", async (t) => {
    const { stacks, failure } = await startStackWorld(t);
    stacks.add("main").after(5000, (stack) => {
      stack.enter("DELETE_IN_PROGRESS", "User Initiated").enter("DELETE_COMPLETE");
      stacks.add("main", { status: "CREATE_COMPLETE" });
    });
    assert.match(await failure(), /ended in DELETE_COMPLETE\.\nThe stack was deleted/);
  });

  it("gives a missing stack some grace, in any partition", async (t) => {
    const { clock, stacks, up, failure } = await startStackWorld(t, "cn-north-1");
    stacks.add("main", { status: "CREATE_COMPLETE", region: "cn-northwest-1" });
    assert.match(await failure(), /no progress for 30s.*not found in cn-north-1/s);
    clock.after(20_000, () => stacks.add("main", { status: "CREATE_COMPLETE" }));
    assert.match((await up()).stackId, /^arn:aws-cn:cloudformation:cn-north-1:/);
  });

  it("fails at once on denied access, and on a bad name", async (t) => {
    const { aws, failure, callsOf } = await startStackWorld(t);
    aws.admin.deny = ["cloudformation:*"];
    assert.match(await failure(), /Allow cloudformation:DescribeStacks/);
    assert.match(await failure({ stackName: "my_stack" }), /stackName.*must be a stack's id/s);
    assert.equal(callsOf("cloudformation:DescribeStacks").length, 1);
  });
});

describe("later runs", () => {
  it("diff only when the stack moves, its outputs change or it is re-created", async (t) => {
    const { gate, inputs, stacks, up } = await startStackWorld(t);
    const changed = async () => (await gate.preview(inputs)).changed;
    const stack = stacks.add("main", { status: "UPDATE_COMPLETE", outputs: { A: "1", Empty: "" } });
    await up();
    assert.equal(await changed(), false);

    stack.enter("UPDATE_IN_PROGRESS");
    assert.deepEqual((await gate.preview(inputs)).changes, ["wait until main is complete (now: UPDATE_IN_PROGRESS)"]);
    stack.enter("UPDATE_COMPLETE").outputs.A = "2";
    assert.equal(await changed(), true);
    assert.deepEqual((await up()).outputs, { A: "2", Empty: "" });

    stack.enter("DELETE_COMPLETE");
    const next = stacks.add("main", { status: "UPDATE_COMPLETE", outputs: stack.outputs });
    assert.equal(await changed(), true);
    assert.equal((await up()).stackId, next.id);
    assert.deepEqual((await gate.preview({ stackName: "other" })).replaces, ["stackName"]);
  });

  it("only CloudFormation's not-found, in the same account, means gone", async (t) => {
    const { aws, gate, stacks, up, writeCredentials } = await startStackWorld(t);
    const stack = stacks.add("main", { status: "CREATE_COMPLETE" });
    await up();
    assert.deepEqual(await gate.refresh(), { gone: false, drift: [] });

    aws.fault = ({ action }) => (/Stacks/.test(action) ? new AwsError(400, "ValidationError", "Bad") : undefined);
    await assert.rejects(gate.refresh(), /ValidationError: Bad/);
    aws.fault = undefined;
    writeCredentials({ default: aws.stranger.credentials });
    await assert.rejects(gate.refresh(), /created in AWS account/);
    await assert.rejects(gate.destroy(), /created in AWS account/);

    writeCredentials({ default: aws.admin.credentials });
    stack.enter("DELETE_COMPLETE");
    assert.equal((await gate.refresh()).gone, true);
    await assert.doesNotReject(gate.destroy());
  });
});
