import { type IncomingMessage, request as plainRequest } from "node:http";
import { type RequestOptions, request as secureRequest } from "node:https";
import { isIP, type LookupFunction } from "node:net";
import { text as readText } from "node:stream/consumers";
import type { ConnectionOptions } from "node:tls";
import type { Clock } from "../core/clock";
import { formatDuration, SECOND } from "../core/duration";
import { codeOf, messageOf, Obstacle } from "../core/errors";
import { proxyAgent } from "../network/proxy";

/** A balancer without a healthy target accepts the connection and then says nothing, so this is kept short. */
const CONNECT_DEADLINE = 4 * SECOND;
/** Long enough for the slowest admission webhook. */
const REQUEST_DEADLINE = 35 * SECOND;

export type Layer = "DNS" | "TCP" | "TLS" | "HTTP" | "login" | "readyz";

/** How to present oneself on one request. */
export interface KubeLogin {
  readonly headers: Readonly<Record<string, string>>;
  readonly tls: ConnectionOptions;
  /** The server refused this login, so the next one must be made anew. */
  refused(): void;
}

/** An API server and a way to log in to it. */
export interface Endpoint {
  readonly server: URL;
  readonly proxy: string | undefined;
  logIn(): Promise<KubeLogin>;
  /** The likely cause of lasting trouble at this layer, and what to do. */
  advise(layer: Layer): string;
}

export interface KubeRequest {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly body?: unknown;
  readonly contentType?: string;
  /** Connects to this address of the server's name. */
  readonly address?: string | undefined;
  readonly deadlineMs?: number;
  readonly signal?: AbortSignal;
}

export interface KubeReply {
  readonly status: number;
  readonly text: string;
}

export class ConnectionObstacle extends Obstacle {
  readonly code: string | undefined;

  constructor(endpoint: Endpoint, layer: Layer, cause: unknown, address?: string) {
    const route = `${address ?? endpoint.server.hostname}${endpoint.proxy ? " through the proxy" : ""}`;
    super(`${layer} to ${route}: ${messageOf(cause).trim()}`, { advice: endpoint.advise(layer) });
    this.code = codeOf(cause);
  }
}

/** One request on a connection of its own. Any status is a reply; failing to get one is an `Obstacle`. */
export async function send(endpoint: Endpoint, request: KubeRequest, clock: Clock): Promise<KubeReply> {
  const login = await endpoint.logIn();
  return clock.within(request.deadlineMs ?? REQUEST_DEADLINE, `HTTP to ${endpoint.server.hostname}`, async (late) => {
    const signal = request.signal ? AbortSignal.any([late, request.signal]) : late;
    const response = await open(endpoint, login, { ...request, signal });
    const text = await readText(response).catch((error: unknown) => {
      throw new ConnectionObstacle(endpoint, "HTTP", error, request.address);
    });
    return { status: response.statusCode ?? 0, text };
  });
}

/** Sends the request and returns as soon as the reply begins. */
export async function open(endpoint: Endpoint, login: KubeLogin, request: KubeRequest): Promise<IncomingMessage> {
  const { server, proxy } = endpoint;
  const { address, body } = request;
  const connecting = new AbortController();
  const signal = request.signal ? AbortSignal.any([connecting.signal, request.signal]) : connecting.signal;
  const payload = body === undefined ? undefined : JSON.stringify(body);
  const options: RequestOptions = {
    ...login.tls,
    method: request.method,
    path: server.pathname.replace(/\/$/, "") + request.path,
    headers: {
      accept: "application/json, */*",
      "user-agent": "eks-converge",
      ...(payload && { "content-type": request.contentType ?? "application/json" }),
      ...login.headers,
    },
    agent: proxy ? await proxyAgent(proxy, server, signal) : false,
    ...(address && { lookup: resolveTo(address) }),
    signal,
  };

  return new Promise<IncomingMessage>((resolve, reject) => {
    const secure = server.protocol === "https:";
    let layer: Layer = proxy || address || isIP(hostOf(server)) ? "TCP" : "DNS";
    const fail = (cause: unknown): void => {
      clearTimeout(timer);
      reject(new ConnectionObstacle(endpoint, layer, cause, address));
      connecting.abort();
    };
    const connected = (): void => {
      clearTimeout(timer);
      layer = "HTTP";
    };
    const outgoing = (secure ? secureRequest : plainRequest)(server, options, (response) => {
      connected();
      if (response.statusCode === 401) login.refused();
      resolve(response);
    });
    const timer = setTimeout(fail, CONNECT_DEADLINE, `no answer in ${formatDuration(CONNECT_DEADLINE)}`);
    outgoing.on("error", fail);
    outgoing.on("proxyConnect", ({ statusCode }: { statusCode: number }) => {
      if (statusCode === 200) layer = "TLS";
      else fail(`the proxy answered HTTP ${statusCode}`);
    });
    outgoing.on("socket", (socket) => {
      socket.once("lookup", (error) => {
        if (!error) layer = "TCP";
      });
      socket.once("connect", () => {
        layer = "TLS";
      });
      socket.once(secure ? "secureConnect" : "connect", connected);
    });
    outgoing.end(payload);
  });
}

export function hostOf(server: URL): string {
  return server.hostname.replace(/^\[|\]$/g, "");
}

/** The certificate is still checked against the server's name. */
function resolveTo(address: string): LookupFunction {
  const family = isIP(address);
  return (_name, options, done) => {
    process.nextTick(() => (options.all ? done(null, [{ address, family }]) : done(null, address, family)));
  };
}
