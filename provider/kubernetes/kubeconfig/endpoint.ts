import { GRANT_IN_RBAC } from "../../causes/access";
import type { Clock } from "../../core/clock";
import { MINUTE, SECOND } from "../../core/duration";
import { DeniedError, messageOf, Obstacle, RENEWAL_GRACE } from "../../core/errors";
import { readCredentialFile } from "../../core/paths";
import type { Run } from "../../core/run";
import { SharedRead } from "../../core/shared-read";
import { clusterProxyFor } from "../../network/proxy";
import type { Endpoint, KubeCredentials, Layer } from "../transport";
import { authProviderIssuer } from "./auth-provider";
import { type CredentialIssuer, execIssuer, type IssuedCredential } from "./exec";
import type { KubeContext, UserEntry } from "./schema";
import { type ClientCertificate, readPem, type TlsSettings, tlsSettings } from "./tls";

/** An exec plugin may ask a person to sign in, so this is longer than a request's deadline. */
const LOGIN_DEADLINE = 2 * MINUTE;
/** Files are read again this often. A plugin runs again only once its credential has expired or been refused. */
const LOGIN_MAX_AGE = 30 * SECOND;

const ADVICE: Readonly<Partial<Record<Layer, string>>> = {
  TLS: "Check the kubeconfig's certificate authority, and that no proxy inspects TLS.",
  login: "Check that the kubeconfig's credentials are current, and that the cluster knows their identity.",
  RBAC: `${GRANT_IN_RBAC}.`,
};

type Credentials = TlsSettings & { readonly authorization: string | undefined };

const NO_CREDENTIALS: Credentials = { authorization: undefined, tls: {}, proxyTls: undefined };

/** A run that uses the endpoint until its signal aborts. */
type AttachedRun = Pick<Run<unknown>, "signal" | "warn">;

/** Logs in with one context of a kubeconfig as client-go does. The resources of one process share it. */
export class KubeconfigEndpoint implements Endpoint {
  readonly server: URL;
  readonly proxy: string | undefined;
  private readonly logins: SharedRead<KubeCredentials>;
  private readonly issuer: CredentialIssuer | undefined;
  private readonly runs = new Set<AttachedRun>();
  private inUse = new AbortController();
  private issued: IssuedCredential | undefined;
  private tls: { readonly material: string; readonly settings: TlsSettings } | undefined;
  private latest: KubeCredentials | undefined;
  private worked = false;

  constructor(
    private readonly context: KubeContext,
    private readonly clock: Clock,
  ) {
    const { exec, "auth-provider": provider } = context.user;
    this.server = context.server;
    this.proxy = context.cluster["proxy-url"] || clusterProxyFor(context.server);
    this.logins = new SharedRead(clock);
    if (exec) this.issuer = execIssuer(exec, context, (message) => [...this.runs][0]?.warn(message));
    else if (provider) this.issuer = authProviderIssuer(provider, clock);
  }

  /** Registers a run. The first run shows what a plugin prints, and a plugin is killed once the last run has ended. */
  attach(run: AttachedRun): void {
    if (run.signal.aborted || this.runs.has(run)) return;
    this.runs.add(run);
    run.signal.addEventListener("abort", () => {
      this.runs.delete(run);
      if (this.runs.size > 0) return;
      this.inUse.abort(new Obstacle("the kubeconfig's login was abandoned"));
      this.inUse = new AbortController();
    });
  }

  advise(layer: Layer): string {
    return ADVICE[layer] ?? "Check the kubeconfig's server, and this machine's route to it.";
  }

  logIn(): Promise<KubeCredentials> {
    const expired = this.issued !== undefined && this.clock.now() >= this.issued.expiresAt;
    const { signal } = this.inUse;
    return this.logins.get(expired ? SECOND : LOGIN_MAX_AGE, () =>
      this.clock
        .within(LOGIN_DEADLINE, "the kubeconfig's login", (late) => this.newLogin(AbortSignal.any([late, signal])))
        .catch((error: unknown) => {
          this.issued = undefined;
          if (error instanceof Obstacle) throw error;
          const message = `the kubeconfig's login failed: ${messageOf(error).replace(/\.$/, "")}.`;
          throw this.worked ? new Obstacle(message, { grace: RENEWAL_GRACE }) : new DeniedError(message);
        }),
    );
  }

