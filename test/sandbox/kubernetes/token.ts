import { partitionOf } from "../aws";
import type { Caller, Credentials, Iam } from "../aws/iam";
import { formatDate, parseCredential, parseDate, signature } from "../aws/sigv4";

const PREFIX = "k8s-aws-v1.";
const LIFETIME_MS = 15 * 60_000;
const ALLOWED_PARAMETERS = new Set([
  "action",
  "version",
  ...["algorithm", "credential", "date", "expires", "security-token", "signature", "signedheaders"].map(
    (name) => `x-amz-${name}`,
  ),
]);

let issued = 0;

/** An EKS token. `edit` changes the URL before it is signed, to make one that is well signed but unacceptable. */
export function signToken(
  credentials: Credentials,
  clusterName: string,
  { region = "us-west-2", at = Date.now(), edit }: { region?: string; at?: number; edit?: (url: URL) => void } = {},
): string {
  const date = formatDate(at);
  const url = new URL(`https://sts.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}/`);
  url.search = new URLSearchParams({
    Action: "GetCallerIdentity",
    Version: "2011-06-15",
    "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
    "X-Amz-Credential": `${credentials.accessKeyId}/${date.slice(0, 8)}/${region}/sts/aws4_request`,
    "X-Amz-Date": date,
    // The API server remembers an accepted token for 10 s, whatever its flags say, so no two may be alike.
    "X-Amz-Expires": String(60 + (issued++ % 840)),
    "X-Amz-SignedHeaders": "host;x-k8s-aws-id",
    ...(credentials.sessionToken && { "X-Amz-Security-Token": credentials.sessionToken }),
  }).toString();
  edit?.(url);
  const request = signable(url, clusterName, date, region);
  url.searchParams.set("X-Amz-Signature", signature(request, credentials.secretAccessKey));
  return PREFIX + Buffer.from(url.href).toString("base64url");
}

function signable(url: URL, clusterName: string, date: string, region: string) {
  const headers = { host: url.host, "x-k8s-aws-id": clusterName };
  return { method: "GET", url, headers, body: "", date, region, service: "sts" };
}

function stsRegion(host: string): string | undefined {
  if (host === "sts.amazonaws.com") return "us-east-1";
  const [, region, china] = host.match(/^sts(?:-fips)?\.([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com(\.cn)?$/) ?? [];
  return region?.startsWith("cn-") === Boolean(china) ? region : undefined;
}

/** Does what aws-iam-authenticator and STS do between them. Gives the caller, or the reason for refusing. */
export function verifyToken(token: string, clusterName: string, iam: Iam, now: number): Caller | string {
  if (token.length > 4096) return "the token is too large";
  if (!token.startsWith(PREFIX)) return `the token does not start with ${PREFIX}`;
  const encoded = token.slice(PREFIX.length);
  if (!/^[\w-]+$/.test(encoded)) return "the token is not unpadded base64url";
  const url = URL.parse(Buffer.from(encoded, "base64url").toString());
  if (url?.protocol !== "https:" || url.pathname !== "/") return "the token is not an https URL with the path /";
  const region = stsRegion(url.host);
  if (!region || partitionOf(region) !== iam.partition) return `${url.host} is not an STS host of this partition`;

  const parameters = new Map<string, string>();
  for (const [name, value] of url.searchParams) {
    const key = name.toLowerCase();
    if (!ALLOWED_PARAMETERS.has(key) || parameters.has(key)) return `the parameter ${name} is not allowed`;
    parameters.set(key, value);
  }
  const get = (name: string) => parameters.get(`x-amz-${name}`) ?? "";
  if (parameters.get("action") !== "GetCallerIdentity") return "the action is not GetCallerIdentity";
  if (parameters.get("version") !== "2011-06-15") return "the version is not that of STS";
  if (get("algorithm") !== "AWS4-HMAC-SHA256") return "the algorithm is unknown";
  if (get("signedheaders") !== "host;x-k8s-aws-id") return "the signed headers are not host;x-k8s-aws-id";
  if (!/^\d+$/.test(get("expires")) || Number(get("expires")) > 900) return "X-Amz-Expires is not 0 to 900";
  // X-Amz-Expires plays no further part: every token lasts 15 minutes.
  const age = now - parseDate(get("date"));
  if (!(Math.abs(age) <= LIFETIME_MS)) return "the token was not signed within 15 minutes of now";

  const { accessKeyId, ...scope } = parseCredential(get("credential"));
  if (scope.region !== region || scope.service !== "sts") return "the signature is scoped to another endpoint";
  return iam.verify(signable(url, clusterName, get("date"), region), {
    accessKeyId,
    sessionToken: parameters.get("x-amz-security-token"),
    signature: get("signature"),
  });
}
