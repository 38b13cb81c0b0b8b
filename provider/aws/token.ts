import { MINUTE } from "../core/duration";
import { awsClock, sts } from "./service";
import type { AwsSession, Caller } from "./session";

/** EKS accepts a token for 15 minutes. One minute is left as a margin for clock skew. */
const LIFETIME = 14 * MINUTE;

export interface EksToken {
  readonly token: string;
  readonly expiresAt: number;
}

/** A bearer token for the cluster: a presigned `GetCallerIdentity`, which EKS replays to learn who is calling. */
export async function signEksToken(
  session: AwsSession,
  login: Caller,
  clusterName: string,
  now: number,
): Promise<EksToken> {
  const { SignatureV4 } = require("@smithy/signature-v4") as typeof import("@smithy/signature-v4");
  const { region } = session.identity;
  const { config } = session.clientOf(sts, login);
  // EKS accepts only a public STS host, so custom endpoints play no part here.
  const { hostname } = config.endpointProvider({ Region: region, UseFIPS: false, UseDualStack: false }).url;
  const signer = new SignatureV4({ service: "sts", region, credentials: login.credentials, sha256: config.sha256 });
  const { query = {} } = await signer.presign(
    {
      method: "GET",
      protocol: "https:",
      hostname,
      path: "/",
      query: { Action: "GetCallerIdentity", Version: "2011-06-15" },
      headers: { host: hostname, "x-k8s-aws-id": clusterName },
    },
    { expiresIn: 60, signingDate: new Date(awsClock(session.clock).now()) },
  );
  const search = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return {
    token: `k8s-aws-v1.${Buffer.from(`https://${hostname}/?${search.join("&")}`).toString("base64url")}`,
    expiresAt: Math.min(now + LIFETIME, login.renewAt),
  };
}
