import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Iam } from "./iam";
import { QUERY_FAILURES } from "./query";
import { type Routes, restJson } from "./rest-json";
import { AwsError, type Service, type UnsignedContext } from "./service";

const HOUR = 3_600_000;
const CLIENT = { clientId: "sandbox", clientSecret: "sandbox-secret" };

/** One IAM Identity Center instance. Whoever has logged in may use every role. */
export class Sso {
  readonly region = "eu-central-1";
  readonly startUrl = "https://sso.eks.test/start";
  readonly accessTokens = new Set<string>();
  private readonly refreshTokens = new Set<string>();

  constructor(private readonly iam: Iam) {}

  /** Leaves in `home` what `aws sso login` does. The cache is named after the session, or else the start URL. */
  logIn(home: string, { session, expired = false }: { session?: string; expired?: boolean } = {}): void {
    const { accessToken, refreshToken } = this.issue();
    if (expired) this.accessTokens.delete(accessToken);
    const inHours = (hours: number) => new Date(Date.now() + hours * HOUR).toISOString().replace(/\.\d+/, "");
    const cached = {
      startUrl: this.startUrl,
      region: this.region,
      accessToken,
      expiresAt: inHours(expired ? -1 : 8),
      ...(session && { ...CLIENT, refreshToken, registrationExpiresAt: inHours(1000) }),
    };
    const folder = join(home, ".aws/sso/cache");
    const name = createHash("sha1").update(session ?? this.startUrl);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${name.digest("hex")}.json`), JSON.stringify(cached));
  }

  getRoleCredentials(input: { account_id: string; role_name: string }, { region, headers }: UnsignedContext) {
    if (!this.serves(region) || !this.accessTokens.has(String(headers["x-amz-sso_bearer_token"]))) {
      throw new AwsError(401, "UnauthorizedException", "Session token not found or invalid");
    }
    const roles = [...this.iam.roles.values()];
    const role = roles.find(({ account, name }) => account === input.account_id && name === input.role_name);
    if (!role) throw new AwsError(403, "ForbiddenException", "No access");
    const { credentials } = this.iam.startSession(role, { sessionName: "ann", seconds: role.sessionSeconds });
    return { roleCredentials: { ...credentials, expiration: credentials.expiration?.getTime() } };
  }

  createToken(input: typeof CLIENT & { refreshToken: string }, { region }: UnsignedContext) {
    const known = this.serves(region) && input.clientSecret === CLIENT.clientSecret;
    if (!known) throw new AwsError(401, "InvalidClientException", "invalid_client");
    if (!this.refreshTokens.delete(input.refreshToken))
      throw new AwsError(400, "InvalidGrantException", "invalid_grant");
    return { ...this.issue(), tokenType: "Bearer", expiresIn: 3600 };
  }

  /** A request to a custom endpoint names no region. */
  private serves(region: string): boolean {
    return region === "" || region === this.region;
  }

  private issue() {
    const tokens = { accessToken: randomUUID(), refreshToken: randomUUID() };
    this.accessTokens.add(tokens.accessToken);
    this.refreshTokens.add(tokens.refreshToken);
    return tokens;
  }
}

export function ssoServices(sso: Sso): Service[] {
  const service = (name: string, routes: Routes<UnsignedContext>): Service => {
    const { parse, formatError } = restJson(routes);
    const failures: Service["failures"] = { ...QUERY_FAILURES, throttled: [429, "TooManyRequestsException"] };
    return { name, failures, formatError, parse: () => undefined, parseUnsigned: parse };
  };
  return [
    service("sso", { GetRoleCredentials: ["GET /federation/credentials", sso.getRoleCredentials.bind(sso)] }),
    service("sso_oidc", { CreateToken: ["POST /token", sso.createToken.bind(sso)] }),
  ];
}
