import { UserError } from "./errors";

const STRICT = "EKS_CONVERGE_STRICT";

/** Whether an environment variable is turned on, or `undefined` if its value is not understood. */
export function isTurnedOn(variable: string): boolean | undefined {
  const value = process.env[variable]?.trim() ?? "";
  return /^(true|1|false|0|)$/i.test(value) ? /^(true|1)$/i.test(value) : undefined;
}

/**
 * Whether this run takes `onUnobservable` and `onRefusal` as "fail". It is no input, so it causes no diff and is not
 * stored. A value that is not understood is refused, because a check that was meant to be strict would pass unseen.
 */
export function isStrict(): boolean {
  const isOn = isTurnedOn(STRICT);
  if (isOn === undefined) throw new UserError(`${STRICT} must be true or false.`);
  return isOn;
}
