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
import { adviceOn, verdictOn } from "./status";

interface Live {
  readonly stack: Stack | undefined;
  /** If the stack is refused: why its latest operation failed, and what to do. */
  readonly failure: string | undefined;
}

export const cloudFormationStackReady = waitResource<Args, Outputs, never, Live>({
  kind: "CloudFormationStackReady",
  description: "Waits for a CloudFormation stack's operation to finish, however long it takes.",
  args,
  outputs,
  replaceOn: ["stackName"],
  afterFailure: "The stack is unaffected by this wait; running again resumes it.",
  subject: ({ stackName }) => `CloudFormation stack "${stackName}"`,
  outline: ({ stackName }) => [waitFor(stackName)],

  async observe(run) {
    const aws = await Aws.connect(run);
    const stack = await describeStack(aws, run.args.stackName);
    return { stack, failure: stack && isRefused(stack, run.args) ? await failureOf(aws, stack) : undefined };
  },
  isGone: ({ stack }) => !stack || stack.StackStatus === "DELETE_COMPLETE",

  plan({ stack, failure }, { args, prior, edited }) {
    if (stack && !edited && isDeepStrictEqual(outputsOf(stack), prior?.outputs)) return {};
    const wait = { ...waitFor(args.stackName), before: stack?.StackStatus ?? "not found" };
    if (failure) return { wait, refusals: [{ message: failure }] };
    const is = stack && verdictOn(stack).is;
    return { wait: { ...wait, satisfied: is === "ready" || is === "rolled back" } };
  },

  async wait(observed, run) {
    if (observed.stack && verdictOn(observed.stack).is === "ready") return { outputs: outputsOf(observed.stack) };
    let stackId = observed.stack?.StackId;
    const aws = await Aws.connect(run);
    // The stack is followed by id, so that it still answers once deleted, and one that takes its name is not mistaken
    // for it.
    const stack = await run.wait.until<Stack>("waiting for the stack", async () => {
      const current = await describeStack(aws, stackId ?? run.args.stackName);
      if (!current) throw notFound("stack", aws);
      stackId = current.StackId;
      const verdict = verdictOn(current);
      const seen = `CloudFormation says ${current.StackStatus}`;
      if (verdict.is === "stalled") throw new Obstacle(seen, verdict);
      return verdict.is === "working" ? { working: seen } : { done: current };
    });

    if (isRefused(stack, run.args)) throw new UserError(await failureOf(aws, stack));
    if (verdictOn(stack).is === "rolled back") {
      run.warn(`The stack is accepted, although ${endingOf(stack, await explainFailure(aws, stack))}`);
    }
    return { outputs: outputsOf(stack) };
  },

  destroyOnlyChecks: Aws.checkAccount,
});

function isRefused(stack: Stack, { acceptRolledBackUpdate }: Args): boolean {
  const { is } = verdictOn(stack);
  return is === "failed" || (is === "rolled back" && !acceptRolledBackUpdate);
}

function endingOf({ StackStatus }: Stack, causes: readonly string[]): string {
  return [`it ended in ${StackStatus}.`, ...causes].join("\n");
}

async function failureOf(aws: Aws, stack: Stack): Promise<string> {
  return `${endingOf(stack, await explainFailure(aws, stack))}\n${adviceOn(stack, aws.session.identity)}`;
}

function waitFor(stackName: unknown): Change {
  return { action: "wait", subject: String(stackName), after: "complete" };
}

function outputsOf({ StackId = "", StackStatus, Outputs = [] }: Stack): Outputs {
  const values = Outputs.map(({ OutputKey = "", OutputValue = "" }) => [OutputKey, OutputValue]);
  return { stackId: StackId, status: `${StackStatus}`, outputs: Object.fromEntries(values) };
}
