import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { createSecureContext } from "node:tls";
import type { Clock } from "../core/clock";
import { MINUTE, SECOND } from "../core/duration";
import { codeOf, DeniedError, messageOf, Obstacle } from "../core/errors";
import { SharedRead } from "../core/shared-read";
import { valueAt } from "../core/values";
import { clusterProxyFor } from "../network/proxy";
import type { KubeContext } from "./kubeconfig";
import type { Endpoint, KubeLogin, Layer } from "./transport";

type Library = typeof import("@kubernetes/client-node", { with: { "resolution-mode": "import" }});

/** An exec plugin may ask a person to sign in. */
const LOGIN_DEADLINE = 2 * MINUTE;
/** Files are read again this often. The library runs a plugin again only once its token has expired. */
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
    users: [{ name: "only", user: { ...user, token: user.token?.trim(), exec: withExecInfo(user.exec) } }],
    contexts: [{ name: "only", context: { cluster: "only", user: "only" } }],
    "current-context": "only",
  });
  let loaded: InstanceType<Library["KubeConfig"]> | undefined;
  let worked = false;

  let latest: KubeLogin | undefined;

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
    // The library does not know `tokenFile`, which kubectl prefers to `token`.
    const fromFile = user.tokenFile && { Authorization: `Bearer ${(await readFile(user.tokenFile, "utf8")).trim()}` };
    const login: KubeLogin = {
      headers: { ...basic, ...(headers as Record<string, string>), ...fromFile },
      tls,
      refused() {
        // Many requests are refused together, and one new login serves them all.
        if (latest !== login) return;
        latest = loaded = undefined;
        logins.forget();
      },
    };
    if (/[^ -~]/.test(Object.values(login.headers).join(""))) throw new Error("its token is not one line of ASCII");
    worked = true;
    latest = login;
    return login;
  };

  return {
    server,
    proxy: typeof proxy === "string" && proxy ? proxy : clusterProxyFor(server),
    advise: (layer) => ADVICE[layer] ?? "Check the kubeconfig's server, and this machine's route to it.",
    logIn: () =>
      logins.get(LOGIN_MAX_AGE, () =>
        clock.within(LOGIN_DEADLINE, "the kubeconfig's login", logIn).catch((error: unknown) => {
          if (error instanceof Obstacle) throw error;
          // The library remembers even a plugin's useless answer.
          loaded = undefined;
          // The parser's message would quote the plugin's output, which holds a token.
          const garbled = user.exec && (error instanceof SyntaxError || error instanceof TypeError);
          const said = error instanceof Error && error.message.trim() === "" ? "" : messageOf(error).trim();
          const reason = garbled ? "its exec plugin did not print an ExecCredential" : said || "its exec plugin failed";
          const hint = codeOf(error) === "ENOENT" ? " A program or file that it names is missing." : "";
          const message = `the kubeconfig's login failed: ${reason}.${hint}`;
          throw worked ? new Obstacle(message, { grace: LOGIN_GRACE }) : new DeniedError(message);
        }),
      ),
  };
}

type Exec = KubeContext["user"]["exec"];

/** kubectl tells a plugin which version to answer in, and whether it may prompt. The library does not. */
function withExecInfo(exec: Exec): Exec {
  if (!exec) return undefined;
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec: { interactive: false } });
  return { ...exec, args: exec.args ?? [], env: [...(exec.env ?? []), { name: "KUBERNETES_EXEC_INFO", value }] };
}

/** The parts of a user that must never be shown. A failing plugin may repeat its arguments and its environment. */
export function credentialsIn({ user }: KubeContext): unknown[] {
  const namesSecret = (name = ""): boolean => /secret|passw|token|key/i.test(name);
  const variables = (user.exec?.env ?? []).filter(({ name, value }) => value.length >= (namesSecret(name) ? 6 : 12));
  const words = (user.exec?.args ?? []).flatMap((word) => /^(-[^=]+)=(.*)$/s.exec(word)?.slice(1) ?? [word]);
  const flagged = words.filter(
    (word, at) => !word.startsWith("-") && words[at - 1]?.startsWith("-") && namesSecret(words[at - 1]),
  );
  const provided = ["id-token", "access-token", "refresh-token", "client-secret"].map((key) =>
    valueAt(user, ["auth-provider", "config", key]),
  );
  return [
    user.token?.trim(),
    user.password,
    user["client-key-data"],
    variables.map(({ value }) => value),
    flagged,
    provided,
  ];
}
