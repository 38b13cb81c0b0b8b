import { isDeepStrictEqual } from "node:util";
import { canonicalArn, isRole } from "../../aws/arn";
import { allDeclared, type Declared } from "../../resources/aws-auth-mapping/declared";
import { type Access, loginOf, NODE_KINDS, STANDARD, sorted } from "../../resources/aws-auth-mapping/model/access";
import { args } from "../../resources/aws-auth-mapping/schema";
import type { Item, Skipped } from "./types";

const listsSchema = args.pick({ roleMappings: true, userMappings: true, nodeRoles: true, accounts: true });

/** The authenticator ignores case, but the arguments take an ARN's fixed parts only in lower case. */
export function withLowerCasePrefix(arn: string): string {
  return arn.replace(/^[^/]*/, (prefix) => prefix.toLowerCase());
}

/** The item of a mapping's list that declares this access. Fields that have their default value are left out. */
export function itemOf(principal: string, access: Access): Item {
  if (!principal.includes(":")) return { list: "accounts", value: principal };
  const type = isRole(principal) ? nodeTypeOf(access) : undefined;
  if (type) return { list: "nodeRoles", value: { roleArn: principal, type } };
  const groups = access.groups.filter(Boolean);
  const policies = Object.entries(access.policies).map(([policyArn, namespaces]) => ({
    policyArn,
    ...(namespaces.length > 0 && { namespaces }),
  }));
  const identity = {
    ...(access.username !== canonicalArn(principal) && { username: access.username }),
    ...(groups.length > 0 && { groups }),
    ...(policies.length > 0 && { policies }),
  };
  return isRole(principal)
    ? { list: "roleMappings", value: { roleArn: principal, ...identity } }
    : { list: "userMappings", value: { userArn: principal, ...identity } };
}

/** The `nodeRoles` type that gives this access. `auto` also adds a policy, so no entry of aws-auth matches it. */
function nodeTypeOf(access: Access): string | undefined {
  const login = loginOf(access);
  const fits = ([name, { type, username, groups }]: [string, (typeof NODE_KINDS)[keyof typeof NODE_KINDS]]): boolean =>
    access.type === STANDARD
      ? name !== "auto" && isDeepStrictEqual(login, { username, groups: sorted(groups) })
      : access.type === type;
  return Object.entries(NODE_KINDS).find(fits)?.[0];
}

/** Parses the item with the mapping's own schema, so that an export holds nothing that an apply would reject. */
export function parseItem({ list, value }: Item): Declared | Skipped {
  const { data, error } = listsSchema.safeParse({ [list]: [value] });
  const [declared] = data ? allDeclared(data) : [];
  const problems = error?.issues.map(({ path, message }) => `${path.findLast(isName)} ${message}`) ?? [];
  return declared ?? { kind: "undeclarable", reason: problems.join("; ") };
}

function isName(step: PropertyKey): step is string {
  return typeof step === "string";
}
