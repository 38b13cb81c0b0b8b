import { isRole } from "../../aws/arn";
import { MISSING } from "../../aws/iam";
import type { Entry as AwsAuthEntry, ListKey, RefusedKey } from "../../aws-auth";
import {
  type Access,
  accessInWords,
  loginOf,
  NODE_GROUP,
  STANDARD,
  sameAccess,
  standardAccess,
  subjectOf,
} from "../../resources/aws-auth-mapping/model/access";
import type { EffectiveAccess } from "../../resources/aws-auth-mapping/model/effective";
import { type ClusterGrants, flatMapLines, inIam, type Line, shadowOf } from "../grants";
import { accountFault, arnFault, ssoFault } from "./arns";
import { EDIT_AWS_AUTH, type Fault, type Finding, findingOf } from "./findings";
import { loginFaults } from "./logins";
import { keyFault, syntaxFaults, unknownKeys } from "./names";

/** Returns the findings in aws-auth, in the order of the keys and their lines. */
export function awsAuthFindings(grants: ClusterGrants, access: EffectiveAccess): Finding[] {
  const { mode, awsAuth } = grants;
  if (!awsAuth) return [];
  const findingsOf = (line: Line): Finding[] => {
    const { key, entry } = line;
    const faults = mode === "API" ? [ignoredInApiMode(entry, access)] : lineFaults(line, grants, access);
    return faults.map((fault) => findingOf(fault, { key, line: entry.line, principal: entry.principal || undefined }));
  };
  const otherKeys = (mode === "API" ? [] : unknownKeys(awsAuth)).flatMap((key) => {
    const fault = keyFault(key);
    return fault ? [findingOf(fault, { key: key.name })] : [];
  });
  return [...flatMapLines(awsAuth, findingsOf, unreadable), ...otherKeys];
}

export function unreadable(key: ListKey, { line, reason }: RefusedKey): Finding {
  const problem = `${reason}. The key cannot be read, so nobody in it can count on logging in`;
  return findingOf({ kind: "unreadable", problem, fix: `Correct it with ${EDIT_AWS_AUTH}.` }, { key, line });
}

/** The role that an sso entry stands for. AWS ends its name with a random suffix. */
export function principalOf({ principal, sso }: AwsAuthEntry, partition = "aws"): string {
  if (principal || !sso) return principal;
  return `arn:${partition}:iam::${sso.accountId}:role/AWSReservedSSO_${sso.permissionSetName}_*`;
}

/** Why no caller can ever match the entry's ARN, account or permission set. */
export function neverMatches({ key, entry: { principal, sso } }: Line, grants: ClusterGrants): Fault | undefined {
  if (!principal) return sso && ssoFault(sso);
  if (key === "mapAccounts") return accountFault(principal);
  const fault = arnFault(principal, grants.partition);
  const found = fault ? undefined : inIam(grants, principal);
  if (found === MISSING) {
    const problem = `${subjectOf(principal)} does not exist in IAM, and whoever creates it will get this access`;
    return { kind: "missingPrincipal", problem, fix: "Correct the name, or remove the entry." };
  }
  if (!found || isRole(principal) || found.arn.toLowerCase() === principal.toLowerCase()) return fault;
  const problem = `${subjectOf(principal)} has another path in IAM, and a user keeps its path, so it never matches`;
  return { kind: "userPath", problem, fix: `Write ${found.arn}.`, meant: found.arn };
}

function ignoredInApiMode({ principal }: AwsAuthEntry, access: EffectiveAccess): Fault {
  const name = principal ? subjectOf(principal) : "this entry";
  const replaced = principal !== "" && access.of(principal) !== undefined;
  const outcome = replaced ? `Only the access entry of ${name} counts` : `No access entry stands in for ${name}`;
  return {
    kind: "apiMode",
    problem: `the authentication mode is API, in which EKS ignores aws-auth. ${outcome}`,
    fix: replaced ? "Remove this entry." : "Create an access entry if it needs one, and remove this entry.",
  };
}

function lineFaults(line: Line, grants: ClusterGrants, access: EffectiveAccess): Fault[] {
  const { key, entry } = line;
  const syntax = syntaxFaults(line);
  const dead = neverMatches(line, grants);
  if (dead) {
    // Some tools write a role both with its path and without, and the second entry does what both say.
    const workingEntry = dead.meant && key !== "mapAccounts" ? access.of(dead.meant) : undefined;
    if (!sameAccess(workingEntry?.access, standardAccess(entry))) return [...syntax, dead];
    return [...syntax, { ...dead, fix: "Another entry gives the same access. Remove this one.", warning: true }];
  }
  const principal = principalOf(entry, grants.partition);
  // A repeated account changes nothing.
  if (!principal || key === "mapAccounts") return syntax;
  const hidden = precedenceFaults(line, principal, access);
  if (hidden.length > 0) return [...syntax, ...hidden];
  // A login that is empty because a field is misspelt or badly typed has been explained already.
  const consequence = ({ kind, warning }: Fault): boolean =>
    warning || ["grantsNothing", "node", "group"].includes(kind);
  const login = loginFaults(principal, entry, grants.bound);
  return [...syntax, ...login.filter((fault) => syntax.length === 0 || !consequence(fault))];
}

/** Whether a node's access entry gives the groups that the line does. Auto Mode's nodes need no `system:bootstrappers`. */
function isSameNodeLogin(accessEntry: Access, { groups }: AwsAuthEntry): boolean {
  const given = [...loginOf(accessEntry).groups, "system:bootstrappers", ""];
  return accessEntry.type !== STANDARD && groups.includes(NODE_GROUP) && groups.every((each) => given.includes(each));
}

function precedenceFaults(line: Line, principal: string, access: EffectiveAccess): Fault[] {
  const { key, entry } = line;
  const name = subjectOf(principal);
  const faults: Fault[] = [];
  const last = shadowOf(access, principal, line);
  if (last) {
    const [where, rule] =
      last.source === key ? ["", "the last entry wins"] : [`${last.source} `, "mapRoles is read first"];
    const problem = `${name} is shadowed by ${where}line ${last.line}: ${rule}, and groups are not merged`;
    // Tools such as eksctl append an entry that is there already, which does no harm.
    const winner = last.access;
    const warning = winner?.username === entry.username && entry.groups.every((each) => winner.groups.includes(each));
    const fix = warning
      ? "That one gives all that this one does, so this one can be removed."
      : "Merge the two into one entry.";
    faults.push({ kind: "shadowed", problem, fix, warning });
  }
  const overriding = access.grantsOf(principal).find(({ source }) => source === "accessEntries")?.access;
  // EKS itself puts a node role in both places, so that alone is not reported.
  if (overriding && !isSameNodeLogin(overriding, entry)) {
    const warning = sameAccess(overriding, standardAccess(entry));
    const problem = `${name} has an access entry, which overrides this one with ${accessInWords(overriding)}`;
    const fix = warning ? "Both give the same, so this one can be removed." : "Change that entry, or remove this one.";
    faults.push({ kind: "overridden", problem, fix, warning });
  }
  return faults;
}
