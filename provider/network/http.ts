import { type IncomingHttpHeaders, type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { text as readText } from "node:stream/consumers";
import { proxyAgent, proxyFor } from "./proxy";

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

/** Like `fetch`, which ignores `HTTPS_PROXY`. */
export async function fetchText(url: URL, request: HttpRequest): Promise<HttpReply> {
  const { body, ...options } = request;
  const proxy = proxyFor(url);
  const agent = proxy ? await proxyAgent(proxy, url, request.signal) : undefined;
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const send = url.protocol === "https:" ? secureRequest : plainRequest;
    send(url, { ...options, agent }, resolve)
      .on("error", reject)
      .end(body);
  });
  return { status: response.statusCode ?? 0, headers: response.headers, text: await readText(response) };
}
