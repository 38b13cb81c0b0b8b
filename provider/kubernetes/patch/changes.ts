import type { Change } from "../../core/plan";
import type { KubeObject } from "../objects";
import { holdsSecret } from "./claims";
import { maskCredentials } from "./credentials";
import type { Effect } from "./effect";
import { fieldId, type Ledger } from "./ledger";
import { type FieldPath, fieldAt, pathInWords } from "./path";

/** What every change of one patch has in common. */
export type CommonChangeFields = Pick<Change, "from" | "within" | "secret">;

export function fieldChanges(
  { before, after, differing }: Effect,
  { owners }: Ledger,
  common: CommonChangeFields,
): Change[] {
  return differing.map((field) => {
    const [was, is] = [fieldAt(before, field.path), after ? fieldAt(after, field.path) : field.wanted];
    // A field that the program sets to a plain string is evidently no secret.
    const shown = (value: unknown): unknown =>
      typeof field.wanted === "string" ? value : maskCredentials(value, field.path);
    return {
      ...common,
      action: is === undefined ? "remove" : was === undefined ? "add" : "update",
      subject: pathInWords(field.path),
      before: shown(was),
      after: shown(is),
      document: true,
      secret: common.secret || holdsSecret(owners, before, field),
    };
  });
}

export function restoreChanges(
  paths: readonly FieldPath[],
  live: KubeObject,
  restored: KubeObject,
  common: CommonChangeFields,
): Change[] {
  return paths.map((path) => ({
    ...common,
    action: "restore",
    subject: pathInWords(path),
    before: maskCredentials(fieldAt(live, path), path),
    after: maskCredentials(fieldAt(restored, path), path),
    document: true,
  }));
}

/** The fields that are not restored, because another owner declares them too. */
export function leaveChanges(ids: readonly string[], { originals }: Ledger, { within }: CommonChangeFields): Change[] {
  return originals
    .filter(({ path, role }) => role === "field" && ids.includes(fieldId(path)))
    .map(({ path }) => ({
      action: "leave",
      subject: pathInWords(path),
      within,
      reason: "which another owner declares too",
    }));
}
