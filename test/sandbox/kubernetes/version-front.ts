import type { IncomingMessage } from "node:http";
import { createServer, request } from "node:https";
import { agentTrusting, type Listener, listen, readBody } from "../net";
import type { Certificate } from "../pki";

/** With "short-watch" a watch ends as soon as it has caught up. */
export type RequestFault = "throttle" | "5xx" | "reset" | "hang" | "lost-reply" | "short-watch";

const CAUGHT_UP_AFTER_MS = 10;

export interface FrontBehaviour {
  /** What `/version` reports. */
  version(): string;
  /** Asked before each request. It may take its time, which delays the request. */
  fault(request: IncomingMessage): RequestFault | undefined | Promise<RequestFault | undefined>;
}

/** `Connection` is about one hop. Passed on, it would cost each probe a second handshake. */
const forNextHop = ({ headers: { connection: _, ...rest } }: IncomingMessage) => rest;

/** Passes everything on to the API server, logins included, but for the faults and the version that it is told. */
export async function startVersionFront(
  server: { url: string; ca: string },
  { cert, key }: Certificate,
  { version, fault }: FrontBehaviour,
): Promise<Listener> {
  const agent = agentTrusting(server.ca);
  const front = createServer({ cert, key }, async (incoming, outgoing) => {
    const { method, url } = incoming;
    const headers = forNextHop(incoming);
    const verdict = await fault(incoming);
    if (verdict === "hang") return;
    if (verdict === "reset") return void outgoing.destroy();
    if (verdict === "throttle") {
      // API priority and fairness answers in plain text, and not with a Status.
      return void outgoing.writeHead(429, { "retry-after": "1" }).end("Too many requests, please try again later.\n");
    }
    if (verdict === "5xx") {
      const status = JSON.stringify({ kind: "Status", status: "Failure", message: "Please try again later." });
      return void outgoing.writeHead(503).end(status);
    }
    const forwarded = request(server.url + url, { method, headers, agent }, (reply) => {
      if (verdict === "lost-reply") return void reply.resume().on("end", () => outgoing.destroy());
      if (verdict === "short-watch") {
        const end = () => {
          reply.unpipe(outgoing);
          outgoing.end();
          forwarded.destroy();
        };
        const quiet = setTimeout(end, CAUGHT_UP_AFTER_MS);
        reply.on("data", () => quiet.refresh()).on("close", () => clearTimeout(quiet));
      }
      if (!/^\/version\/?(\?|$)/.test(url!) || reply.statusCode !== 200) {
        return void reply.pipe(outgoing.writeHead(reply.statusCode!, forNextHop(reply)));
      }
      const [major, minor] = version().split(".");
      const reported = { major, minor, gitVersion: `v${major}.${minor}.2-eks-0123abc` };
      readBody(reply)
        .then((text) => JSON.stringify({ ...JSON.parse(text), ...reported }))
        .then((body) => outgoing.writeHead(200, { "content-type": "application/json" }).end(body))
        .catch(() => outgoing.destroy());
    });
    forwarded.on("error", () => outgoing.writableEnded || outgoing.destroy());
    outgoing.on("close", () => outgoing.writableFinished || forwarded.destroy());
    incoming.pipe(forwarded);
  });
  const listener = await listen(front);
  return { ...listener, stop: () => listener.stop().finally(() => agent.destroy()) };
}
