import type { RequestOptions } from "node:https";
import { createSecureContext } from "node:tls";
import type { Clock } from "../core/clock";
import { MINUTE, SECOND } from "../core/duration";
import { codeOf, DeniedError, messageOf, Obstacle } from "../core/errors";
import { SharedRead } from "../core/shared-read";
import { proxyFor } from "../network/proxy";
import type { KubeContext } from "./kubeconfig";
import type { Endpoint, KubeLogin, Layer } from "./transport";

type Library = typeof import("@kubernetes/client-node", { with: { "resolution-mode": "import" }});

/** An exec plugin may ask a person to sign in. */
const LOGIN_DEADLINE = 2 * MINUTE;
/** The library knows when a plugin's token expires, but runs the plugin on every call if it gives no expiry. */
const LOGIN_MAX_AGE = 30 * SECOND;
const LOGIN_GRACE = { kind: "credentials", ms: 2 * MINUTE };

const ADVICE: Readonly<Partial<Record<Layer, string>>> = {
  TLS: "Check the kubeconfig's certificate authority, and that no proxy inspects TLS.",
  login: "Check that the kubeconfig's credentials are current, and that RBAC allows this request.",
};

/** The library only turns the context into a login. Its own requests have no deadline and ignore `HTTPS_PROXY`. */
export function kubeconfigEndpoint({ server, cluster, user }: KubeContext, clock: Clock): Endpoint {
  const logins = new SharedRead<KubeLogin>(clock);
  const { "proxy-url": proxy, ...direct } = cluster;
  const config = JSON.stringify({
    clusters: [
      {
        name: "only",
        cluster: { ...direct, ...(server.protocol === "http:" && { "insecure-skip-tls-verify": true }) },
      },
    ],
    users: [{ name: "only", user: { "token-file": user.tokenFile, ...user } }],
    contexts: [{ name: "only", context: { cluster: "only", user: "only" } }],
    "current-context": "only",
  });
  let loaded: InstanceType<Library["KubeConfig"]> | undefined;
  let worked = false;

  const refused = (): void => {
    loaded = undefined;
    logins.forget();
  };
  const logIn = async (): Promise<KubeLogin> => {
    if (!loaded) {
      const fresh = new (await import("@kubernetes/client-node")).KubeConfig();
      fresh.loadFromString(config);
      loaded = fresh;
    }
    const options: RequestOptions = { headers: {} };
    await loaded.applyToHTTPSOptions(options);
    const { ca, cert, key, auth, servername, headers } = options;
    const basic = auth && { authorization: `Basic ${Buffer.from(auth).toString("base64")}` };
    const rejectUnauthorized = cluster["insecure-skip-tls-verify"] !== true;
    const tls = {
      secureContext: createSecureContext({ ca, cert, key }),
      rejectUnauthorized,
      ...(servername && { servername }),
    };
    worked = true;
    return { headers: { ...basic, ...(headers as Record<string, string>) }, tls, refused };
  };

  return {
    server,
    proxy: typeof proxy === "string" && proxy ? proxy : proxyFor(server),
    advise: (layer) => ADVICE[layer] ?? "Check the kubeconfig's server, and this machine's route to it.",
    logIn: () =>
      logins.get(LOGIN_MAX_AGE, () =>
        clock.within(LOGIN_DEADLINE, "the kubeconfig's login", logIn).catch((error: unknown) => {
          if (error instanceof Obstacle) throw error;
          // The parser's message would quote the plugin's output, which holds a token.
          const reason =
            error instanceof SyntaxError ? "its exec plugin did not print an ExecCredential" : messageOf(error).trim();
          const hint = codeOf(error) === "ENOENT" ? " A program or file that it names is missing." : "";
          const message = `the kubeconfig's login failed: ${reason}.${hint}`;
          throw worked ? new Obstacle(message, { grace: LOGIN_GRACE }) : new DeniedError(message);
        }),
      ),
  };
}

/** The parts of a user that must never be shown. */
export function credentialsIn({ user }: KubeContext): unknown[] {
  const { env } = (user.exec ?? {}) as { env?: readonly { value?: unknown }[] | null };
  const longValues = (env ?? []).map(({ value }) => String(value)).filter((value) => value.length >= 12);
  return [user.token, user.password, user["client-key-data"], ...longValues];
}
