import type { STS } from "@aws-sdk/client-sts";
import type { NodeHttpHandler } from "@smithy/node-http-handler";
import type { Clock } from "../core/clock";
import { SECOND } from "../core/duration";
import { proxyAgent, proxyFor } from "../network/proxy";
import { classifyAwsError } from "./errors";

export const REQUEST_DEADLINE = 15 * SECOND;

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
  readonly expiration?: Date | undefined;
}

type Handler = Pick<NodeHttpHandler, "handle" | "updateHttpClientConfig" | "httpHandlerConfigs">;

export interface ClientConfig {
  readonly region?: string;
  readonly profile?: string;
  readonly credentials?: Credentials;
  readonly requestHandler: Handler;
  readonly maxAttempts: 1;
  readonly systemClockOffset: number;
}

/** An AWS service. `create` loads its SDK, so nothing is loaded before it is needed. */
export interface AwsService<Client> {
  /** As in IAM actions. */
  readonly prefix: string;
  create(config: ClientConfig): Client;
}

export type AwsRequest<Client, Reply> = (client: Client, options: { abortSignal: AbortSignal }) => Promise<Reply>;

export const sts: AwsService<STS> = {
  prefix: "sts",
  create: (config) => new (require("@aws-sdk/client-sts") as typeof import("@aws-sdk/client-sts")).STS(config),
};

/** How far AWS's clock is from this machine's. The SDK learns it for one client, and each login makes new ones. */
let systemClockOffset = 0;

let direct: NodeHttpHandler | undefined;

/** The SDK's own handler ignores `HTTPS_PROXY`. */
const requestHandler: Handler = {
  async handle(request, options) {
    const http = require("@smithy/node-http-handler") as typeof import("@smithy/node-http-handler");
    const url = new URL(`${request.protocol}//${request.hostname}${request.port ? `:${request.port}` : ""}`);
    const proxy = proxyFor(url);
    direct ??= new http.NodeHttpHandler();
    if (!proxy) return direct.handle(request, options);
    const agent = await proxyAgent(proxy, url, options?.abortSignal as AbortSignal | undefined);
    return new http.NodeHttpHandler({ httpAgent: agent, httpsAgent: agent }).handle(request, options);
  },
  updateHttpClientConfig: () => {},
  httpHandlerConfigs: () => ({}),
};

/** The wait loop does the retrying, so the SDK makes one attempt. */
export function clientConfig(settings: Pick<ClientConfig, "region" | "profile" | "credentials">): ClientConfig {
  return { ...settings, requestHandler, maxAttempts: 1, systemClockOffset };
}

/** One attempt under a deadline, with its failure classified. */
export async function sendOnce<Client, Reply>(
  clock: Clock,
  client: Client,
  action: string,
  request: AwsRequest<Client, Reply>,
): Promise<Reply> {
  try {
    return await clock.within(REQUEST_DEADLINE, action, (abortSignal) => request(client, { abortSignal }));
  } catch (error) {
    throw classifyAwsError(error, action);
  } finally {
    systemClockOffset = (client as { config?: Partial<ClientConfig> }).config?.systemClockOffset ?? systemClockOffset;
  }
}
