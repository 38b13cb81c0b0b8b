import type { Clock } from "../core/clock";
import { SECOND } from "../core/duration";
import { messageOf, Obstacle, UserError } from "../core/errors";
import { fetchText, type HttpReply, type HttpRequest } from "../network/agent";

const REQUEST_DEADLINE = 30 * SECOND;
const ROUTE_ADVICE = "Check the route to Google Cloud, and HTTPS_PROXY if it is set.";

/** The root of one of Google's APIs, or gcloud's override for it, which may leave out the path. */
export function apiUrl(api: string, path: string): URL {
  const override = `CLOUDSDK_API_ENDPOINT_OVERRIDES_${api.toUpperCase()}`;
  const given = process.env[override] || `https://${api}.googleapis.com`;
  if (!/^https?:\/\//.test(given) || !URL.canParse(given)) throw new UserError(`${override} is not an HTTP URL.`);
  const url = new URL(given);
  url.pathname = url.pathname === "/" ? path : url.pathname.replace(/\/?$/, "/");
  return url;
}

/** One attempt under a deadline, with a JSON body. `what` names the request in errors. */
export function sendJson(
  clock: Clock,
  what: string,
  url: URL,
  request: Pick<HttpRequest, "method" | "headers"> & { readonly body: unknown },
): Promise<HttpReply> {
  const headers = { ...request.headers, "content-type": "application/json" };
  return clock.within(REQUEST_DEADLINE, what, (signal) =>
    fetchText(url, { method: request.method, headers, body: JSON.stringify(request.body), signal }).catch(
      (error: unknown) => {
        throw error instanceof UserError
          ? error
          : new Obstacle(`${what}: ${messageOf(error)}`, { advice: ROUTE_ADVICE });
      },
    ),
  );
}