  private async newLogin(signal: AbortSignal): Promise<KubeCredentials> {
    // kubectl sends no credentials without TLS, as to `kubectl proxy`.
    const { authorization, ...tls } =
      this.server.protocol === "https:" ? await this.credentials(signal) : NO_CREDENTIALS;
    if (/[^ -~]/.test(authorization ?? "")) throw new Error("its token is not one line of ASCII");
    const login: KubeCredentials = {
      headers: { ...impersonationHeaders(this.context.user), ...(authorization && { authorization }) },
      ...tls,
      refused: () => {
        // Many requests are refused together, and one new login serves them all.
        if (this.latest !== login) return;
        this.latest = this.issued = undefined;
        this.logins.forget();
      },
    };
    this.worked = true;
    this.latest = login;
    return login;
  }

  private async credentials(signal: AbortSignal): Promise<Credentials> {
    const { cluster, user } = this.context;
    const ca = await readPem(cluster, "certificate-authority");
    let authorization = await staticAuthorization(user);
    let client = await staticCertificate(user);
    // client-go runs an exec plugin only for a user that has no credentials of its own.
    if (this.issuer && !authorization && !(client && user.exec)) {
      if (!this.issued || this.clock.now() >= this.issued.expiresAt) this.issued = await this.issuer(signal);
      authorization = this.issued.token && `Bearer ${this.issued.token}`;
      client ??= this.issued.client;
    }
    // Open connections are kept for as long as the settings are the same object, so it is replaced only when they
    // change.
    const material = JSON.stringify([ca, client]);
    if (this.tls?.material !== material)
      this.tls = { material, settings: tlsSettings(cluster, this.proxy, ca, client) };
    return { authorization, ...this.tls.settings };
  }
}

/** The `Authorization` header that the user's own fields give. */
async function staticAuthorization(user: UserEntry): Promise<string | undefined> {
  const { token, tokenFile, username, password } = user;
  // The file takes precedence, and `token` is used while the file cannot be read.
  const fromFile =
    tokenFile &&
    (await readCredentialFile(tokenFile, 'its "tokenFile" file').catch((error: unknown) => {
      if (!token) throw error;
    }));
  const bearer = fromFile?.trim() || token?.trim();
  if (bearer) return `Bearer ${bearer}`;
  if (tokenFile) throw new Error('its "tokenFile" is empty');
  return username ? `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}` : undefined;
}

async function staticCertificate(user: UserEntry): Promise<ClientCertificate | undefined> {
  const cert = await readPem(user, "client-certificate");
  if (!cert) return undefined;
  const key = await readPem(user, "client-key");
  if (!key) throw new Error('it has a "client-certificate" but no "client-key"');
  return { cert, key };
}

function impersonationHeaders(user: UserEntry): Record<string, string[]> {
  const extras = Object.entries(user["as-user-extra"] ?? {}).map(([key, values]) => {
    const escaped = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
    return [`impersonate-extra-${escaped}`, values] as const;
  });
  const headers = [
    ["impersonate-user", user.as ? [user.as] : []],
    ["impersonate-uid", user["as-uid"] ? [user["as-uid"]] : []],
    ["impersonate-group", user["as-groups"] ?? []],
    ...extras,
  ] as const;
  // The server reads headers as UTF-8, but Node writes them as Latin-1, so each value is passed as its UTF-8 bytes.
  const asBytes = (value: string): string => Buffer.from(value).toString("latin1");
  return Object.fromEntries(
    headers.filter(([, values]) => values.length > 0).map(([name, values]) => [name, values.map(asBytes)]),
  );
}
