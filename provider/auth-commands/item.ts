import { isDeepStrictEqual } from "node:util";
import { canonicalArn, isRole } from "../aws/arn";
import type { Values } from "../core/values";
import { allDeclared, type Declared } from "../resources/aws-auth-mapping/declared";
import { type Access, loginOf, NODE_KINDS, STANDARD, sorted } from "../resources/aws-auth-mapping/model/access";
import { args, type LISTS } from "../resources/aws-auth-mapping/schema";

/** One principal, as an item of one of the mapping's lists. */
export interface Item {
  readonly list: (typeof LISTS)[number];
  readonly value: Values | string;
}

type NodeType = keyof typeof NODE_KINDS;

const listsSchema = args.pick({ roleMappings: true, userMappings: true, nodeRoles: true, accounts: true });

/** The authenticator ignores case, but the arguments take an ARN's fixed parts only in lower case. */
export function withLowerCasePrefix(arn: string): string {
  return arn.replace(/^[^/]*/, (prefix) => prefix.toLowerCase());
}

/** The item of a mapping's list that declares this access. Fields that have their default value are left out. */
export function itemOf(principal: string, access: Access): Item {
  if (!principal.includes(":")) return { list: "accounts", value: principal };
  const type = isRole(principal) ? nodeTypeOf(access) : undefined;
  // `auto` also adds a policy, so it does not give what an entry of aws-auth does.
  if (type && (type !== "auto" || access.type !== STANDARD))
    return { list: "nodeRoles", value: { roleArn: principal, type } };
  const groups = access.groups.filter(Boolean);
  const policies = policyItems(access.policies);
  const identity = {
    ...(access.username !== canonicalArn(principal) && { username: access.username }),
    ...(groups.length > 0 && { groups }),
    ...(policies.length > 0 && { policies }),
  };
  return isRole(principal)
    ? { list: "roleMappings", value: { roleArn: principal, ...identity } }
    : { list: "userMappings", value: { userArn: principal, ...identity } };
}

/** The policies as a mapping's arguments name them. */
export function policyItems(policies: Access["policies"]): Values[] {
  return Object.entries(policies).map(([policyArn, namespaces]) => ({
    policyArn,
    ...(namespaces.length > 0 && { namespaces }),
  }));
}

/** The `nodeRoles` type that gives this login. */
export function nodeTypeOf(access: Access): NodeType | undefined {
  return (Object.keys(NODE_KINDS) as NodeType[]).find((name) => {
    const { type, username, groups } = NODE_KINDS[name];
    if (access.type !== STANDARD) return access.type === type;
    return isDeepStrictEqual(loginOf(access), { username, groups: sorted(groups) });
  });
}

/** Parses the item with the mapping's own schema. A string says why an apply would reject it. */
export function parseItem({ list, value }: Item): Declared | string {
  const { data, error } = listsSchema.safeParse({ [list]: [value] });
  const [declared] = data ? allDeclared(data) : [];
  const isName = (step: PropertyKey): step is string => typeof step === "string";
  return declared ?? (error?.issues ?? []).map(({ path, message }) => `${path.findLast(isName)} ${message}`).join("; ");
}
