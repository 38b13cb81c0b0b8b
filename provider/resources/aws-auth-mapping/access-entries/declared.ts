import { canonicalArn } from "../../../aws/arn";
import type { ArgumentProblem } from "../../../core/errors";
import { digest, formatPath, type Path } from "../../../core/values";
import type { Declared } from "../declared";
import { type Access, STANDARD } from "../model/access";

/** The access entry that a declared principal is to have. */
export interface EntryGrant extends Access {
  /** As EKS spells it, if the entry exists. */
  readonly principalArn: string;
  readonly from: Path;
}

/** The same login as aws-auth would give, where EKS's own default would add the session's name. */
export function usernameOf({ type, username, principalArn }: Omit<EntryGrant, "from">): string | undefined {
  return type === STANDARD ? (username ?? canonicalArn(principalArn)) : undefined;
}

/** Equal for grants that give the same access. It is stored in tags. */
export function contentOf(grant: Omit<EntryGrant, "from">): string {
  const policies = Object.entries(grant.policies).sort(([a], [b]) => (a < b ? -1 : 1));
  return digest(JSON.stringify([grant.type, usernameOf(grant), grant.groups, Object.fromEntries(policies)]));
}

/** What aws-auth can say and an access entry cannot. */
export function inexpressible(declared: readonly Declared[]): ArgumentProblem[] {
  const problems = declared.flatMap(({ from, principal, entry: { username = "", groups } }) => {
    const reserved = groups.filter((group) => /^system:|\{\{/.test(group));
    const checks: [unknown, string, string][] = [
      [
        principal.includes(":role/aws-service-role/"),
        "",
        "is a service-linked role, which cannot have an access entry",
      ],
      [
        reserved.length,
        ".groups",
        `cannot hold ${reserved.join(", ")} in an access entry. Map nodes through "nodeRoles"`,
      ],
      [/^(system|eks|aws|amazon|iam):/.test(username), ".username", "has a prefix that access entries reserve"],
      [
        /^[^:]*\{\{SessionName(Raw)?\}\}/.test(username),
        ".username",
        "needs a colon before {{SessionName}} in an access entry",
      ],
      [
        /\{\{(?!SessionName(Raw)?\}\})/.test(username),
        ".username",
        "can hold no other template than {{SessionName}} in an access entry",
      ],
    ];
    return checks.filter(([wrong]) => wrong).map(([, field, message]) => ({ path: formatPath(from) + field, message }));
  });
  const accounts = { path: "accounts", message: "has no equivalent in access entries. Map each role and user instead" };
  return declared.some(({ key }) => key === "mapAccounts") ? [...problems, accounts] : problems;
}
