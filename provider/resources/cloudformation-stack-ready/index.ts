import { isDeepStrictEqual } from "node:util";
import type { Stack } from "@aws-sdk/client-cloudformation";
import { describeStack } from "../../aws/cloudformation";
import { Aws } from "../../aws/connection";
import { notFound } from "../../aws/errors";
import { Obstacle, UserError } from "../../core/errors";
import type { Resource } from "../../core/resource";
import { explainFailure } from "./cause";
import { type Args, args, type Outputs, outputs } from "./schema";
import { meaningOf } from "./status";

export const cloudFormationStackReady: Resource<Args, Outputs, never, Stack | undefined> = {
  kind: "CloudFormationStackReady",
  description: "Waits for a CloudFormation stack's operation to finish, however long it takes.",
  args,
  outputs,
  replaceOn: ["stackName"],
  afterFailure: "The stack is unaffected by this wait; running again resumes it.",
  subject: ({ stackName }) => `CloudFormation stack "${stackName}"`,
  outline: ({ stackName }) => [`wait until ${stackName} is complete`],

  observe: async (run) => describeStack(await Aws.connect(run), run.args.stackName),
  isGone: (stack) => !stack || stack.StackStatus === "DELETE_COMPLETE",

  plan(stack, { args: { stackName, acceptRolledBackUpdate }, prior }) {
    const verified = stack && isDeepStrictEqual(outputsOf(stack), prior?.outputs);
    const is = stack && meaningOf(`${stack.StackStatus}`).is;
    return {
      looksReady: is === "ready" || (is === "rolled back" && acceptRolledBackUpdate),
      changes: verified ? [] : [`wait until ${stackName} is complete (now: ${stack?.StackStatus ?? "not found"})`],
    };
  },

  async apply(run, _plan, observed) {
    const aws = await Aws.connect(run);
    // By id, a stack that is deleted still answers, and one that takes its name is not mistaken for it.
    let stackId = observed?.StackId;
    const stack = await run.wait.until<Stack>("waiting for the stack", async () => {
      const current = await describeStack(aws, stackId ?? run.args.stackName);
      if (!current) throw notFound("stack", aws);
      stackId = current.StackId;
      const meaning = meaningOf(`${current.StackStatus}`);
      const seen = `CloudFormation says ${current.StackStatus}`;
      if (meaning.is === "stalled") throw new Obstacle(seen, meaning);
      return meaning.is === "working" ? { working: seen } : { done: current };
    });

    const result = outputsOf(stack);
    const meaning = meaningOf(result.status);
    if ("advice" in meaning) {
      const outcome = [`it ended in ${result.status}.`, ...(await explainFailure(aws, stack))].join("\n");
      if (meaning.is === "failed" || !run.args.acceptRolledBackUpdate) {
        throw new UserError(`${outcome}\n${meaning.advice}`);
      }
      run.warn(`The stack is accepted, although ${outcome}`);
    }
    return { outputs: result };
  },

  destroy: Aws.checkAccount,
};

function outputsOf({ StackId = "", StackStatus, Outputs = [] }: Stack): Outputs {
  const values = Outputs.map(({ OutputKey = "", OutputValue = "" }) => [OutputKey, OutputValue]);
  return { stackId: StackId, status: `${StackStatus}`, outputs: Object.fromEntries(values) };
}
