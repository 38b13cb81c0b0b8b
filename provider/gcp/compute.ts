import type { Clock } from "../core/clock";
import { Limiter } from "../core/limiter";
import type { Run } from "../core/run";
import { isRecord, parseJson } from "../core/values";
import { CloudClock } from "../network/cloud-clock";
import { GoogleCredentials } from "./credentials";
import { classifyGcpReply } from "./errors";
import { apiUrl, sendJson } from "./request";
import type { GcpProviderConfig } from "./source";

/** This stays under the default quota of 1,500 requests a minute. */
const LIMITS = { perSecond: 20 };

export interface ComputeRequest {
  /** The IAM permission that the request needs. Messages use it as the request's name. */
  readonly permission: string;
  readonly method: "GET" | "POST" | "DELETE";
  /** The path's segments after `projects/PROJECT`. */
  readonly path: readonly string[];
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly body?: unknown;
}

/** The Compute Engine REST API of one project. Google's own client is not used, because it takes 2 s to load. */
export class Compute {
  private readonly credentials: GoogleCredentials;
  private readonly cloudClock: CloudClock;

  /** The resources of this process that have the same project and settings share one client. */
  static of({ runtime, providerConfig }: Run<unknown>, project: string): Compute {
    const config: GcpProviderConfig = providerConfig.gcp ?? {};
    return runtime.shared(["compute", project, config], () => new Compute(project, config, runtime.clock));
  }

  private constructor(
    private readonly project: string,
    config: GcpProviderConfig,
    private readonly clock: Clock,
  ) {
    this.credentials = new GoogleCredentials(project, config, clock);
    this.cloudClock = new CloudClock(clock);
  }

  /** The time by Google's clock, as of its latest reply, for comparing with times that it reports. */
  now(): number {
    return this.cloudClock.now();
  }

  /** One attempt, in its turn. A write passes the run's check, and `lastCheck`, which throws if it is not wanted. */
  attempt<Reply>(request: ComputeRequest, run: Run<unknown>, lastCheck?: () => Promise<void>): Promise<Reply> {
    const limiter = run.runtime.shared(["compute-limiter", this.project], () => new Limiter(this.clock, LIMITS));
    return limiter.run(async () => {
      if (request.method !== "GET") {
        // A renewal of the credentials can take a while and the run may be stopped meanwhile, so it comes first.
        await this.credentials.headers();
        await run.beforeWrite();
        // No write has a precondition, so as little as possible comes between this check and the request.
        await lastCheck?.();
        run.signal.throwIfAborted();
      }
      return this.send<Reply>(request);
    }, run.signal);
  }

  private async send<Reply>({ permission, method, path, query = {}, body }: ComputeRequest): Promise<Reply> {
    const url = new URL(
      ["projects", this.project, ...path].map(encodeURIComponent).join("/"),
      apiUrl("compute", "/compute/v1/"),
    );
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    const headers = await this.credentials.headers();
    const sentAt = this.clock.now();
    const { status, text, ...response } = await sendJson(this.clock, permission, url, { method, headers, body });
    if (status === 401) throw this.credentials.rejected(permission);
    const reply = status === 200 ? parseJson(text) : undefined;
    if (!isRecord(reply)) throw classifyGcpReply(status, text, permission);
    this.credentials.accepted();
    this.cloudClock.learn(status, response.headers, sentAt);
    return reply as Reply;
  }
}
