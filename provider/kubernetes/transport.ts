import { request as httpRequest, type IncomingMessage } from "node:http";
import { text as readText } from "node:stream/consumers";
import type { ConnectionOptions } from "node:tls";
import type { EksContext } from "../causes/commands";
import type { ConnectionLayer } from "../causes/connection";
import { abortWith, type Clock } from "../core/clock";
import { SECOND } from "../core/duration";
import { codeOf, messageOf, Obstacle } from "../core/errors";
import { Limiter } from "../core/limiter";
import { getOrAdd } from "../core/values";
import { type AgentRequestOptions, RouteAgent, SILENCE_DEADLINE } from "../network/agent";
import { ConnectError, type Route } from "../network/connect";
import { parseProxy } from "../network/proxy";

/** Long enough for the slowest admission webhook. */
export const REQUEST_DEADLINE = 35 * SECOND;

/** Each request under way needs a connection of its own. */
export const READS_AT_ONCE = 16;

export type Layer = ConnectionLayer | "login" | "RBAC";

/** The credentials and TLS settings for one request. */
export interface KubeCredentials {
  readonly headers: Readonly<Record<string, string | string[]>>;
  /** Connections are kept for as long as this is the same object. */
  readonly tls: ConnectionOptions;
  readonly proxyTls?: ConnectionOptions | undefined;
  /** The server refused this login, so the next one must be made anew. */
  refused(): void;
  /** The server let this login in, but not to do what it asked. */
  forbidden?(): void;
}

/** An API server and a way to log in to it. */
export interface Endpoint {
  readonly server: URL;
  readonly proxy: string | undefined;
  /** Set for an EKS cluster, so that advice can print a kubectl command for it. */
  readonly eksContext?: EksContext | undefined;
  logIn(): Promise<KubeCredentials>;
  /** The likely cause of lasting trouble at this layer, and what to do. `code` is that of Node's error. */
  advise(layer: Layer, code?: string): string;
}

export interface KubeRequest {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  /** For a probe: the request gets a connection of its own, which is closed afterwards. */
  readonly newConnection?: boolean;
  /** Connects to this address of the server's name, which takes a new connection. */
  readonly address?: string | undefined;
  readonly deadlineMs?: number;
  readonly signal?: AbortSignal;
}

export interface KubeReply {
  readonly status: number;
  readonly text: string;
  /** The `Date` header. */
  readonly date?: string | undefined;
  /** The `Retry-After` header. */
  readonly retryAfter?: string | undefined;
}

export class ConnectionObstacle extends Obstacle {
  readonly code: string | undefined;

  constructor(endpoint: Endpoint, layer: Layer, cause: unknown, address?: string) {
    const route = `${address ?? endpoint.server.hostname}${endpoint.proxy ? " through the proxy" : ""}`;
    super(`${layer} to ${route}: ${messageOf(cause).trim()}`, { advice: endpoint.advise(layer, codeOf(cause)) });
    this.code = codeOf(cause);
  }
}

/** The reusable connections to one endpoint. */
interface Pool {
  readonly tls: ConnectionOptions;
  readonly agent: RouteAgent;
}

const pools = new WeakMap<Endpoint, Pool>();
const limiters = new WeakMap<Endpoint, Limiter>();

/** A burst of reads shares a few connections. */
function limiterFor(endpoint: Endpoint, clock: Clock): Limiter {
  return getOrAdd(
    limiters,
    endpoint,
    () => new Limiter(clock, { concurrency: READS_AT_ONCE, longestWaitMs: 2 * SECOND }),
  );
}

export function routeTo({ server, proxy }: Endpoint, { tls, proxyTls }: KubeCredentials, address?: string): Route {
  return { server, proxy: parseProxy(proxy, server), tls, proxyTls, address };
}

/** A connection stays logged in with the client certificate that it was opened with, so a new one ends the pool. */
function poolFor(endpoint: Endpoint, login: KubeCredentials, request: KubeRequest): Pool | undefined {
  if (request.newConnection || request.address) return undefined;
  const pool = pools.get(endpoint);
  if (pool?.tls === login.tls) return pool;
  pool?.agent.closeIdle();
  pools.set(endpoint, { tls: login.tls, agent: new RouteAgent(routeTo(endpoint, login)) });
  return pools.get(endpoint);
}

