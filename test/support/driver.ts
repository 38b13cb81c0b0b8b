import { type Clock, systemClock } from "../../provider/core/clock";
import { UserError } from "../../provider/core/errors";
import type { Host } from "../../provider/core/host";
import { apply, destroy, newInstance } from "../../provider/core/lifecycle";
import { preview, previewDestroy, refresh } from "../../provider/core/preview";
import type { Resource } from "../../provider/core/resource";
import { Runtime } from "../../provider/core/runtime";
import { PartialFailure, type State } from "../../provider/core/state";
import type { Path, Values } from "../../provider/core/values";
import { seededRandom } from "../sandbox/random";

export interface DriverOptions {
  owner?: string;
  clock?: Clock;
  seed?: number;
  /** Shares one runtime between drivers, as resources in one process do. Otherwise each call is a new process. */
  runtime?: Runtime;
  secretPaths?: Path[];
  providerConfig?: Values;
}

/** The smallest possible host: it takes any resource through its lifecycle in this process, and keeps its state. */
export class Driver {
  state: State | undefined;
  /** Of the latest call. */
  warnings: string[] = [];
  notes: string[] = [];
  progress: string[] = [];
  /** What a destroy said that it would do. */
  announced: string[] = [];
  /** Called before each write. It can interfere, or `kill`. */
  onWrite?: () => unknown;
  private running = new AbortController();

  constructor(
    private readonly resource: Resource,
    private readonly options: DriverOptions = {},
  ) {}

  /** Resolves to the outputs. */
  async up(inputs: Values): Promise<any> {
    const host = this.host();
    try {
      this.state = await apply(this.resource, host, this.request(inputs), this.state);
      return this.state.outputs;
    } catch (error) {
      if (error instanceof PartialFailure && !host.signal.aborted) this.state = error.state;
      throw error;
    }
  }

  preview(inputs: Values) {
    return preview(this.resource, this.host(), this.request(inputs), this.state);
  }

  previewDestroy() {
    return previewDestroy(this.resource, this.host(), this.state!);
  }

  refresh() {
    return refresh(this.resource, this.host(), this.state!);
  }

  async destroy(): Promise<void> {
    await destroy(this.resource, this.host(), this.state!);
    this.state = undefined;
  }

  /** The call under way stops, and stores nothing. */
  kill(): void {
    this.running.abort(new UserError("killed"));
  }

  private request(inputs: Values) {
    const { owner = "test", secretPaths = [] } = this.options;
    return { inputs, secretPaths, owner, instance: newInstance() };
  }

  private host(): Host {
    const { runtime, clock = systemClock, seed = 1 } = this.options;
    this.running = new AbortController();
    this.warnings = [];
    this.notes = [];
    this.progress = [];
    this.announced = [];
    return {
      runtime: runtime ?? new Runtime(clock, seededRandom(seed)),
      providerConfig: this.options.providerConfig,
      signal: this.running.signal,
      progress: (status, advice) => this.progress.push(advice ? `${status}. ${advice}` : status),
      announce: (changes) => this.announced.push(...changes),
      warn: (message) => this.warnings.push(message),
      note: (message) => this.notes.push(message),
      confirmAlive: async () => void (await this.onWrite?.()),
    };
  }
}
