import { isDeepStrictEqual } from "node:util";
import { MASK } from "../../core/redaction/redactor";
import { isRecord } from "../../core/values";
import type { Original } from "./ledger";
import type { FieldPath } from "./path";

const CREDENTIAL_NAME = /(pass(word|wd|phrase)|token|(api|secret|access|private)[-_.]?key|(_|client-?)secret)$/i;
/** A URL with a password, or a private key. */
const CREDENTIAL_TEXT = /:\/\/[^\s/:@]*:[^\s/@]+@|-----BEGIN [A-Z ]*PRIVATE KEY/;

/** Nothing marks the secrets in a live object, so a string is masked if it, or its name, looks like a credential's. */
export function maskCredentials(value: unknown, path: FieldPath): unknown {
  if (Array.isArray(value)) return value.map((item) => maskCredentials(item, []));
  if (isRecord(value)) {
    const item = { key: "name", value: String(value.name) };
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, maskCredentials(child, [item, key])]));
  }
  if (typeof value !== "string" || /^(|true|false)$/i.test(value)) return value;
  // An environment variable's name is beside its value.
  const [parent, last] = [path.at(-2), path.at(-1)];
  const name = last === "value" && typeof parent === "object" ? parent.value : last;
  return CREDENTIAL_NAME.test(String(name)) || CREDENTIAL_TEXT.test(value) ? MASK : value;
}

export function heldCredential({ before, path }: Original): boolean {
  return !isDeepStrictEqual(maskCredentials(before, path), before);
}
