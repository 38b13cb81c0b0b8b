import { z } from "zod";
import { awsArguments, clusterName } from "../aws/arguments";
import { Aws } from "../aws/connection";
import { commonArguments, duration } from "../core/arguments";
import { SECOND } from "../core/duration";
import { DeniedError } from "../core/errors";
import { mapFewAtOnce } from "../core/paging";
import type { Task } from "../core/resource";
import type { Run } from "../core/run";
import { CALL_DEADLINE } from "../kubernetes/api-services";
import { isForbidden } from "../kubernetes/errors";
import type { Problem } from "./report";

const args = z.strictObject({
  clusterName,
  ...awsArguments,
  ...commonArguments,
  timeout: duration.default("15s").describe("Limit on the whole command. What is not read by then is reported so."),
});

export type Args = z.output<typeof args>;

export const doctorTask: Task<Args> = {
  args,
  afterFailure: "Nothing was changed.",
  subject: ({ clusterName }) => `EKS cluster "${clusterName}"`,
};

export const SLOW_API_SERVER =
  "The API server is slow or failing. Check its health, or run again with a longer --timeout.";

/** With less time than this a healthy server might not answer, and would be blamed for it. */
export const LEAST_TIME = 2 * SECOND;

/** Node groups and add-ons are read side by side, and EKS throttles a larger burst. */
const READS_AT_ONCE = 6;

/** The check of one layer. It holds what has been found so far, so that a check that is cut short still reports it. */
export class Check {
  private readonly found: (readonly Problem[])[] = [];
  private reads: { done: number; readonly total: number } | undefined;

  constructor(
    readonly run: Run<Args>,
    private readonly deadline: number,
  ) {}

  get problems(): Problem[] {
    return this.found.flat();
  }

  /** How far `readEach` got, such as "12 of 40 read". */
  get progress(): string | undefined {
    return this.reads && `${this.reads.done} of ${this.reads.total} read`;
  }

  /** The limit for a step that other layers wait for. If the step hangs, they still have the other half. */
  get halfOfTimeLeft(): number {
    return Math.floor((this.deadline - this.run.runtime.clock.now()) / 2);
  }

  /** How long to wait for something that the API server must call. It is 0 if too little time is left to try. */
  get callDeadline(): number {
    return this.halfOfTimeLeft < LEAST_TIME ? 0 : Math.min(CALL_DEADLINE, this.halfOfTimeLeft);
  }

  /** The layers share one session, so only the first of them logs in. */
  aws(): Promise<Aws> {
    return Aws.connect(this.run);
  }

  add(...problems: Problem[]): void {
    this.found.push(problems);
  }

  /** Repeats a read from the API server while it meets an obstacle. RBAC's refusal is final. */
  read<T>(request: () => Promise<T>): Promise<T> {
    return this.run.wait.retry("reading from the API server", () =>
      request().catch((error: unknown) => {
        throw isForbidden(error) ? new DeniedError(error.reason) : error;
      }),
    );
  }

  /**
   * Adds the problems of each item, in the items' order. If one cannot be read, the others are read before it throws.
   */
  async readEach<Item>(
    items: readonly Item[],
    problemsOf: (item: Item) => Promise<Problem[]>,
    atOnce = READS_AT_ONCE,
  ): Promise<void> {
    const reads = { done: 0, total: items.length };
    this.reads = reads;
    const first = this.found.length;
    const errors: unknown[] = [];
    await mapFewAtOnce(items, atOnce, async (item, at) => {
      this.run.signal.throwIfAborted();
      try {
        this.found[first + at] = await problemsOf(item);
        reads.done++;
      } catch (error) {
        errors.push(error);
      }
    });
    if (errors.length > 0) throw errors.find((error) => !(error instanceof DeniedError)) ?? errors[0];
  }
}
