import type { Audit, Finding } from "../auth-commands/audit/types";
import type { EntryRow, Verdict } from "../auth-commands/whoami/types";
import { accessInWords, loginInWords, policiesInWords } from "../resources/aws-auth-mapping/model/access";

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

export function switchSummary({
  authenticationMode,
  problems,
}: Pick<Audit, "authenticationMode" | "problems">): string {
  if (authenticationMode === "API") return "The switch has been made";
  const { length } = problems.filter(({ kind }) => kind === "losesAccess");
  const losses = `${length} ${length === 1 ? "entry" : "entries"} would stop working in API mode`;
  if (length < problems.length) return `${losses}, and what an unreadable key gives cannot be told`;
  return length > 0 ? losses : "Nobody would lose access in API mode";
}

export function verdictInWords(verdict: Verdict): string {
  const { arn, outcome, login, confirmed, decidedBy, overrides, reason, nearestMiss, fix, unknown } = verdict;
  const headline = {
    logsIn: `${arn} logs in with ${login && loginInWords(login)}.`,
    refused: `${arn} cannot log in.`,
    noEntry: `No entry matches ${arn}.`,
    unknown: `Whether ${arn} can log in cannot be told.`,
  }[outcome];
  const policies = policiesInWords(decidedBy?.policies ?? {});
  const details = [
    confirmed && (outcome === "logsIn" ? "The cluster confirms this." : "The cluster answered 401 Unauthorized."),
    policies.length > 0 && `Policies: ${policies.join("; ")}`,
    decidedBy && `Decided by: ${rowInWords(decidedBy)}`,
    ...overrides.map((row) => `Overrides: ${rowInWords(row)}`),
    reason && `Why: ${reason}`,
    nearestMiss && `Nearest miss: ${rowInWords(nearestMiss)}\n    ${nearestMiss.difference}`,
    ...unknown.map((sentence) => `Not known: ${sentence}`),
    fix && `Fix: ${fix.advice}${fix.command ? `\n    ${fix.command}` : ""}`,
  ];
  return [headline, ...details.filter(Boolean)].join("\n  ");
}

function rowInWords({ source, line, principal, username, groups }: EntryRow): string {
  const place = source === "accessEntries" ? "access entry" : `${source} line ${line}`;
  return `${place}, ${principal}${groups && source !== "mapAccounts" ? ` (${loginInWords({ username, groups })})` : ""}`;
}