/** A dry run stores nothing, and nor does a review of a login or of its rights. */
export function isWrite({ method, path }: KubeRequest): boolean {
  return method !== "GET" && !/[?&]dryRun=All(&|$)|^\/apis\/auth\w+\.k8s\.io\/v1\/(self)?subject\w*reviews$/.test(path);
}

/** One request. Any status is a reply; failing to get one is an `Obstacle`. */
export async function send(endpoint: Endpoint, request: KubeRequest, clock: Clock): Promise<KubeReply> {
  const login = await endpoint.logIn();
  const pool = poolFor(endpoint, login, request);
  const sendAndRead = async (signal: AbortSignal): Promise<KubeReply> => {
    const response = await open(endpoint, login, { ...request, signal });
    const text = await readText(response).catch((error: unknown) => {
      pool?.agent.closeIdle();
      throw new ConnectionObstacle(endpoint, "HTTP", error, request.address);
    });
    const status = response.statusCode ?? 0;
    // A kept connection stays with one API server, and a new one may reach a healthier one.
    if (status >= 500) pool?.agent.closeIdle();
    return { status, text, date: response.headers.date, retryAfter: response.headers["retry-after"] };
  };
  const exchange = (): Promise<KubeReply> =>
    clock.within(request.deadlineMs ?? REQUEST_DEADLINE, `HTTP to ${endpoint.server.hostname}`, (late) => {
      if (!request.signal) return sendAndRead(late);
      const either = new AbortController();
      const release = abortWith(either, late, request.signal);
      return sendAndRead(either.signal).finally(release);
    });
  // A write does not queue, because its run might be interrupted meanwhile.
  const reply = pool && !isWrite(request) ? limiterFor(endpoint, clock).run(exchange, request.signal) : exchange();
  return reply.catch((error: unknown) => {
    // An obstacle without advice can only be the deadline's, so advice is added here.
    const late = error instanceof Obstacle && !error.details.advice;
    throw late ? new Obstacle(error.message, { advice: endpoint.advise("HTTP") }) : error;
  });
}

/**
 * Sends the request and returns as soon as the reply begins. If a kept connection fails or is silent, a read or a dry
 * run is sent once more. A write never is, because it may have taken effect: its caller must look first.
 */
export async function open(endpoint: Endpoint, login: KubeCredentials, request: KubeRequest): Promise<IncomingMessage> {
  const { server } = endpoint;
  const { method, address, body, signal } = request;
  const agent = poolFor(endpoint, login, request)?.agent ?? new RouteAgent(routeTo(endpoint, login, address), false);
  // With a string for a body, Node would write the headers in that string's encoding too.
  const payload = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
  const options: AgentRequestOptions = {
    method,
    path: server.pathname.replace(/\/$/, "") + request.path,
    headers: {
      accept: request.accept ?? "application/json, */*",
      "user-agent": "eks-converge",
      ...(payload && { "content-type": request.contentType ?? "application/json" }),
      ...(payload && { "content-length": payload.length }),
      ...login.headers,
    },
    agent,
    signal,
    connectSignal: signal,
  };

  const attempt = (mayResend: boolean): Promise<IncomingMessage> =>
    new Promise((resolve, reject) => {
      const outgoing = httpRequest(server, options);
      let resend = mayResend && outgoing.reusedSocket;
      const silence = resend ? setTimeout(() => outgoing.destroy(), SILENCE_DEADLINE) : undefined;
      outgoing.on("response", (response) => {
        clearTimeout(silence);
        resend = false;
        if (response.statusCode === 401) login.refused();
        if (response.statusCode === 403) login.forbidden?.();
        resolve(response);
      });
      outgoing.on("error", (error) => {
        clearTimeout(silence);
        // A watch that its reader closes says nothing about the other connections.
        if (!signal?.aborted || signal.reason instanceof Obstacle) agent.closeIdle();
        if (resend && !signal?.aborted) resolve(attempt(false));
        else
          reject(new ConnectionObstacle(endpoint, error instanceof ConnectError ? error.step : "HTTP", error, address));
      });
      outgoing.end(payload);
    });
  return attempt(!isWrite(request));
}
