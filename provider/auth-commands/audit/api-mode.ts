import { accountOf, isRole, samePrincipal } from "../../aws/arn";
import type { Entry as AwsAuthEntry } from "../../aws-auth";
import { type ClusterPlace, ownCommand } from "../../causes/commands";
import {
  type Access,
  loginInWords,
  loginOf,
  NODE_GROUP,
  STANDARD,
  subjectOf,
} from "../../resources/aws-auth-mapping/model/access";
import type { NodeUse } from "../../resources/aws-auth-mapping/model/risks";
import { type ClusterGrants, effectiveAccessOf, flatMapLines, inIam, type Line, shadowOf } from "../grants";
import { neverMatches, principalOf, unreadable } from "./aws-auth";
import { type Fault, type Finding, findingOf, quoted } from "./findings";
import { refusedLogin } from "./logins";

export interface SwitchFacts {
  readonly callerArn: string;
  readonly nodes: NodeUse;
}

const BEFORE_ACCESS_ENTRIES: Fault = {
  kind: "losesAccess",
  problem:
    "the mode is CONFIG_MAP, so nobody has an access entry yet. The cluster's creator is in no list: EKS gives it " +
    "an entry, which may have another username, and may make entries for managed nodes",
  fix: "Switch to API_AND_CONFIG_MAP, and check again.",
  warning: true,
};

/** Who would lose access if the cluster were switched to `API` mode as things stand. Pure. */
export function apiModeFindings(grants: ClusterGrants, facts: SwitchFacts): Finding[] {
  const { mode, awsAuth } = grants;
  if (mode === "API" || !awsAuth) return [];
  const [accessNow, accessInApiMode] = [effectiveAccessOf(grants), effectiveAccessOf(grants, "API")];

  const faultsOf = (line: Line, principal: string): Fault[] => {
    const { key, entry } = line;
    // An entry that lets nobody in today has nothing to lose.
    if (!principal || shadowOf(accessNow, principal, line) || neverMatches(line, grants)) return [];
    if (key === "mapAccounts") return [accountLoss(principal, grants, facts)];
    if (refusedLogin(principal, entry)) return [];
    if (!entry.principal) return [permissionSetLoss(principal, [...accessInApiMode.state.accessEntries.keys()])];
    const replacement = accessInApiMode.of(principal)?.access;
    return replacement
      ? accessEntryDifferences(principal, entry, replacement, grants)
      : [principalLoss(principal, entry, grants, facts)];
  };
  const findingsOf = (line: Line): Finding[] => {
    const place = { key: line.key, line: line.entry.line, principal: principalOf(line.entry, grants.partition) };
    return faultsOf(line, place.principal).map((fault) => findingOf(fault, place));
  };

  const inKeys = flatMapLines(awsAuth, findingsOf, unreadable);
  return mode === "CONFIG_MAP" ? [...inKeys, findingOf(BEFORE_ACCESS_ENTRIES)] : inKeys;
}

function principalLoss(
  principal: string,
  entry: AwsAuthEntry,
  { place, entries }: ClusterGrants,
  { callerArn, nodes }: SwitchFacts,
): Fault {
  const users = nodes.roles.filter(({ roleArn }) => samePrincipal(roleArn, principal)).map(({ usedBy }) => usedBy);
  const sentences = [
    `${subjectOf(principal)} would lose its access: ${loginInWords(entry)}`,
    samePrincipal(callerArn, principal) && "That is the caller",
    entry.groups.includes(NODE_GROUP) && `Its nodes would be cut off${users.length > 0 ? `: ${users.join(", ")}` : ""}`,
    entries.some(({ principalArn }) => samePrincipal(principalArn, principal)) &&
      "Its access entry was made for a deleted principal of the same name",
  ];
  return { kind: "losesAccess", problem: sentences.filter(Boolean).join(". "), fix: fixForLoss(principal, place) };
}

function fixForLoss(principal: string, { name, identity }: ClusterPlace): string {
  if (/:role\/AWSServiceRoleFor/i.test(principal)) {
    return "A service-linked role cannot be given an access entry by hand. Stay in API_AND_CONFIG_MAP until its service has made one, or no longer uses the cluster.";
  }
  if (!/:federated-user\//i.test(principal)) {
    return `Create its access entry first: \`${ownCommand(identity, "auth export", name, "--backend accessEntries")}\` declares it.`;
  }
  return "A federated user cannot have an access entry. Give it an IAM role that has one first.";
}

function accountLoss(account: string, grants: ClusterGrants, { callerArn }: SwitchFacts): Fault {
  const caller = accountOf(callerArn) === account && effectiveAccessOf(grants).of(callerArn)?.source === "mapAccounts";
  const problem = `every role and user of account ${account} that has no access entry would lose its access`;
  return {
    kind: "losesAccess",
    problem: caller && grants.mode !== "CONFIG_MAP" ? `${problem}. The caller is one of them` : problem,
    fix: "Access entries cannot name an account. Create one for each principal that needs it, and remove this line.",
  };
}

/** A permission set has one role in an account, but the entry also matches sets whose names start the same way. */
function permissionSetLoss(pattern: string, withEntries: readonly string[]): Fault {
  const covered = withEntries.filter((arn) => samePrincipal(arn.replace(/_[0-9a-f]+$/i, "_*"), pattern));
  const except = covered.length > 0 ? `, other than ${covered.join(", ")},` : "";
  return {
    kind: "losesAccess",
    problem: `any role that matches ${pattern}${except} would lose its access`,
    fix: "Create an access entry for each such role, with its full path.",
    warning: covered.length > 0,
  };
}

/**
 * Compares a line with the access entry that already overrides it. The switch changes nothing here, but afterwards the
 * principal cannot fall back on the line.
 */
function accessEntryDifferences(
  principal: string,
  entry: AwsAuthEntry,
  replacement: Access,
  grants: ClusterGrants,
): Fault[] {
  const [login, name, faults] = [loginOf(replacement), subjectOf(principal), [] as Fault[]];
  const isNode = replacement.type !== STANDARD && entry.groups.includes(NODE_GROUP);
  const missing = entry.groups.filter((group) => group && !login.groups.includes(group));
  const changes = [
    missing.length > 0 && `lacks the groups ${missing.map(quoted).join(", ")}`,
    login.username !== entry.username && `has the username ${quoted(login.username)}, not ${quoted(entry.username)}`,
  ].filter(Boolean);
  if (changes.length > 0) {
    const problem = `${name} already logs in through its access entry, which ${changes.join(" and ")}`;
    const fix =
      "If it needs what this line says, change that entry. After the switch there is no way back to this line.";
    if (!isNode || missing.length > 0) faults.push({ kind: "changesLogin", problem, fix, warning: true });
  }
  if (isRole(principal) && !inIam(grants, principal)) {
    const problem = `IAM did not confirm that ${name} is still the role that its access entry was made for`;
    const fix = "If the role has been created again since, create the entry again.";
    faults.push({ kind: "deadEntry", problem, fix, warning: true });
  }
  return faults;
}
