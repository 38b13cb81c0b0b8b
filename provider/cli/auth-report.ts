import type { Audit, Finding } from "../resources/aws-auth-mapping/audit/types";
import { accessInWords, loginInWords } from "../resources/aws-auth-mapping/model/access";

export function listInWords({ authenticationMode, awsAuth, accessEntries }: Audit): string {
  const block = (place: string, principal: string, login: string, owners: readonly string[]): string =>
    [`${place}: ${principal || "(no ARN)"}`, login, `owners: ${owners.join(", ") || "none"}`]
      .filter(Boolean)
      .join("\n  ");
  const blocks = [
    ...awsAuth.map((row) => {
      const login = row.key === "mapAccounts" ? "" : loginInWords(row);
      return block(`${row.key} line ${row.line}`, row.principal, login, row.owners);
    }),
    ...accessEntries.map((entry) => block("access entry", entry.principal, accessInWords(entry), entry.owners)),
  ];
  return [`Authentication mode: ${authenticationMode}`, ...(blocks.length > 0 ? blocks : ["No entries."])].join("\n");
}

export function findingInWords({ key, line, message }: Finding): string {
  return key ? `${key}${line === undefined ? "" : ` line ${line}`}: ${message}` : message;
}

export function problemCount({ length }: readonly Finding[]): string {
  return `${length || "No"} problem${length === 1 ? "" : "s"} found`;
}
