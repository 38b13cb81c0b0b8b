import { accountOf, canonicalArn, isRole } from "../../aws/arn";
import { MISSING } from "../../aws/iam";
import {
  ACCOUNTS_UNSUPPORTED,
  contentProblems,
  principalProblem,
  usernameProblems,
} from "../../resources/aws-auth-mapping/access-entries/eligibility";
import type { IamFacts } from "../../resources/aws-auth-mapping/access-entries/entry";
import {
  type Access,
  type Login,
  sameAccess,
  standardAccess,
  subjectOf,
} from "../../resources/aws-auth-mapping/model/access";
import { needsInstance } from "../../resources/aws-auth-mapping/model/templates";
import type { Backend } from "../../resources/aws-auth-mapping/schema";
import { inIam } from "../grants";
import { type Item, itemOf, parseItem } from "../item";
import type { LeftOut, UsernameChange } from "./schema";

export interface Exported {
  readonly principal: string;
  readonly backend: Backend;
  readonly item: Item;
  /** The new access entry differs from the one in aws-auth, so the resource needs `onConflict: "overwrite"`. */
  readonly differsFromAwsAuth?: boolean;
  /** An earlier export's resource created or adopted the entry, so a destroy removes it. */
  readonly removedOnDestroy?: boolean;
  readonly warning?: string | undefined;
  readonly usernameChange?: UsernameChange | undefined;
}

/** An entry that is not exported. */
export interface Skipped extends Pick<LeftOut, "kind" | "reason"> {
  readonly usernameChange?: UsernameChange | undefined;
  /** It cannot move, and an earlier export's resource claims it, so it is still declared in aws-auth. */
  readonly keptInAwsAuth?: Exported;
  /** An earlier export's resource created or adopted the entry, so a declaration without it would revoke it. */
  readonly removedOnDestroy?: boolean | undefined;
}

export type Verdict = Exported | Skipped;

/** The API server adds this group to every login, and an access entry may not name it. */
const AUTHENTICATED_GROUP = "system:authenticated";

/** What an entry that is in effect in aws-auth becomes as an access entry. Pure. */
export function toAccessEntry(principal: string, login: Login, iam: IamFacts, allowUsernameChanges: boolean): Verdict {
  if (!principal.includes(":")) return { kind: "cannotMove", reason: `an account ${ACCOUNTS_UNSUPPORTED}` };
  const found = inIam({ iam }, principal);
  const arn = found && found !== MISSING ? found.arn : principal;

  const same = equivalentLogin(arn, login);
  const keepsUsername =
    itemOf(arn, same).list === "nodeRoles" || (same.username !== "" && usernameProblems(same.username).length === 0);
  // Only EC2 instances can log in under this template, so a new name would let in the role's other sessions too.
  if (!keepsUsername && needsInstance(login)) {
    return { kind: "cannotMove", reason: "it is for EC2 instances, but is not the login of any type of access entry" };
  }
  const access = keepsUsername ? same : { ...same, username: usernameFromArn(arn, login.username) };
  const item = itemOf(arn, access);
  const declared = parseItem(item);
  if (typeof declared === "string") return { kind: "cannotMove", reason: declared };

  const refusal = principalProblem(arn, declared.entry.type, iam);
  const problems = contentProblems(arn, declared.entry).map(({ field = "it", message }) => `${field} ${message}`);
  const reasons = new Set([...(refusal ? [`it ${refusal}`] : []), ...problems]);
  if (reasons.size > 0) return { kind: "cannotMove", reason: [...reasons].join("; ") };

  const usernameChange = keepsUsername ? undefined : { principal: arn, from: login.username, to: access.username };
  if (usernameChange && !allowUsernameChanges) {
    const reason = "its username would change. Pass --allow-username-changes to include it";
    return { kind: "cannotMove", reason, usernameChange };
  }
  const differsFromAwsAuth = !sameAccess(standardAccess(login), access);
  const warning = found || arn.endsWith(":root") ? undefined : notLookedUpWarning(arn, iam);
  return { principal: arn, backend: "accessEntries", item, differsFromAwsAuth, usernameChange, warning };
}

/** Access entries refuse `{{AccountID}}` and `system:authenticated`, so this gives the same login without them. */
function equivalentLogin(arn: string, { username, groups }: Login): Access & Login {
  const fill = (text: string): string => text.replaceAll("{{AccountID}}", accountOf(arn));
  const login = { username: fill(username), groups: groups.filter((group) => group !== AUTHENTICATED_GROUP).map(fill) };
  return { ...standardAccess(login), ...login };
}

/** The new name is an ARN, so it cannot match someone else's RBAC binding. It has the session if the old name did. */
function usernameFromArn(arn: string, old: string): string {
  const session = /\{\{SessionName(Raw)?\}\}/.exec(old)?.[0];
  if (!session || !isRole(arn)) return canonicalArn(arn);
  return `${canonicalArn(arn).replace(/:iam::(\d+):role\//, ":sts::$1:assumed-role/")}/${session}`;
}

function notLookedUpWarning(arn: string, { account }: IamFacts): string {
  const cause =
    accountOf(arn) === account
      ? `IAM refused or did not answer iam:Get${isRole(arn) ? "Role" : "User"}`
      : "it is in another account";
  const risk = isRole(arn) ? "does not exist or has a path" : "does not exist";
  return `${subjectOf(arn)} could not be looked up, because ${cause}. EKS will refuse it if it ${risk}.`;
}
