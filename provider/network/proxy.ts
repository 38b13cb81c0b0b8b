import type { Agent } from "node:http";
import { getProxyForUrl } from "proxy-from-env";
import { UserError } from "../core/errors";

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose for a URL. */
export function proxyFor(url: URL): string | undefined {
  return getProxyForUrl(url.href)
    ? withScheme(getProxyForUrl(url.href), url.protocol === "https:" ? "https_proxy" : "http_proxy")
    : undefined;
}

/** The library gives `proxy:3128` the target's scheme, where curl, Go and the AWS CLI assume plain HTTP. */
function withScheme(proxy: string, variable: string): string {
  const given = process.env[variable] || process.env[variable.toUpperCase()];
  return given && !given.includes("://") ? `http://${given}` : proxy;
}

/** An agent for one request. The signal also ends a connection that hangs at the proxy. */
export async function proxyAgent(proxy: string, target: URL, signal: AbortSignal | undefined): Promise<Agent> {
  // The address may hold a password, so messages leave it out.
  if (!/^https?:\/\//i.test(proxy) || !URL.canParse(proxy)) {
    throw new UserError(`the proxy for ${target.host} is not an http:// or https:// address. Check HTTPS_PROXY.`);
  }
  const options = signal ? { signal } : {};
  if (target.protocol === "https:") return new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, options);
  return new (await import("http-proxy-agent")).HttpProxyAgent(proxy, options);
}
