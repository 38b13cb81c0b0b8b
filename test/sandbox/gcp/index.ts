import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Call, FaultHook } from "../aws/faults";
import { AwsError } from "../aws/service";
import { type ClockOptions, SkewedClock } from "../clock";
import type { Latency } from "../latency";
import { listen, readBody, reset } from "../net";
import { GceError, notFound } from "./errors";
import { Listing } from "./listing";
import { route } from "./routes";
import { ComputeState } from "./state";

export { GceError } from "./errors";
export type { Course, GceDeletion, GceDisk, GceDiskOptions, GceSnapshot } from "./state";
export { GCE_PROJECT, GCE_ZONE, timestamp } from "./state";

const TOKEN = "ya29.sandbox";

/** Leaves empty fields out, as Google does. A label's empty value stays. */
function withoutEmpty(key: string, value: unknown): unknown {
  if (value === null || (key === "description" && value === "")) return undefined;
  return key && typeof value === "object" && Object.keys(value).length === 0 ? undefined : value;
}

/** Compute Engine's disks API. Calls and faults have the AWS front's shapes, so its fault hooks work here too. */
class Front extends ComputeState {
  /** `action` is the IAM permission, `accessKeyId` the token, and `input` the query, path parameters and `body`. */
  readonly calls: Call[] = [];
  fault?: FaultHook;
  latency?: Latency;
  listing = new Listing();
  /** The access tokens that are valid. */
  readonly tokens = new Set([TOKEN]);
  /** Permissions that the caller lacks. */
  readonly denied = new Set<string>();

  /** Back to how it started, for the next test. */
  reset(): void {
    this.clear();
    this.calls.length = 0;
    delete this.fault;
    delete this.latency;
    this.listing = new Listing();
    this.denied.clear();
    this.tokens.clear();
    this.tokens.add(TOKEN);
  }

  readonly handle = (request: IncomingMessage, response: ServerResponse): void => {
    // A 400 is not retried, so a gap or a bug in the stand-in shows at once.
    this.answer(request, response).catch((error) => refuse(response, new GceError(400, "sandboxError", error.stack)));
  };

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(request.url!, "http://gce");
    const query = Object.fromEntries(url.searchParams);
    const body = JSON.parse((await readBody(request)) || "{}");
    const [, project, path = ""] = /^\/compute\/v1\/projects\/([^/]+)\/(.*)$/.exec(url.pathname) ?? [];
    const found = route(this, request.method!, path, query, body);
    if (!found) throw new Error(`No stand-in for ${request.method} ${request.url}`);

    await this.latency?.oneWay();
    const { action, input } = found;
    const token = request.headers.authorization?.replace(/^Bearer /, "") ?? "";
    const region = input?.zone ?? input?.region ?? "global";
    const call: Call = { action, accessKeyId: token, region, input: { ...query, ...input, body }, at: this.now() };
    this.calls.push(call);

    const perform = (): object => {
      this.settle();
      if (!this.tokens.has(token)) return new GceError(401, "authError", "Invalid Credentials");
      if (project !== this.project) return notFound(`projects/${project}`);
      if (this.denied.has(action)) {
        return new GceError(403, "forbidden", `Required '${action}' permission for 'projects/${project}'`);
      }
      try {
        return found.run();
      } catch (error) {
        if (error instanceof GceError) return error;
        throw error;
      }
    };
    const send = async (reply: object) => {
      call.outcome ??= reply instanceof AwsError ? reply.code : "ok";
      const text = JSON.stringify(reply, withoutEmpty);
      response.setHeader("date", new Date(this.now()).toUTCString());
      await this.latency?.oneWay();
      if (reply instanceof AwsError) refuse(response, reply);
      else response.writeHead(200, JSON_TYPE).end(text);
    };

    this.settle();
    const fault = await this.fault?.(call);
    if (fault instanceof AwsError) return send(fault);
    call.outcome = fault;
    switch (fault) {
      case undefined:
        return send(perform());
      case "throttle":
        return send(new GceError(403, "rateLimitExceeded", "Rate Limit Exceeded"));
      case "5xx":
        return send(new GceError(503, "backendError", "Internal error. Please try again."));
      case "html":
        return void response.writeHead(502, { "content-type": "text/html" }).end("<h1>502 Bad Gateway</h1>");
      case "hang":
        return;
      case "stalled-body":
        return response.writeHead(200, { "content-length": 1000 }).flushHeaders();
      case "lost-reply":
        perform();
        return void request.socket.destroy();
      case "reset":
        return reset(request.socket);
    }
  }
}

const JSON_TYPE = { "content-type": "application/json; charset=UTF-8" };

function refuse(response: ServerResponse, { status, code: reason, message }: AwsError): void {
  const error = { code: status, message, errors: [{ message, domain: "global", reason }] };
  response.writeHead(status, JSON_TYPE).end(JSON.stringify({ error }));
}

/** Starts the Compute Engine stand-in. It needs no other process. `env` leads the product to it. */
export async function startGce(options: ClockOptions = {}) {
  const clock = new SkewedClock(options);
  const front = new Front(clock.now);
  const { port, stop } = await listen(createServer({ keepAliveTimeout: 60_000 }, front.handle));
  const url = `http://127.0.0.1:${port}/compute/v1/`;
  const env = { CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE: url, GOOGLE_OAUTH_ACCESS_TOKEN: TOKEN };
  return Object.assign(front, { clock, url, env, stop });
}

export type Gce = Awaited<ReturnType<typeof startGce>>;
