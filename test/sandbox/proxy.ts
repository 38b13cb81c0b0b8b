import { createServer, request as forward, type IncomingMessage } from "node:http";
import { connect, isIPv4 } from "node:net";
import { listen, splice } from "./net";

export interface ProxyRequest {
  method: string;
  host: string;
  port: number;
  authorization?: string;
  allowed: boolean;
}

export interface HttpProxy {
  url: string;
  log: ProxyRequest[];
  stop(): Promise<void>;
}

export function loopbackAddress(host: string): string | undefined {
  if (host === "localhost" || host.endsWith(".eks.test")) return "127.0.0.1";
  return isIPv4(host) && host.startsWith("127.") ? host : undefined;
}

/**
 * An HTTP proxy that dials only loopback. Nothing else resolves `*.eks.test`, so reaching such a name proves that the
 * proxy was used. `divert` may send any other host to a port on 127.0.0.1.
 */
export async function startProxy(divert?: (host: string) => number | undefined): Promise<HttpProxy> {
  const log: ProxyRequest[] = [];

  function route(request: IncomingMessage, url: URL | null) {
    if (!url) return undefined;
    const [host, port] = [url.hostname, Number(url.port || 80)];
    const diverted = divert?.(host);
    const address = diverted ? "127.0.0.1" : loopbackAddress(host);
    const authorization = request.headers["proxy-authorization"];
    log.push({ method: request.method!, host, port, authorization, allowed: address !== undefined });
    return address ? { host: address, port: diverted ?? port } : undefined;
  }

  const server = createServer((request, response) => {
    const url = URL.parse(request.url!);
    const target = route(request, url);
    if (!url || !target) {
      response.writeHead(403, { "content-type": "text/html" }).end("<html><h1>403 Forbidden</h1></html>");
      return;
    }
    const { method, headers } = request;
    const upstream = forward({ ...target, method, headers, path: url.pathname + url.search, agent: false }, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers));
    });
    request.pipe(upstream.on("error", () => response.destroy()));
    response.on("close", () => upstream.destroy());
  });

  server.on("connect", (request, client, head) => {
    const target = route(request, URL.parse(`http://${request.url}`));
    if (!target) {
      client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
      return;
    }
    const refuse = () => client.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
    const upstream = connect(target).once("error", refuse);
    upstream.once("connect", () => {
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      upstream.off("error", refuse).write(head);
      splice(client, upstream);
    });
  });

  const { port, stop } = await listen(server);
  return { url: `http://127.0.0.1:${port}`, log, stop };
}
