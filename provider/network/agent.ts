import {
  Agent,
  type ClientRequest,
  type ClientRequestArgs,
  request as httpRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
} from "node:http";
import type { Duplex } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import { SECOND } from "../core/duration";
import { getOrAdd } from "../core/values";
import { connect, isForwarded, type Route } from "./connect";
import { parseProxy, proxyAuthHeader, proxyFor } from "./proxy";

/**
 * This is longer than the pause between polls, and shorter than the idle timeout of load balancers and NAT gateways.
 */
const IDLE_TIMEOUT = 30 * SECOND;

/**
 * A keep-alive connection may have been dropped silently. This deadline leaves a preview time to retry on a new one.
 */
export const SILENCE_DEADLINE = 4 * SECOND;

/** Node does not pass a request's `signal` to its agent, so `connectSignal` is what aborts a connection attempt. */
export interface AgentRequestOptions extends ClientRequestArgs {
  readonly connectSignal?: AbortSignal | undefined;
}

/** Node calls `addRequest` for each request, but leaves it out of its types. */
const base = Agent.prototype as Agent & { addRequest(request: ClientRequest, options: ClientRequestArgs): void };

/**
 * Only a full garbage collection frees a closed TLS socket, and all that it refers to. Without its request and its
 * listeners that is a third as much, which keeps the heap small at hundreds of probes a second.
 */
function detach(socket: Duplex): void {
  Object.assign(socket, { _httpMessage: null })
    .removeAllListeners()
    .on("error", () => {});
}

/** The connections to one server, direct or through a proxy. Idle ones do not keep the process alive. */
export class RouteAgent extends Agent {
  readonly protocol: string;
  readonly defaultPort: number;

  constructor(
    private readonly route: Route,
    keepAlive = true,
  ) {
    super({ keepAlive, timeout: IDLE_TIMEOUT });
    this.protocol = route.server.protocol;
    this.defaultPort = this.protocol === "https:" ? 443 : 80;
  }

  override createConnection(
    options: AgentRequestOptions,
    done: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    connect(this.route, options.connectSignal).then(
      (socket) =>
        done(
          null,
          socket.once("close", () => setImmediate(detach, socket)),
        ),
      done as (error: Error) => void,
    );
  }

  addRequest(request: ClientRequest, options: ClientRequestArgs): void {
    const { server, proxy } = this.route;
    if (proxy && isForwarded(this.route)) {
      request.path = server.origin + request.path;
      for (const [name, value] of Object.entries(proxyAuthHeader(proxy))) request.setHeader(name, value);
    }
    base.addRequest.call(this, request, options);
  }

  get idle(): Duplex[] {
    return Object.values(this.freeSockets).flatMap((sockets) => sockets ?? []);
  }

  /** Whatever ends one connection usually ends the idle ones too, and each would cost a failed request of its own. */
  closeIdle(): void {
    for (const socket of this.idle) socket.destroy();
  }
}

/** By the authorities that they trust, and then by server and proxy. */
const cloudAgents = new Map<string | undefined, Map<string, RouteAgent>>();

interface CloudRequestOptions {
  readonly mayResend: boolean;
  readonly signal: AbortSignal | undefined;
  /** The certificate authorities to trust in place of the usual ones, as PEM. */
  readonly ca?: string | undefined;
}

/**
 * Runs a request to a cloud's API on the connections that the whole process shares, following `HTTPS_PROXY`. With
 * `mayResend`, which is for reads, a request that gets no reply on a keep-alive connection is sent once more.
 */
export async function withCloudAgent<T>(
  url: URL,
  { mayResend, signal, ca }: CloudRequestOptions,
  request: (agent: RouteAgent, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const proxy = proxyFor(url);
  const agents = getOrAdd(cloudAgents, ca, () => new Map<string, RouteAgent>());
  const agent = getOrAdd(agents, `${url.origin} ${proxy}`, () => {
    const tls = ca === undefined ? undefined : { secureContext: createSecureContext({ ca }) };
    return new RouteAgent({ server: new URL(url.origin), proxy: parseProxy(proxy, url), tls, proxyTls: tls });
  });
  const silence = new AbortController();
  const timer = mayResend && agent.idle.length > 0 ? setTimeout(() => silence.abort(), SILENCE_DEADLINE) : undefined;
  try {
    return await request(agent, signal ? AbortSignal.any([signal, silence.signal]) : silence.signal);
  } catch (error) {
    agent.closeIdle();
    if (!silence.signal.aborted || signal?.aborted) throw error;
    return await withCloudAgent(url, { mayResend: false, signal, ca }, request);
  } finally {
    clearTimeout(timer);
  }
}

export interface HttpRequest {
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string | undefined;
  readonly signal: AbortSignal;
}

export interface HttpReply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
}

/** This is used in place of `fetch`, because `fetch` ignores `HTTPS_PROXY`. */
export function fetchText(url: URL, request: HttpRequest): Promise<HttpReply> {
  const options = { mayResend: request.method === "GET", signal: request.signal };
  return withCloudAgent(url, options, (agent, signal) => fetchThrough(agent, url, { ...request, signal }));
}

export async function fetchThrough(agent: RouteAgent, url: URL, { body, ...rest }: HttpRequest): Promise<HttpReply> {
  const options: AgentRequestOptions = { ...rest, agent, connectSignal: rest.signal };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    httpRequest(url, options, resolve).on("error", reject).end(body);
  });
  return { status: response.statusCode ?? 0, headers: response.headers, text: await readText(response) };
}
