import type { GoogleAuth } from "google-auth-library";
import type { Clock } from "../core/clock";
import { MINUTE, SECOND } from "../core/duration";
import { DeniedError, messageOf, Obstacle, RENEWAL_GRACE } from "../core/errors";
import { SharedRead } from "../core/shared-read";
import { parseJson, valueAt } from "../core/values";
import { classifyGcpReply } from "./errors";
import { apiUrl, sendJson } from "./request";
import {
  type CredentialSource,
  findCredentialSource,
  findImpersonation,
  type GcpProviderConfig,
  type Impersonation,
} from "./source";

const RESOLVE_DEADLINE = 30 * SECOND;
const COMPUTE_SCOPE = "https://www.googleapis.com/auth/compute";
const CLOUD_PLATFORM_SCOPE = "https://www.googleapis.com/auth/cloud-platform";
/** An impersonated token is requested for an hour, and renewed five minutes before it expires. */
const RENEW_AFTER = 55 * MINUTE;
const LOGIN_ADVICE = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.";

type Headers = Record<string, string>;

/** The identity that Google's providers would have with the same settings, renewed for as long as the process runs. */
export class GoogleCredentials {
  private source: CredentialSource | undefined;
  private auth: GoogleAuth | undefined;
  private readonly impersonated: SharedRead<Headers>;
  private renewAt = 0;
  private worked = false;

  constructor(
    private readonly project: string,
    private readonly config: GcpProviderConfig,
    private readonly clock: Clock,
  ) {
    this.impersonated = new SharedRead(clock);
  }

  headers(): Promise<Headers> {
    const impersonation = findImpersonation(this.config);
    if (!impersonation) return this.sourceHeaders(COMPUTE_SCOPE);
    return this.impersonated.get(this.clock.now() < this.renewAt ? Infinity : 0, () => this.impersonate(impersonation));
  }

  /** Records that Google Cloud has accepted these credentials. */
  accepted(): void {
    this.worked = true;
  }

  /** The error for a 401. The next request resolves the credentials afresh. */
  rejected(what: string): Error {
    const wasImpersonated = this.renewAt > 0;
    const source = this.forget();
    if (!source?.accessToken || wasImpersonated) {
      return this.failure(`${what}: Google Cloud rejects the credentials`, source);
    }
    return new DeniedError(`${what}: ${source.name} is invalid or has expired. Set a new one.`);
  }

  private async impersonate({ serviceAccount, delegates }: Impersonation): Promise<Headers> {
    this.renewAt = 0;
    const what = `iam.serviceAccounts.getAccessToken on ${serviceAccount}`;
    const path = `projects/-/serviceAccounts/${encodeURIComponent(serviceAccount)}:generateAccessToken`;
    const url = new URL(path, apiUrl("iamcredentials", "/v1/"));
    const headers = await this.sourceHeaders(CLOUD_PLATFORM_SCOPE);
    const body = {
      scope: [CLOUD_PLATFORM_SCOPE],
      lifetime: "3600s",
      delegates: delegates.map((each) => (each.includes("/") ? each : `projects/-/serviceAccounts/${each}`)),
    };
    const sentAt = this.clock.now();
    const { status, text } = await sendJson(this.clock, what, url, { method: "POST", headers, body });
    if (status === 401) throw this.rejected(`impersonating ${serviceAccount}`);
    const token = status === 200 ? valueAt(parseJson(text), ["accessToken"]) : undefined;
    if (typeof token !== "string") throw classifyGcpReply(status, text, what);
    this.renewAt = sentAt + RENEW_AFTER;
    return { authorization: `Bearer ${token}` };
  }

  private async sourceHeaders(scopes: string): Promise<Headers> {
    this.source ??= findCredentialSource(this.config);
    const { source } = this;
    if (source.accessToken) return { authorization: `Bearer ${source.accessToken}` };
    const library = require("google-auth-library") as typeof import("google-auth-library");
    // Without a project the library searches for one, by running gcloud and asking two servers, so it is given one.
    this.auth ??= new library.GoogleAuth({ projectId: this.project, scopes, credentials: source.key });
    const { auth } = this;
    const what = "resolving Google Cloud credentials";
    try {
      return Object.fromEntries(await this.clock.within(RESOLVE_DEADLINE, what, () => auth.getRequestHeaders()));
    } catch (error) {
      this.forget();
      if (error instanceof Obstacle) throw error;
      const { config, status } = error as { config?: unknown; status?: number };
      const transient = config !== undefined && (status === undefined || status === 429 || status >= 500);
      if (transient) throw new Obstacle(`${what}: ${messageOf(error)}`);
      throw this.failure(`no Google Cloud credentials: ${messageOf(error).replace(/\.$/, "")}`, source);
    }
  }

  private forget(): CredentialSource | undefined {
    const { source } = this;
    this.source = undefined;
    this.auth = undefined;
    this.renewAt = 0;
    return source;
  }

  /** Credentials that worked earlier in this run may be renewed, so their failure is retried for a while. */
  private failure(message: string, source: CredentialSource | undefined): Error {
    const advice = source?.key || source?.accessToken ? `Check ${source.name}.` : LOGIN_ADVICE;
    if (this.worked) return new Obstacle(message, { advice, grace: RENEWAL_GRACE });
    return new DeniedError(`${message}. ${advice}`);
  }
}
