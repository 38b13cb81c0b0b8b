import { MINUTE } from "./duration";
import { argument } from "./wording";

/** A problem that waiting cannot heal. Hosts show the message and no stack trace. */
export class UserError extends Error {
  /** The two parts of the message of a resource's error: the object, and what is wrong with it. */
  parts?: { readonly subject: string; readonly detail: string };
}

/** The credentials work, but lack a permission. A diff treats this as "cannot observe". */
export class DeniedError extends UserError {}

/** The credentials belong to an account that the resource must not act in. */
export class WrongAccountError extends UserError {}

/** A wait ran out of `timeout`, `stallTimeout` or an obstacle's grace. */
export class GaveUpError extends UserError {
  /** `cause` is the obstacle that the wait met last, if it met one. */
  constructor(message: string, cause?: Obstacle) {
    super(message, { cause });
  }
}

/** A check that the user asked for has found a problem, as a guard does when it finds orphans. */
export class TrippedError extends UserError {}

export interface ArgumentProblem {
  /** Such as `roleMappings[0].roleArn`. */
  readonly path: string;
  readonly message: string;
  /** For a rule's message that quotes an argument: the same without that, for when the argument may be secret. */
  readonly unquoted?: string;
}

/** For a rule's `check`. */
export function problemIf(isWrong: unknown, path: string, message: string): ArgumentProblem[] {
  return isWrong ? [{ path, message }] : [];
}

/** Arguments that are wrong, by themselves or for the live object. */
export class ArgumentError extends UserError {
  constructor(readonly problems: readonly ArgumentProblem[]) {
    super(problems.map(({ path, message }) => (path ? `${argument(path)}: ${message}` : message)).join("\n"));
  }
}

export interface ObstacleDetails {
  /** The likely cause and what to do, shown if the wait gives up here. */
  readonly advice?: string;
  /**
   * The wait gives up sooner than `stallTimeout` when obstacles of this kind last this long. A command that only reads
   * skips the grace, unless the obstacle is an `outage` of the service, which says nothing about a name or a login.
   */
  readonly grace?: { readonly kind: string; readonly ms: number; readonly outage?: boolean };
  /** The service has asked not to be tried again any sooner. */
  readonly retryAfterMs?: number | undefined;
}

/** For credentials that have worked before: time for whatever refreshes their file, or issues them, to catch up. */
export const RENEWAL_GRACE = { kind: "credentials", ms: 2 * MINUTE };

/** A failure that may clear by itself, so the wait loop tries again. */
export class Obstacle extends Error {
  constructor(
    message: string,
    readonly details: ObstacleDetails = {},
  ) {
    super(message);
  }
}

/** The service asks for fewer requests. Its limiter slows down. */
export class Throttled extends Obstacle {}

type ErrorClass<E> = new (...args: never[]) => E;

/** The result, or the error of this class that was thrown in its place. */
export function orError<E, T>(Kind: ErrorClass<E>, work: () => T): T | E {
  try {
    return work();
  } catch (error) {
    return recover(Kind, (expected) => expected)(error);
  }
}

export function orUserError<T>(work: () => T): T | UserError {
  return orError(UserError, work);
}

/** A handler for `catch`. An error of this class becomes a result, and any other is thrown on. */
export function recover<E, T>(Kind: ErrorClass<E>, instead: (error: E) => T): (error: unknown) => T {
  return (error) => {
    if (error instanceof Kind) return instead(error);
    throw error;
  };
}

/** A handler for `catch`. An expected error becomes `instead`, by default `undefined`, and any other is thrown on. */
export function ignore<T = undefined>(
  isExpected: (error: unknown) => boolean,
  instead?: T,
): (error: unknown) => NoInfer<T> {
  return (error) => {
    if (isExpected(error)) return instead as T;
    throw error;
  };
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a Node system error, such as `ECONNRESET`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}
