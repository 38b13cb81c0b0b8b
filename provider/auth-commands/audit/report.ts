import { MISSING } from "../../aws/iam";
import { orUserError, UserError } from "../../core/errors";
import { type Entry, whyDead } from "../../resources/aws-auth-mapping/access-entries/entry";
import { ownersIn } from "../../resources/aws-auth-mapping/access-entries/tags";
import { NODE_KINDS, policyName, STANDARD, subjectOf } from "../../resources/aws-auth-mapping/model/access";
import type { EffectiveAccess } from "../../resources/aws-auth-mapping/model/effective";
import { type ClusterGrants, effectiveAccessOf, inIam } from "../grants";
import { awsAuthFindings } from "./aws-auth";
import { bySeverity, type Fault, type Finding, findingOf, type Report } from "./findings";
import { loginFaults } from "./logins";

const AUTO_NODE_POLICY = "AmazonEKSAutoNodePolicy";

/** What is broken, or does not mean what it seems to. Pure. */
export function reportOn(grants: ClusterGrants): Report {
  const access = effectiveAccessOf(grants);
  return bySeverity([...awsAuthFindings(grants, access), ...accessEntryFindings(grants, access), ...damage(grants)]);
}

function damage({ awsAuth, entries }: ClusterGrants): Finding[] {
  const records = [orUserError(() => awsAuth?.ledger), ...entries.map(({ tags }) => orUserError(() => ownersIn(tags)))];
  const fix = "Restore the record of owners, or remove it and adopt the entries again.";
  return records.flatMap((record, at): Finding[] => {
    const principal = entries[at - 1]?.principalArn;
    return record instanceof UserError ? [{ kind: "ownership", principal, message: record.message, fix }] : [];
  });
}

/** Finds access entries that are dead, or that cannot give what they seem to. */
function accessEntryFindings(grants: ClusterGrants, access: EffectiveAccess): Finding[] {
  return grants.entries.flatMap((entry) => {
    const principal = entry.principalArn;
    return faultsOf(entry, grants, access).map((fault) =>
      findingOf({ ...fault, problem: `access entry of ${subjectOf(principal)}: ${fault.problem}` }, { principal }),
    );
  });
}

function faultsOf(entry: Entry, grants: ClusterGrants, access: EffectiveAccess): Fault[] {
  const { principalArn, type, username = "", groups, policies } = entry;
  const found = inIam(grants, principalArn);
  const newest = access.of(principalArn);
  const successor = newest?.source === "accessEntries" && newest.principal !== principalArn && newest.principal;
  const dead = whyDead(entry, found) ?? (successor && `${successor} has taken that role's name`);
  if (dead) {
    const again = found === MISSING || successor ? "" : ", and create it again";
    const fix = `Delete it with \`aws eks delete-access-entry\`${again}.`;
    return [{ kind: "deadEntry", problem: `${dead}, so it lets nobody in`, fix }];
  }
  const policyNames = Object.keys(policies).map(policyName);
  if (type === NODE_KINDS.auto.type && !policyNames.includes(AUTO_NODE_POLICY)) {
    const problem = `it lacks ${AUTO_NODE_POLICY}, which the nodes of Auto Mode need`;
    return [{ kind: "node", problem, fix: "Add it with `aws eks associate-access-policy`." }];
  }
  if (type !== STANDARD) return [];
  return loginFaults(principalArn, { username, groups }, grants.bound).flatMap((fault) => {
    if (fault.kind !== "grantsNothing") return fault.kind === "username" ? [] : [fault];
    const fix = "Associate an access policy, or give it a group that is bound.";
    return policyNames.length > 0 ? [] : [{ ...fault, problem: `it has no policy, and ${fault.problem}`, fix }];
  });
}
