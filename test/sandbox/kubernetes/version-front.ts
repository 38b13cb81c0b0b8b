import { Agent, createServer, request } from "node:https";
import { type Listener, listen, readBody } from "../net";
import type { Certificate } from "../pki";

/** Passes everything on to the API server, logins included, and changes only the version that `/version` reports. */
export async function startVersionFront(
  server: { url: string; ca: string },
  { cert, key }: Certificate,
  version: () => string,
): Promise<Listener> {
  const agent = new Agent({ ca: server.ca, keepAlive: true });
  const front = createServer({ cert, key }, (incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const forwarded = request(server.url + url, { method, headers, agent }, (reply) => {
      if (!/^\/version\/?(\?|$)/.test(url!) || reply.statusCode !== 200) {
        return void reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers));
      }
      const [major, minor] = version().split(".");
      const reported = { major, minor, gitVersion: `v${major}.${minor}.2-eks-0123abc` };
      readBody(reply)
        .then((text) => JSON.stringify({ ...JSON.parse(text), ...reported }))
        .then((body) => outgoing.writeHead(200, { "content-type": "application/json" }).end(body))
        .catch(() => outgoing.destroy());
    });
    forwarded.on("error", () => outgoing.destroy());
    outgoing.on("close", () => outgoing.writableFinished || forwarded.destroy());
    incoming.pipe(forwarded);
  });
  const listener = await listen(front);
  return { ...listener, stop: () => listener.stop().finally(() => agent.destroy()) };
}
