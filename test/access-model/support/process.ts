import { join } from "node:path";
import type { AwsService } from "../../../provider/aws/service";
import type { Clock } from "../../../provider/core/clock";
import type { UserError } from "../../../provider/core/errors";
import type { Resource } from "../../../provider/core/resource";
import type { Runtime } from "../../../provider/core/runtime";
import type { State } from "../../../provider/core/state";
import type { Proposal } from "../../../provider/resources/aws-auth-mapping/proposal";
import { REPOSITORY } from "../../sandbox";
import { seededRandom } from "../../sandbox/random";
import type { Driver } from "../../support/driver";

/** One loaded copy of the product's modules. */
export interface Product {
  mapping: Resource;
  /** EKS, IAM and STS. */
  services: AwsService<object>[];
  Proposal: typeof Proposal;
  Driver: typeof Driver;
  Runtime: typeof Runtime;
  errors: typeof import("../../../provider/core/errors");
}

const DRIVER = require.resolve("../../support/driver");
const isProduct = (file: string) => file === DRIVER || file.startsWith(join(REPOSITORY, "provider/"));

/** Loads the product anew, so that no variable of a module can link this copy to another. */
export function loadProduct(): Product {
  const loaded = Object.entries(require.cache).filter(([file]) => isProduct(file));
  for (const [file] of loaded) delete require.cache[file];
  try {
    return {
      mapping: require("../../../provider/resources/aws-auth-mapping").awsAuthMapping,
      services: [
        require("../../../provider/aws/eks").eks,
        require("../../../provider/aws/iam").iam,
        require("../../../provider/aws/service").sts,
      ],
      Proposal: require("../../../provider/resources/aws-auth-mapping/proposal").Proposal,
      Driver: require(DRIVER).Driver,
      Runtime: require("../../../provider/core/runtime").Runtime,
      errors: require("../../../provider/core/errors"),
    };
  } finally {
    Object.assign(require.cache, Object.fromEntries(loaded));
  }
}

/** How a process's requests are timed and watched. */
export interface Schedule {
  /** Simulated milliseconds. Time passes only between requests, so these alone decide the order of the requests. */
  beforeRequest(): number;
  beforeWrite(): number;
  /** Called once the server has answered, and before any other request is sent. */
  afterRequest(): Promise<void>;
}

/** A process of a host. Its resources share a `Runtime`, and a kill ends them all. */
export class Process {
  killed = false;
  wrote = false;
  private readonly drivers: Driver[] = [];
  private readonly runtime: Runtime;

  constructor(
    private readonly product: Product,
    private readonly clock: Clock,
    private readonly schedule?: Schedule,
  ) {
    const own: Clock = {
      now: () => clock.now(),
      sleep: (ms, signal) => clock.sleep(ms, signal),
      after: (ms, action) => clock.after(ms, action),
      retry: (attempt, options) => clock.retry(attempt, options),
      within: (ms, what, request) => this.send(ms, what, request),
    };
    this.runtime = new product.Runtime(own, seededRandom(1));
  }

  /** `killAt` is the number of this driver's write before which the process is killed. */
  driver(owner: string, state: State | undefined, killAt?: number): Driver {
    const driver = new this.product.Driver(this.product.mapping, { owner, runtime: this.runtime });
    let writes = 0;
    driver.state = state;
    driver.onWrite = async () => {
      this.wrote = true;
      if (++writes === killAt) this.kill();
      else await this.clock.sleep(this.schedule?.beforeWrite() ?? 0);
    };
    this.drivers.push(driver);
    return driver;
  }

  isUserError(error: unknown): error is UserError {
    return error instanceof this.product.errors.UserError;
  }

  isArgumentError(error: unknown): boolean {
    return error instanceof this.product.errors.ArgumentError;
  }

  private kill(): void {
    this.killed = true;
    for (const driver of this.drivers) driver.kill();
  }

  /** A killed process sends nothing more, but a request that was on its way still arrives. */
  private async send<T>(ms: number, what: string, request: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { clock, schedule } = this;
    if (this.killed) throw new this.product.errors.UserError("killed");
    if (!schedule) return clock.within(ms, what, request);
    await clock.sleep(schedule.beforeRequest());
    return clock.within(ms, what, (signal) => request(signal).finally(schedule.afterRequest));
  }
}

/** Mostly a network's delays. Now and then a process stands still for as long as the other needs for its whole run. */
export function randomPauses(seed: number): Omit<Schedule, "afterRequest"> & { beforeRun(): number } {
  const random = seededRandom(seed);
  const upTo = (...limits: [rate: number, ms: number][]) => {
    const roll = random();
    return Math.ceil(random() * limits.find(([rate]) => roll < rate)![1]);
  };
  return {
    // A move waits for up to 15 s before it removes the old access, so some runs start that much later.
    beforeRun: () => upTo([0.1, 20_000], [0.3, 1000], [1, 50]),
    beforeRequest: () => upTo([0.01, 8000], [0.06, 1500], [1, 100]),
    beforeWrite: () => upTo([0.2, 30_000], [0.6, 2000], [1, 1]),
  };
}
