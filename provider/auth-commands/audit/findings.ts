import { orUserError, UserError } from "../../core/errors";
import { ownersIn } from "../../resources/aws-auth-mapping/access-entries/tags";
import { accessEntryFindings } from "./access-entries";
import { awsAuthFindings } from "./aws-auth";
import { effectiveAccessOf } from "./effective";
import type { Audit, ClusterGrants, Finding } from "./types";

export type Report = Pick<Audit, "problems" | "warnings">;

/** What is broken, or does not mean what it seems to. Pure. */
export function reportOn(grants: ClusterGrants): Report {
  const access = effectiveAccessOf(grants);
  return bySeverity([...awsAuthFindings(grants, access), ...accessEntryFindings(grants, access), ...damage(grants)]);
}

export function bySeverity(findings: readonly Finding[]): Report {
  return { problems: findings.filter(({ warning }) => !warning), warnings: findings.filter(({ warning }) => warning) };
}

function damage({ awsAuth, entries }: ClusterGrants): Finding[] {
  const records = [orUserError(() => awsAuth?.ledger), ...entries.map(({ tags }) => orUserError(() => ownersIn(tags)))];
  const fix = "Restore the record of owners, or remove it and adopt the entries again.";
  return records.flatMap((record, at): Finding[] => {
    const principal = entries[at - 1]?.principalArn;
    return record instanceof UserError ? [{ kind: "ownership", principal, message: record.message, fix }] : [];
  });
}
