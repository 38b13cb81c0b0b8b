import type { StackEvent } from "@aws-sdk/client-cloudformation";
import { eventsSince } from "../../aws/cloudformation";
import type { Aws } from "../../aws/connection";
import { UserError } from "../../core/errors";

const CANCELLED = /^(Resource \w+|Update|Creation) (was )?cancell?ed/i;

function isOwn(event: StackEvent): boolean {
  return event.PhysicalResourceId === event.StackId;
}

/** A stack also starts deleting by itself, after a create that failed, and then the create is what matters. */
function startsOperation(event: StackEvent): boolean {
  const status = isOwn(event) ? (event.ResourceStatus ?? "") : "";
  if (status === "DELETE_IN_PROGRESS") return /User Initiated/i.test(event.ResourceStatusReason ?? "");
  return /^(CREATE|UPDATE|IMPORT)_IN_PROGRESS$/.test(status);
}

/** Of events in order of time, the failure that caused the rest. Without one, the stack's own reason for turning back. */
export function firstFailure(events: readonly StackEvent[]): StackEvent | undefined {
  const failures = events.filter(({ ResourceStatus = "" }) => ResourceStatus.endsWith("_FAILED"));
  return (
    failures.find((event) => !isOwn(event) && !CANCELLED.test(event.ResourceStatusReason ?? "")) ??
    events.find(
      (event) => isOwn(event) && event.ResourceStatusReason && /ROLLBACK|FAILED/.test(`${event.ResourceStatus}`),
    )
  );
}

/** The first real failure of the stack's latest operation, in words, followed into nested stacks. */
export async function causeOfFailure(aws: Aws, stackId: string): Promise<string | undefined> {
  const path: string[] = [];
  let cause: string | undefined;
  try {
    const events = await eventsSince(aws, stackId, startsOperation);
    // A nested stack's latest operation is the rollback that its parent asked for, so it is read by time instead.
    const isEarlier = ({ Timestamp }: StackEvent): boolean => Number(Timestamp) < Number(events[0]?.Timestamp);
    for (let failure = firstFailure(events); failure; ) {
      const {
        LogicalResourceId = "",
        PhysicalResourceId,
        ResourceType,
        ResourceStatus,
        ResourceStatusReason,
      } = failure;
      if (!isOwn(failure) || path.length === 0) path.push(LogicalResourceId);
      cause = `${path.join(" > ")} (${ResourceType}) ${ResourceStatus}: ${ResourceStatusReason ?? "no reason given"}`;
      if (ResourceType !== "AWS::CloudFormation::Stack" || isOwn(failure) || !PhysicalResourceId) break;
      const nested = await eventsSince(aws, PhysicalResourceId, isEarlier);
      failure = firstFailure(nested.filter((event) => !isEarlier(event)));
    }
    return cause;
  } catch (error) {
    // The stack's failure is the news, even when its events cannot be read.
    if (!(error instanceof UserError)) throw error;
    return cause ?? `unknown, because its events could not be read: ${error.message}`;
  }
}
