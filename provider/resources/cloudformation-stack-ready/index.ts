import { isDeepStrictEqual } from "node:util";
import type { Stack } from "@aws-sdk/client-cloudformation";
import { describeStack } from "../../aws/cloudformation";
import { Aws } from "../../aws/connection";
import { notFound } from "../../aws/errors";
import { Obstacle, UserError } from "../../core/errors";
import type { Change } from "../../core/plan";
import { waitResource } from "../../core/wait-resource";
import { explainFailure } from "./cause";
import { type Args, args, type Outputs, outputs } from "./schema";
import { classifyStatus } from "./status";

export const cloudFormationStackReady = waitResource<Args, Outputs, never, Stack | undefined>({
  kind: "CloudFormationStackReady",
  description: "Waits for a CloudFormation stack's operation to finish, however long it takes.",
  args,
  outputs,
  replaceOn: ["stackName"],
  afterFailure: "The stack is unaffected by this wait; running again resumes it.",
  subject: ({ stackName }) => `CloudFormation stack "${stackName}"`,
  outline: ({ stackName }) => [waitFor(stackName)],

  observe: async (run) => describeStack(await Aws.connect(run), run.args.stackName),
  isGone: (stack) => !stack || stack.StackStatus === "DELETE_COMPLETE",

  plan(stack, { args: { stackName, acceptRolledBackUpdate }, prior, edited }) {
    if (stack && !edited && isDeepStrictEqual(outputsOf(stack), prior?.outputs)) return {};
    const is = stack && classifyStatus(`${stack.StackStatus}`).is;
    const satisfied = is === "ready" || (is === "rolled back" && acceptRolledBackUpdate);
    return { wait: { ...waitFor(stackName), before: stack?.StackStatus ?? "not found", satisfied } };
  },

  async wait(observed, run) {
    let stackId = observed?.StackId;
    const aws = await Aws.connect(run);
    // The stack is followed by id, so that it still answers once deleted, and one that takes its name is not mistaken
    // for it.
    const stack = await run.wait.until<Stack>("waiting for the stack", async () => {
      const current = await describeStack(aws, stackId ?? run.args.stackName);
      if (!current) throw notFound("stack", aws);
      stackId = current.StackId;
      const verdict = classifyStatus(`${current.StackStatus}`);
      const seen = `CloudFormation says ${current.StackStatus}`;
      if (verdict.is === "stalled") throw new Obstacle(seen, verdict);
      return verdict.is === "working" ? { working: seen } : { done: current };
    });

    const result = outputsOf(stack);
    const verdict = classifyStatus(result.status);
    if ("advice" in verdict) {
      const outcome = [`it ended in ${result.status}.`, ...(await explainFailure(aws, stack))].join("\n");
      if (verdict.is === "failed" || !run.args.acceptRolledBackUpdate) {
        throw new UserError(`${outcome}\n${verdict.advice}`);
      }
      run.warn(`The stack is accepted, although ${outcome}`);
    }
    return { outputs: result };
  },

  checkAccount: Aws.checkAccount,
});

function waitFor(stackName: unknown): Change {
  return { action: "wait", subject: String(stackName), after: "complete" };
}

function outputsOf({ StackId = "", StackStatus, Outputs = [] }: Stack): Outputs {
  const values = Outputs.map(({ OutputKey = "", OutputValue = "" }) => [OutputKey, OutputValue]);
  return { stackId: StackId, status: `${StackStatus}`, outputs: Object.fromEntries(values) };
}
