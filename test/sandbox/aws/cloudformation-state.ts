import { randomUUID } from "node:crypto";
import type { ResourceStatus, StackEvent, StackStatus } from "@aws-sdk/client-cloudformation";

const STACK_TYPE = "AWS::CloudFormation::Stack";

interface Place {
  partition: string;
  region: string;
  account: string;
}

export interface StackOptions extends Partial<Place> {
  /** Entered just after the creation starts. By default the stack stays in CREATE_IN_PROGRESS. */
  status?: StackStatus;
  outputs?: Record<string, string>;
}

/** A stack that a test scripts. It runs no template. */
export class StackState {
  readonly id: string;
  /** Oldest first. */
  readonly events: StackEvent[] = [];
  status: StackStatus = "CREATE_IN_PROGRESS";
  reason?: string;
  outputs: Record<string, string> = {};
  private readonly nested = new Map<string, StackState>();

  constructor(
    private readonly stacks: Stacks,
    readonly name: string,
    readonly place: Place,
  ) {
    this.id = `arn:${place.partition}:cloudformation:${place.region}:${place.account}:stack/${name}/${randomUUID()}`;
    this.enter("CREATE_IN_PROGRESS", "User Initiated");
  }

  /** Changes the status, with the event that says so. */
  enter(status: StackStatus, reason?: string, more: Partial<StackEvent> = {}): this {
    this.status = status;
    this.reason = reason;
    // The SDK's list of event statuses lacks some that stacks report.
    const own = { PhysicalResourceId: this.id, ResourceType: STACK_TYPE, ...more };
    return this.record(this.name, status as ResourceStatus, reason, own);
  }

  /** Adds an event of one of the stack's resources. */
  record(logicalId: string, status: ResourceStatus, reason?: string, more: Partial<StackEvent> = {}): this {
    const nested = this.nested.get(logicalId);
    this.events.push({
      EventId: randomUUID(),
      StackId: this.id,
      StackName: this.name,
      Timestamp: this.stacks.stamp(),
      LogicalResourceId: logicalId,
      PhysicalResourceId: nested?.id ?? "",
      ResourceType: nested ? STACK_TYPE : "AWS::EKS::Cluster",
      ResourceStatus: status,
      ResourceStatusReason: reason,
      ...more,
    });
    return this;
  }

  /** Starts creating a nested stack. Later events of `logicalId` point to it. */
  nest(logicalId: string): StackState {
    const nested = this.stacks.add(`${this.name}-${logicalId}`, this.place);
    this.nested.set(logicalId, nested);
    this.record(logicalId, "CREATE_IN_PROGRESS", "Resource creation Initiated");
    return nested;
  }

  /** Takes `step` once that much time has passed on the sandbox's clock. */
  after(ms: number, step: (stack: this) => unknown): this {
    this.stacks.schedule(ms, () => step(this));
    return this;
  }
}

export class Stacks {
  readonly all: StackState[] = [];
  /** Events per page. */
  pageSize = 100;
  private readonly steps: { at: number; take(): unknown }[] = [];
  private lastStamp = -Infinity;

  constructor(
    private readonly place: Place,
    private readonly now: () => number,
  ) {}

  add(name: string, { status, outputs = {}, ...place }: StackOptions = {}): StackState {
    const stack = new StackState(this, name, { ...this.place, ...place });
    stack.outputs = outputs;
    if (status && status !== stack.status) stack.enter(status);
    this.all.push(stack);
    return stack;
  }

  /** As of now. A deleted stack answers only by id. */
  find(nameOrId: string, { account, region }: Omit<Place, "partition">): StackState | undefined {
    while (this.steps[0] && this.steps[0].at <= this.now()) this.steps.shift()!.take();
    return this.all
      .filter(({ place }) => place.account === account && place.region === region)
      .findLast(({ id, name, status }) => id === nameOrId || (name === nameOrId && status !== "DELETE_COMPLETE"));
  }

  schedule(ms: number, take: () => unknown): void {
    this.steps.push({ at: this.now() + ms, take });
    this.steps.sort((a, b) => a.at - b.at);
  }

  /** Later than every event so far, because a simulated clock stands still while a test writes a history. */
  stamp(): Date {
    this.lastStamp = Math.max(this.now(), this.lastStamp + 1);
    return new Date(this.lastStamp);
  }
}
