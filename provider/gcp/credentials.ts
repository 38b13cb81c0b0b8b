import type { GoogleAuth } from "google-auth-library";
import type { Clock } from "../core/clock";
import { MINUTE, SECOND } from "../core/duration";
import { DeniedError, messageOf, Obstacle } from "../core/errors";

const RESOLVE_DEADLINE = 30 * SECOND;
const RENEWAL_GRACE = { kind: "credentials", ms: 2 * MINUTE };
const ADVICE = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.";

/** `GOOGLE_OAUTH_ACCESS_TOKEN`, or else application default credentials, which the library renews. */
export class GoogleCredentials {
  private auth: GoogleAuth | undefined;
  private worked = false;

  constructor(
    private readonly project: string,
    private readonly clock: Clock,
  ) {}

  async headers(): Promise<Record<string, string>> {
    const token = process.env.GOOGLE_OAUTH_ACCESS_TOKEN?.trim();
    // A token of blanks must not fall through to another identity.
    if (process.env.GOOGLE_OAUTH_ACCESS_TOKEN && !/^[!-~]+$/.test(token ?? "")) {
      throw new DeniedError("GOOGLE_OAUTH_ACCESS_TOKEN does not hold an access token.");
    }
    if (token) return { authorization: `Bearer ${token}` };
    const library = require("google-auth-library") as typeof import("google-auth-library");
    // Without a project the library goes looking for one: it runs gcloud, then asks two servers.
    this.auth ??= new library.GoogleAuth({
      projectId: this.project,
      scopes: "https://www.googleapis.com/auth/compute",
    });
    const { auth } = this;
    const what = "resolving Google Cloud credentials";
    try {
      return Object.fromEntries(await this.clock.within(RESOLVE_DEADLINE, what, () => auth.getRequestHeaders()));
    } catch (error) {
      this.auth = undefined;
      if (error instanceof Obstacle) throw error;
      const { config, status } = error as { config?: unknown; status?: number };
      const passing = config !== undefined && (status === undefined || status === 429 || status >= 500);
      if (passing) throw new Obstacle(`${what}: ${messageOf(error)}`);
      throw this.failure(`no Google Cloud credentials: ${messageOf(error).replace(/\.$/, "")}`);
    }
  }

  accepted(): void {
    this.worked = true;
  }

  /** The error for a 401. The next request resolves the credentials afresh. */
  rejected(what: string): Error {
    this.auth = undefined;
    if (!process.env.GOOGLE_OAUTH_ACCESS_TOKEN) return this.failure(`${what}: Google Cloud rejects the credentials`);
    return new DeniedError(`${what}: GOOGLE_OAUTH_ACCESS_TOKEN is invalid or has expired. Set a new one.`);
  }

  /** Credentials that worked earlier in this run may come back. */
  private failure(message: string): Error {
    if (this.worked) return new Obstacle(message, { advice: ADVICE, grace: RENEWAL_GRACE });
    return new DeniedError(`${message}. ${ADVICE}`);
  }
}
