import { DeniedError, Obstacle, Throttled, UserError } from "../core/errors";
import { parseJson } from "../core/values";

/** Google Cloud understood the request and refused it. Callers tell not-found and in-use by `reason`. */
class GcpError extends UserError {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** Throttling is a 403, like a denial, so only the reason tells them apart. */
const TRANSIENT_REASON =
  /^((user)?rateLimitExceeded|resourceOperationRateExceeded|resourceNotReady|backendError|internalError)$/i;

interface ErrorBody {
  readonly error?: { readonly message?: string; readonly errors?: readonly { readonly reason?: string }[] };
}

/** Classifies a failed reply as transient or permanent. `permission` is the IAM permission that the request needs. */
export function classifyGcpReply(status: number, text: string, permission: string): Error {
  const { message, errors } = (parseJson(text) as ErrorBody | null | undefined)?.error ?? {};
  if (message === undefined)
    return new Obstacle(`${permission}: HTTP ${status} with a reply that is not from Google Cloud`);
  const reason = errors?.[0]?.reason ?? (status === 404 ? "notFound" : "");
  if (status === 429 || /rateLimitExceeded$/i.test(reason))
    return new Throttled(`${permission}: HTTP ${status} ${reason}`);
  if (status >= 500 || TRANSIENT_REASON.test(reason)) return new Obstacle(`${permission}: HTTP ${status} ${reason}`);
  if (status === 403) return new DeniedError(`${permission} was denied: ${message}`);
  return new GcpError(reason, `${permission} failed: ${message}`);
}

/** An operation that is DONE may still have failed. Its error codes are the API's reasons in upper snake case. */
export function classifyOperationError(code: string, message: string, permission: string): Error {
  const reason = code.toLowerCase().replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
  if (TRANSIENT_REASON.test(reason)) return new Obstacle(`${permission}: ${code}`);
  return new GcpError(
    reason === "resourceNotFound" ? "notFound" : reason,
    `${permission} failed with ${code}: ${message}`,
  );
}

export function isRefusal(error: unknown, reason: string): boolean {
  return error instanceof GcpError && error.reason === reason;
}
