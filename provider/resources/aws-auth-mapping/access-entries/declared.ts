import { canonicalArn, principalKey } from "../../../aws/arn";
import type { ArgumentProblem } from "../../../core/errors";
import { digest, formatPath, type Path } from "../../../core/values";
import type { Declared } from "../declared";
import { type Access, STANDARD } from "../model/access";
import type { Request } from "../request";
import { ACCOUNTS_UNSUPPORTED, contentProblems, nameProblem } from "./eligibility";
import { type Entries, inIam } from "./entry";
import { mayBelongTo, originIn, ownersIn } from "./tags";

/** The access entry that a declared principal is to have. */
export interface EntryGrant extends Access {
  /** If the entry exists, this is the ARN as EKS spells it. */
  readonly principalArn: string;
  /** The ARN in the arguments, if the entry spells it otherwise. */
  readonly declaredAs?: string | undefined;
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

/**
 * The wanted entries, by ARN. aws-auth allows an ARN without its path or in another case, so such an ARN refers to
 * the role's existing entry, unless the role has been created again with the declared spelling.
 */
export function wantedEntries(entries: Entries, request: Request): Map<string, EntryGrant> {
  if (request.backend !== "accessEntries") return new Map();
  const byKey = Map.groupBy(entries.listed, principalKey);
  const grants = request.declared.map(({ principal, entry, from }): EntryGrant => {
    const key = principalKey(principal);
    const sameName = byKey.get(key) ?? [];
    const role = inIam(principal, entries);
    const refersTo = (arn: string): boolean =>
      [arn.toLowerCase(), key].includes(principal.toLowerCase()) &&
      (role ? arn === role.arn : !declaredExactlyBefore(arn, entries, request));
    const existing = sameName.includes(principal) ? undefined : sameName.find(refersTo);
    return { ...entry, from, principalArn: existing ?? principal, declaredAs: existing && principal };
  });
  return new Map(grants.map((grant) => [grant.principalArn, grant]));
}

/**
 * Decides when IAM cannot be asked. If this resource used to declare the entry's exact ARN and now spells it
 * otherwise, it means another role.
 */
function declaredExactlyBefore(arn: string, { read }: Entries, { memory, former, edited, claimant }: Request): boolean {
  if (memory?.aliased && former.includes(arn)) return !memory.aliased.includes(digest(arn));
  const tags = read.get(arn)?.tags ?? {};
  if (!edited || !mayBelongTo(tags, claimant) || ownersIn(tags).length > 1) return false;
  // EKS makes an entry only under the role's own spelling.
  const origin = originIn(tags);
  return origin?.entry === "made" && !origin.adopted;
}
