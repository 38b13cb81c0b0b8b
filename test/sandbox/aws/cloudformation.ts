import type {
  ContinueUpdateRollbackInput,
  DescribeStackEventsInput,
  DescribeStackEventsOutput,
  DescribeStacksInput,
  DescribeStacksOutput,
} from "@aws-sdk/client-cloudformation";
import type { Stacks } from "./cloudformation-state";
import { QUERY_FAILURES, query } from "./query";
import { AwsError, type Context, type Service } from "./service";

export function cloudFormationService(stacks: Stacks): Service {
  function DescribeStacks({ StackName = "" }: DescribeStacksInput, context: Context): DescribeStacksOutput {
    const stack = stacks.find(StackName, context);
    if (!stack) throw new AwsError(400, "ValidationError", `Stack with id ${StackName} does not exist`);
    const outputs = Object.entries(stack.outputs).map(([OutputKey, OutputValue]) => ({ OutputKey, OutputValue }));
    return {
      Stacks: [
        {
          StackId: stack.id,
          StackName: stack.name,
          CreationTime: stack.events[0]?.Timestamp,
          StackStatus: stack.status,
          StackStatusReason: stack.reason,
          Outputs: outputs.length > 0 && stack.status !== "CREATE_IN_PROGRESS" ? outputs : undefined,
        },
      ],
    };
  }

  function DescribeStackEvents(input: DescribeStackEventsInput, context: Context): DescribeStackEventsOutput {
    const stack = stacks.find(input.StackName ?? "", context);
    if (!stack) throw new AwsError(400, "ValidationError", `Stack [${input.StackName}] does not exist`);
    // The token counts from the oldest event, so new events do not shift the pages.
    const end = Number(input.NextToken ?? stack.events.length);
    const start = Math.max(0, end - stacks.pageSize);
    return { StackEvents: stack.events.slice(start, end).reverse(), NextToken: start > 0 ? `${start}` : undefined };
  }

  /** The rollback ends at once. */
  function ContinueUpdateRollback({ StackName = "" }: ContinueUpdateRollbackInput, context: Context): object {
    const stack = stacks.find(StackName, context);
    if (stack?.status !== "UPDATE_ROLLBACK_FAILED") {
      throw new AwsError(400, "ValidationError", `Stack [${StackName}] has no failed rollback to continue`);
    }
    stack.enter("UPDATE_ROLLBACK_IN_PROGRESS", "User Initiated").enter("UPDATE_ROLLBACK_COMPLETE");
    return {};
  }

  return {
    name: "cloudformation",
    failures: QUERY_FAILURES,
    ...query({ DescribeStacks, DescribeStackEvents, ContinueUpdateRollback }),
  };
}
