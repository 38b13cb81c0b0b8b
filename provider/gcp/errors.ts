import { DeniedError, Obstacle, UserError } from "../core/errors";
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
const PASSING =
  /^((user)?rateLimitExceeded|resourceOperationRateExceeded|resourceNotReady|backendError|internalError)$/i;

interface ErrorBody {
  readonly error?: { readonly message?: string; readonly errors?: readonly { readonly reason?: string }[] };
}

/** Sorts a reply that is not a success into what may pass and what will not. `what` is the IAM permission used. */
export function classifyGcpReply(status: number, text: string, what: string): Error {
  const { message, errors } = (parseJson(text) as ErrorBody | null | undefined)?.error ?? {};
  if (message === undefined) return new Obstacle(`${what}: HTTP ${status} with a reply that is not from Google Cloud`);
  const reason = errors?.[0]?.reason ?? (status === 404 ? "notFound" : "");
  if (status >= 500 || status === 429 || PASSING.test(reason)) return new Obstacle(`${what}: HTTP ${status} ${reason}`);
  if (status === 403) return new DeniedError(`${what} was denied: ${message}`);
  return new GcpError(reason, `${what} failed: ${message}`);
}

/** An operation that is DONE may still have failed. It gives its reasons in upper case. */
export function classifyOperationError(code: string, message: string, what: string): Error {
  const reason = code.toLowerCase().replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
  if (PASSING.test(reason)) return new Obstacle(`${what}: ${code}`);
  return new GcpError(reason === "resourceNotFound" ? "notFound" : reason, `${what} failed with ${code}: ${message}`);
}

export function isRefusal(error: unknown, reason: string): boolean {
  return error instanceof GcpError && error.reason === reason;
}
