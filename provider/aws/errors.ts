import { SECOND } from "../core/duration";
import { codeOf, DeniedError, ignore, messageOf, Obstacle, Throttled, UserError } from "../core/errors";
import { byHost } from "../core/wording";

/** AWS understood the request and refused it. Callers tell not-found and conflicts by `code`. */
export class AwsError extends UserError {
  constructor(
    readonly code: string,
    action: string,
    readonly reason: string,
  ) {
    super(`${action} failed with ${code}: ${reason}`);
  }
}

/** AWS no longer accepts these credentials. Resolving them again may give others. */
export class RejectedCredentials extends DeniedError {
  constructor(
    message: string,
    readonly expired: boolean,
  ) {
    super(message);
  }
}

/** The configured source, or else the default chain, gave no credentials. */
export class NoCredentials extends DeniedError {}

/** A setting of the AWS files or the environment cannot be used. The message names it, and needs no more advice. */
export class BadSetting extends NoCredentials {}

const EXPIRED = /^(ExpiredToken(Exception)?|RequestExpired)$/;
const INVALID =
  /^(InvalidClientTokenId|InvalidIdentityToken|UnrecognizedClient|InvalidSignature|SignatureDoesNotMatch|AuthFailure)/;
const DENIED = /^(AccessDenied|UnauthorizedOperation|OptInRequired|Forbidden)/;
const THROTTLED = /Throttl|TooManyRequests|RequestLimitExceeded|RateExceeded/;
const UNTRUSTED = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/;
const TRANSIENT = /RequestTimeout|^IDPCommunicationError/;

interface SdkError {
  readonly name?: string;
  readonly $fault?: string;
  readonly $metadata?: { readonly httpStatusCode?: number };
}

/** Classifies a failure of the SDK as transient or permanent. `action` is the call's name in IAM. */
export function classifyAwsError(error: unknown, action: string): unknown {
  if (error instanceof Obstacle || error instanceof UserError) return error;
  const { name = "", $fault, $metadata } = error as SdkError;
  const status = $metadata?.httpStatusCode;
  const reason = messageOf(error).split("\n")[0]?.replace(/\.$/, "") ?? "";

  // The SDK's rules have no such endpoint, as for FIPS in a partition that has none.
  if (name === "EndpointError") {
    return new UserError(`${action}: ${reason}. Check the region, use_fips_endpoint and use_dualstack_endpoint.`);
  }
  if (status === undefined) {
    const network = codeOf(error) !== undefined || $metadata !== undefined || /Timeout|Abort/.test(name);
    const advice = UNTRUSTED.test(codeOf(error) ?? "")
      ? "If a proxy signs the certificate, put its authority in the file that AWS_CA_BUNDLE names."
      : "Check the route to AWS, and HTTPS_PROXY and AWS_ENDPOINT_URL if they are set.";
    return network ? new Obstacle(`${action}: ${reason}`, { advice }) : error;
  }
  // Only an error in AWS's own format counts as a refusal. Anything else is a proxy's page or a reply that was cut
  // short.
  if (!$fault || /^Unknown(Error)?$|^\d*$/.test(name)) {
    return new Obstacle(`${action}: HTTP ${status} with a reply that is not from AWS`);
  }
  if (EXPIRED.test(name)) return new RejectedCredentials(`${action}: the AWS credentials have expired`, true);
  if (status === 429 || THROTTLED.test(name)) return new Throttled(`${action}: ${name} (HTTP ${status})`);
  if (status >= 500 || TRANSIENT.test(name)) return new Obstacle(`${action}: ${name} (HTTP ${status})`);
  if (INVALID.test(name)) return new RejectedCredentials(`${action}: AWS rejects the credentials (${reason})`, false);
  if (DENIED.test(name)) {
    // A call can need a second action, such as iam:PassRole, and then AWS names that one.
    const missing = /not authorized to perform:? ([\w-]+:\w+)/.exec(reason)?.[1] ?? action;
    return new DeniedError(`access denied: ${reason}. Allow ${missing} for these credentials.`);
  }
  return new AwsError(name, action, reason);
}

/** The request's result, or `undefined` if AWS refuses it with this code. */
export function unlessRefused<T>(code: string, request: Promise<T>): Promise<T | undefined> {
  return request.catch(ignore((error) => error instanceof AwsError && error.code === code));
}

interface SearchedIn {
  readonly account: string;
  readonly region: string;
  readonly ignoredProfile?: string | undefined;
}

/** AWS may not show something for a few seconds after it is created, so this is retried for a short time. */
export function notFound(noun: string, { account, region, ignoredProfile }: SearchedIn): Obstacle {
  const order = byHost({ cli: "", other: ", and that this resource depends on what creates it" });
  return new Obstacle(`the ${noun} was not found in ${region} of account ${account}`, {
    advice: `${ignoredProfile ? `${ignoredProfile} Otherwise check` : "Check"} its name, the region and the credentials${order}.`,
    grace: { kind: "not-found", ms: 30 * SECOND },
  });
}

/** EC2 and ELB have a code of their own for each kind of thing that is not found. */
export function isNotFound(error: unknown): boolean {
  return error instanceof AwsError && /NotFound/.test(error.code);
}

/** A handler for `catch`. What was listed a moment ago may have been deleted since, so a not-found is retried. */
export function retryIfVanished(error: unknown): never {
  throw isNotFound(error) ? new Obstacle(messageOf(error)) : error;
}

/** AWS has answered and said no, for lack of a permission or for any other reason. */
export function isRefusedByAws(error: unknown): error is DeniedError | AwsError {
  return error instanceof DeniedError || error instanceof AwsError;
}
