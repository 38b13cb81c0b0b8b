import { isDeepStrictEqual } from "node:util";
import type { Change } from "../../core/plan";
import { MASK } from "../../core/redaction/redactor";
import { isRecord, mapValues } from "../../core/values";
import type { KubeObject } from "../objects";
import { holdsSecret } from "./claims";
import type { Effect } from "./effect";
import { fieldId, type Ledger, type Original } from "./ledger";
import { type FieldPath, fieldAt, pathInWords } from "./path";

const CREDENTIAL_NAME = /(pass(word|wd|phrase)|token|(api|secret|access|private)[-_.]?key|(_|client-?)secret)$/i;
/** A URL with a password, or a private key. */
const CREDENTIAL_TEXT = /:\/\/[^\s/:@]*:[^\s/@]+@|-----BEGIN [A-Z ]*PRIVATE KEY/;

export function fieldChanges({ before, after, differing }: Effect, { owners }: Ledger): Change[] {
  return differing.map((field) => {
    const { path, wanted } = field;
    // A field that the program sets to a plain string is evidently no secret.
    const shown = (value: unknown): unknown => (typeof wanted === "string" ? value : maskCredentials(value, path));
    const [was, is] = [shown(fieldAt(before, path)), shown(after ? fieldAt(after, path) : wanted)];
    const action = is === undefined ? "remove" : was === undefined ? "add" : "update";
    return { action, subject: pathInWords(path), before: was, after: is, secret: holdsSecret(owners, before, field) };
  });
}

export function restoreChanges(paths: readonly FieldPath[], live: KubeObject, restored: KubeObject): Change[] {
  return paths.map((path) => {
    const [before, after] = [live, restored].map((object) => maskCredentials(fieldAt(object, path), path));
    return { action: "restore", subject: pathInWords(path), before, after };
  });
}

/** The fields that are not restored, because another owner declares them too. */
export function leaveChanges(ids: readonly string[], { originals }: Ledger): Change[] {
  return originals
    .filter(({ path, role }) => role === "field" && ids.includes(fieldId(path)))
    .map(({ path }) => ({ action: "leave", subject: pathInWords(path), reason: "which another owner declares too" }));
}

/** Nothing marks the secrets in a live object, so a string is masked if it, or its name, looks like a credential's. */
export function maskCredentials(value: unknown, path: FieldPath): unknown {
  if (Array.isArray(value)) return value.map((item) => maskCredentials(item, []));
  if (isRecord(value)) {
    const item = { key: "name", value: String(value.name) };
    return mapValues(value, (child, key) => maskCredentials(child, [item, key]));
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
