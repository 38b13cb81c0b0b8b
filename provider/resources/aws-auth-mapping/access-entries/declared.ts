import { canonicalArn } from "../../../aws/arn";
import type { ArgumentProblem } from "../../../core/errors";
import { digest, formatPath, type Path } from "../../../core/values";
import type { Declared } from "../declared";
import { type Access, STANDARD } from "../model/access";
import { ACCOUNTS_UNSUPPORTED, contentProblems, nameProblem } from "./eligibility";

/** The access entry that a declared principal is to have. */
export interface EntryGrant extends Access {
  /** If the entry exists, this is the ARN as EKS spells it. */
  readonly principalArn: string;
  readonly from: Path;
}

/** EKS's default username includes the session's name. The default here is the ARN, as in aws-auth. */
export function usernameOf({ type, username, principalArn }: Omit<EntryGrant, "from">): string | undefined {
  return type === STANDARD ? (username ?? canonicalArn(principalArn)) : undefined;
}

/** Grants that give the same access have the same digest. It is stored in tags, so its format must not change. */
export function contentDigest(grant: Omit<EntryGrant, "from">): string {
  const policies = Object.entries(grant.policies).sort(([a], [b]) => (a < b ? -1 : 1));
  return digest(JSON.stringify([grant.type, usernameOf(grant), grant.groups, Object.fromEntries(policies)]));
}

/**
 * The arguments that no access entry can express. Any of them ends the run without IAM's answers, so roles that are
 * ruled out by their names alone are reported at the same time.
 */
export function inexpressible(declared: readonly Declared[]): ArgumentProblem[] {
  const principals = declared.filter(({ key }) => key !== "mapAccounts");
  const accounts = declared.filter(({ key }) => key === "mapAccounts").map(({ principal }) => principal);
  const problems = principals.flatMap(({ from, principal, entry }) =>
    contentProblems(principal, entry).map(({ field, message, unquoted = message }) => ({
      path: formatPath(field ? [...from, field] : from),
      message: `${message} (${principal})`,
      unquoted,
    })),
  );
  if (accounts.length > 0)
    problems.push({
      path: "accounts",
      message: `${ACCOUNTS_UNSUPPORTED} (${accounts.join(", ")})`,
      unquoted: ACCOUNTS_UNSUPPORTED,
    });
  if (problems.length === 0) return [];
  const byName = principals.flatMap(({ from, principal }) => {
    const message = nameProblem(principal);
    return message ? [{ path: formatPath(from), message: `${message} (${principal})`, unquoted: message }] : [];
  });
  return [...problems, ...byName];
}
