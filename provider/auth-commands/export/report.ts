import { escapeInvisible } from "../../core/text";
import type { Export, LeftOut } from "./types";

/** What the declaration does not show, one line each. It is printed on stderr and kept in the declaration's header. */
export function findingsInWords({ leftOut, usernameChanges, warnings }: Omit<Export, "declaration">): string[] {
  const changes = usernameChanges.map(
    ({ principal, from, to }) => `${principal}: ${JSON.stringify(from)} becomes ${JSON.stringify(to)}`,
  );
  return [
    ...section("Left out:", leftOut.filter(({ kind }) => kind !== "cannotMove").map(inWords)),
    ...section("Cannot move to access entries:", leftOut.filter(({ kind }) => kind === "cannotMove").map(inWords)),
    ...section("Usernames that an access entry cannot keep (RBAC bindings to the old name stop applying):", changes),
    ...warnings,
  ].map(escapeInvisible);
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [title, ...lines.map((line) => `  ${line}`)] : [];
}

function inWords({ principal, place, reason }: LeftOut): string {
  return `${principal ? `${principal} (${place})` : place}: ${reason}.`;
}
