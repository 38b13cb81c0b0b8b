import { MISSING } from "../../aws/iam";
import type { Entry } from "../../resources/aws-auth-mapping/access-entries/entry";
import { whyDead } from "../../resources/aws-auth-mapping/access-entries/entry";
import { NODE_KINDS, policyName, STANDARD, subjectOf } from "../../resources/aws-auth-mapping/model/access";
import type { EffectiveAccess } from "../../resources/aws-auth-mapping/model/effective";
import { inIam } from "./effective";
import { type Fault, findingOf } from "./fault";
import { loginFaults } from "./logins";
import type { ClusterGrants, Finding } from "./types";

const AUTO_NODE_POLICY = "AmazonEKSAutoNodePolicy";

/** Finds access entries that are dead, or that cannot give what they seem to. */
export function accessEntryFindings(grants: ClusterGrants, access: EffectiveAccess): Finding[] {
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
