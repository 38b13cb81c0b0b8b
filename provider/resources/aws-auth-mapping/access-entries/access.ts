import { canonicalArn } from "../../../aws/arn";
import type { ArgumentProblem } from "../../../core/errors";
import { digest } from "../../../core/values";
import { ADMIN_GROUP } from "../grants";
import type { Args } from "../schema";

/** The namespaces that a policy is limited to, in order. None means the whole cluster. */
export type Scope = readonly string[];

/** What an access entry gives. */
export interface Access {
  readonly type: string;
  readonly username: string | undefined;
  readonly groups: readonly string[];
  /** By policy ARN. */
  readonly policies: Readonly<Record<string, Scope>>;
}

export interface EntryGrant extends Access {
  readonly principalArn: string;
  /** The argument that asks for it. */
  readonly path: string;
}

export const STANDARD = "STANDARD";
const ADMIN_POLICY = "cluster-access-policy/AmazonEKSClusterAdminPolicy";
const NODE_TYPES = { linux: "EC2_LINUX", windows: "EC2_WINDOWS", fargate: "FARGATE_LINUX" };

type Declared = Pick<Args, "roleMappings" | "userMappings" | "nodeRoles" | "accounts">;

export function sorted(texts: readonly string[]): string[] {
  return [...new Set(texts)].sort();
}

export function declaredEntries({ roleMappings, userMappings, nodeRoles }: Declared): EntryGrant[] {
  type Mapping = Omit<Args["roleMappings"][number], "roleArn">;
  const standard = (principalArn: string, path: string, { username, groups, policies }: Mapping): EntryGrant => {
    const admin = groups.includes(ADMIN_GROUP)
      ? [{ policyArn: `arn:${principalArn.split(":")[1]}:eks::aws:${ADMIN_POLICY}` }]
      : [];
    const byArn = Map.groupBy<string, Mapping["policies"][number]>(
      [...policies, ...admin],
      ({ policyArn }) => policyArn,
    );
    // EKS holds one scope for each policy, so several become the widest.
    const scopes = [...byArn].map(([arn, all]): [string, Scope] => [
      arn,
      all.some((each) => !each.namespaces) ? [] : sorted(all.flatMap((each) => each.namespaces ?? [])),
    ]);
    const kubernetesGroups = sorted(groups.filter((group) => group !== ADMIN_GROUP));
    return {
      principalArn,
      path,
      type: STANDARD,
      username,
      groups: kubernetesGroups,
      policies: Object.fromEntries(scopes.sort(([a], [b]) => (a < b ? -1 : 1))),
    };
  };
  return [
    ...roleMappings.map((role, at) => standard(role.roleArn, `roleMappings[${at}]`, role)),
    ...userMappings.map((user, at) => standard(user.userArn, `userMappings[${at}]`, user)),
    ...nodeRoles.map(({ roleArn, type }, at) => ({
      principalArn: roleArn,
      path: `nodeRoles[${at}]`,
      type: NODE_TYPES[type],
      username: undefined,
      groups: [],
      policies: {},
    })),
  ];
}

/** One for each principal, by ARN. A role without its path, as aws-auth has it, stands for an entry that has one. */
export function entryGrantsOf(args: Declared, existing: readonly string[]): Map<string, EntryGrant> {
  const known = new Map([
    ...existing.map((arn) => [canonicalArn(arn).toLowerCase(), arn] as const),
    ...existing.map((arn) => [arn.toLowerCase(), arn] as const),
  ]);
  const byRole = Map.groupBy(declaredEntries(args), ({ principalArn }) => canonicalArn(principalArn).toLowerCase());
  const grants = [...byRole.values()].map((alike) => {
    const grant = alike.reduce((a, b) => (b.principalArn.length > a.principalArn.length ? b : a));
    return { ...grant, principalArn: known.get(grant.principalArn.toLowerCase()) ?? grant.principalArn };
  });
  return new Map(grants.map((grant) => [grant.principalArn, grant]));
}

/** The same login as aws-auth would give, where EKS's own default would add the session's name. */
export function usernameOf({ type, username, principalArn }: EntryGrant): string | undefined {
  return type === STANDARD ? (username ?? canonicalArn(principalArn)) : undefined;
}

/** Equal for grants that give the same access. It is stored in tags. */
export function contentOf(grant: EntryGrant): string {
  return digest(JSON.stringify([grant.type, usernameOf(grant), grant.groups, grant.policies]));
}

export function isAdminPolicy(policyArn: string): boolean {
  return policyArn.endsWith(ADMIN_POLICY);
}

function policyInWords(arn: string, scope: Scope): string {
  return `${arn.split("/").at(-1)}${scope.length > 0 ? ` in ${scope.join(", ")}` : ""}`;
}

export function accessInWords({ type, username, groups, policies }: Access): string {
  if (type !== STANDARD) return `type ${type}`;
  const names = Object.entries(policies).map(([arn, scope]) => policyInWords(arn, scope));
  return `username ${JSON.stringify(username)}, groups ${JSON.stringify(groups)}, policies [${names.join("; ")}]`;
}

export function nameOf(principalArn: string): string {
  return `${principalArn.includes(":user/") ? "user" : "role"} ${principalArn}`;
}

/** What aws-auth can say and an access entry cannot. */
export function inexpressible(args: Declared): ArgumentProblem[] {
  const problems = declaredEntries(args).flatMap(({ path, principalArn, username = "", groups }) => {
    const reserved = groups.filter((group) => /^system:|\{\{/.test(group));
    const checks: [unknown, string, string][] = [
      [
        principalArn.includes(":role/aws-service-role/"),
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
    return checks.filter(([wrong]) => wrong).map(([, field, message]) => ({ path: path + field, message }));
  });
  const accounts = { path: "accounts", message: "has no equivalent in access entries. Map each role and user instead" };
  return args.accounts.length > 0 ? [...problems, accounts] : problems;
}
