import type { STS } from "@aws-sdk/client-sts";
import type { NodeHttpHandler } from "@smithy/node-http-handler";
import type { Clock } from "../core/clock";
import { formatDuration, MINUTE, SECOND } from "../core/duration";
import { Obstacle } from "../core/errors";
import type { Limits } from "../core/limiter";
import { getOrAdd } from "../core/values";
import { withCloudAgent } from "../network/agent";
import { CloudClock } from "../network/cloud-clock";
import type { Endpoints } from "./endpoints";
import { classifyAwsError } from "./errors";

export const REQUEST_DEADLINE = 15 * SECOND;

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
  readonly expiration?: Date | undefined;
}

type Handler = Pick<NodeHttpHandler, "handle" | "updateHttpClientConfig" | "httpHandlerConfigs">;

export interface ClientSettings {
  readonly region: string;
  readonly endpoints: Endpoints;
  readonly credentials?: Credentials | undefined;
}

export interface ClientConfig {
  readonly region: string;
  readonly credentials?: Credentials;
  readonly endpoint?: string;
  readonly ignoreConfiguredEndpointUrls: true;
  readonly useFipsEndpoint: boolean;
  readonly useDualstackEndpoint: boolean;
  readonly requestHandler: Handler;
  readonly maxAttempts: 1;
  readonly retryMode: "standard";
  readonly defaultsMode: "legacy";
  readonly systemClockOffset: number;
}

/** An AWS service. `create` loads its SDK, so nothing is loaded before it is needed. */
export interface AwsService<Client> {
  /** The service's prefix in IAM actions. */
  readonly prefix: string;
  /** Its name in `AWS_ENDPOINT_URL_*` and in a `[services]` section, if that is not the prefix. */
  readonly endpointName?: string;
  create(config: ClientConfig): Client;
  /** The fields of a request and of a reply that continue a listing. Both are `NextToken` by default. */
  readonly paging?: readonly [request: string, reply: string];
  /** The token buckets by which AWS throttles this action, by name, if it publishes them. */
  buckets?(action: string): Readonly<Record<string, Limits>>;
}

export type Action<Client> = Capitalize<keyof Client & string>;

/** The last overload of each of the SDK's methods names both its input and its output. */
type Call<Client, Name extends string> = Client[Uncapitalize<Name> & keyof Client] extends (
  input: infer In,
  options: never,
  callback: (error: unknown, output?: infer Out) => void,
) => void
  ? { readonly input: In; readonly output: Out }
  : never;

export type Input<Client, Name extends string> = Call<Client, Name>["input"];
export type Output<Client, Name extends string> = Call<Client, Name>["output"];

export const sts: AwsService<STS> = {
  prefix: "sts",
  create: (config) => new (require("@aws-sdk/client-sts") as typeof import("@aws-sdk/client-sts")).STS(config),
};

/** AWS refuses a signature that is 5 minutes off, or 15 for some services. */
const SAFE_SKEW = 4 * MINUTE;

/** STS, EC2 and CloudFormation take every call as a POST, with its name in the body. */
const QUERY_READ = /(^|&)Action=(Describe|List|Get)/;

/** Sends a request through this package's agent, because the SDK's own agents ignore `HTTPS_PROXY`. */
function transmit(
  ca: string | undefined,
  ...[request, options]: Parameters<Handler["handle"]>
): ReturnType<Handler["handle"]> {
  const http = require("@smithy/node-http-handler") as typeof import("@smithy/node-http-handler");
  const url = new URL(`${request.protocol}//${request.hostname}${request.port ? `:${request.port}` : ""}`);
  const mayResend = request.method === "GET" || (typeof request.body === "string" && QUERY_READ.test(request.body));
  const signal = options?.abortSignal as AbortSignal | undefined;
  return withCloudAgent(url, { mayResend, signal, ca }, (agent, abortSignal) =>
    new http.NodeHttpHandler({ httpAgent: agent, httpsAgent: agent }).handle(request, { ...options, abortSignal }),
  );
}

/**
 * Learns AWS's time from each reply to a signed request. EC2 gives a wrong date the same code as a wrong key, so a
 * refusal is blamed on the clock only if that request's own date was off. The next attempt then tells which it was.
 */
function requestHandler(clock: Clock, ca: string | undefined): Handler {
  return {
    async handle(request, options) {
      const sentAt = clock.now();
      const signedAt = Date.parse(request.headers["x-amz-date"]?.replace(/(..)(..)T(..)(..)/, "-$1-$2T$3:$4:") ?? "");
      const { response } = await transmit(ca, request, options);
      if (Number.isNaN(signedAt)) return { response };
      awsClock(clock).learn(response.statusCode, response.headers, sentAt);
      // The SDK would otherwise use this header to correct the clock too, and for one client only.
      delete response.headers.date;
      const skew = Math.abs(awsClock(clock).toMachineTime(signedAt) - sentAt);
      if (skew < SAFE_SKEW || ![400, 401, 403].includes(response.statusCode)) return { response };
      response.body.resume();
      throw new Obstacle(`AWS refused a request dated ${formatDuration(skew)} from its own time`, {
        advice: "Set this machine's clock.",
      });
    },
    updateHttpClientConfig: () => {},
    httpHandlerConfigs: () => ({}),
  };
}

/** The SDK signs with `Date.now()` plus this. */
const signingOffset = (clock: Clock): number => awsClock(clock).now() - Date.now();

/** The wait loop does the retrying, so the SDK makes one attempt, whatever modes the profile sets. */
export function clientConfig(clock: Clock, service: string, settings: ClientSettings): ClientConfig {
  const { region, endpoints, credentials } = settings;
  const endpoint = endpoints.urlOf(service);
  return {
    region,
    // The SDK would resolve credentials again when they are about to expire. The session does that, so it is not told.
    credentials: credentials && { ...credentials, expiration: undefined },
    endpoint,
    ignoreConfiguredEndpointUrls: true,
    // An endpoint that is given wins over these in the AWS CLI. The SDK would fail on the two together.
    useFipsEndpoint: endpoints.fips && !endpoint,
    useDualstackEndpoint: endpoints.dualStack && !endpoint,
    requestHandler: requestHandler(clock, endpoints.ca),
    maxAttempts: 1,
    retryMode: "standard",
    defaultsMode: "legacy",
    systemClockOffset: signingOffset(clock),
  };
}

export function createClient<Client>(clock: Clock, service: AwsService<Client>, settings: ClientSettings): Client {
  return service.create(clientConfig(clock, service.endpointName ?? service.prefix, settings));
}

/** One attempt under a deadline, with its failure classified. */
export async function sendOnce<Client, Name extends Action<Client>>(
  clock: Clock,
  service: AwsService<Client>,
  client: Client,
  name: Name,
  input: Input<Client, Name>,
): Promise<Output<Client, Name>> {
  const action = `${service.prefix}:${name}`;
  const method = client[name.replace(/^./, (first) => first.toLowerCase()) as keyof Client] as () => never;
  (client as { config: { systemClockOffset: number } }).config.systemClockOffset = signingOffset(clock);
  try {
    return await clock.within(REQUEST_DEADLINE, action, (abortSignal) =>
      Reflect.apply(method, client, [input, { abortSignal }]),
    );
  } catch (error) {
    throw classifyAwsError(error, action);
  }
}

const clocks = new WeakMap<Clock, CloudClock>();

/** AWS's time. Signatures and the expiry of credentials use it, so they work even if this machine's clock is wrong. */
export function awsClock(machine: Clock): CloudClock {
  return getOrAdd(clocks, machine, () => new CloudClock(machine));
}
