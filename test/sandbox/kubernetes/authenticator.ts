import { createServer } from "node:http";
import type { Aws, ClusterState } from "../aws";
import { listen, readBody } from "../net";
import { type Identity, identify } from "./identity";
import { verifyToken } from "./token";

export interface Login {
  token: string;
  at: number;
  /** The user or role that signed, if the signature was good. */
  principal?: string;
  identity?: Identity;
  refusal?: string;
}

export interface Authenticator {
  port: number;
  /** The clusters that this API server serves. A token must be signed for one of them. */
  clusters: Set<ClusterState>;
  /** The reviews that the API server asked for, which leaves out those it answered from its cache. */
  logins: Login[];
  stop(): Promise<void>;
}

/** The token webhook, in the place of aws-iam-authenticator. It reads aws-auth afresh for every token. */
export async function startAuthenticator(
  aws: Aws,
  readAwsAuth: () => Promise<Record<string, string> | undefined>,
): Promise<Authenticator> {
  const clusters = new Set<ClusterState>();
  const logins: Login[] = [];

  async function review(token: string): Promise<Omit<Login, "token" | "at">> {
    let refusal: string | undefined;
    for (const cluster of clusters) {
      const caller = verifyToken(token, cluster.name, aws.iam, aws.now());
      if (typeof caller === "string") {
        // A token for one cluster has a bad signature for each of the others, which explains nothing.
        if (!refusal || caller !== "badSignature") refusal = caller;
        continue;
      }
      const identity = await identify(caller, cluster, (await readAwsAuth()) ?? {});
      return { principal: caller.principal.arn, ...(identity ? { identity } : { refusal: "unmapped" }) };
    }
    return { refusal: refusal ?? "no cluster" };
  }

  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    try {
      const { apiVersion, kind, spec } = JSON.parse(await readBody(request));
      const login = { token: spec.token, at: aws.now(), ...(await review(spec.token)) };
      logins.push(login);
      const status = { authenticated: login.identity !== undefined, user: login.identity };
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ apiVersion, kind, status }));
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });
  const { port, stop } = await listen(server);
  return { port, clusters, logins, stop };
}
