import { canonicalArn } from "../../aws/arn";
import type { ListKey, Mapping } from "../../aws-auth";
import { digest, isRecord, type Values } from "../../core/values";
import type { Args } from "./schema";

/** One principal's access, as aws-auth would hold it. */
export interface Grant extends Mapping {
  readonly key: ListKey;
  /** The argument that asks for it. */
  readonly path: string;
}

export type Login = Pick<Mapping, "username" | "groups">;

export const ADMIN_GROUP = "system:masters";
export const NODE_GROUP = "system:nodes";

const NODE_GROUPS = ["system:bootstrappers", NODE_GROUP];
const NODES = {
  linux: { username: "system:node:{{EC2PrivateDNSName}}", groups: NODE_GROUPS },
  windows: { username: "system:node:{{EC2PrivateDNSName}}", groups: [...NODE_GROUPS, "eks:kube-proxy-windows"] },
  fargate: { username: "system:node:{{SessionName}}", groups: [...NODE_GROUPS, "system:node-proxier"] },
};
export const ANY_NODE_GROUP: ReadonlySet<string> = new Set(Object.values(NODES).flatMap(({ groups }) => groups));
const NOUNS: Readonly<Record<ListKey, string>> = { mapRoles: "role", mapUsers: "user", mapAccounts: "account" };

type Declared = Pick<Args, "roleMappings" | "userMappings" | "nodeRoles" | "accounts">;

export function declaredGrants({ roleMappings, userMappings, nodeRoles, accounts }: Declared): Grant[] {
  const grant = (key: ListKey, path: string, arn: string, as: Partial<Mapping>): Grant => {
    const principal = canonicalArn(arn);
    return { key, path, principal, username: as.username ?? principal, groups: [...new Set(as.groups)] };
  };
  return [
    ...roleMappings.map((role, at) => grant("mapRoles", `roleMappings[${at}]`, role.roleArn, role)),
    ...nodeRoles.map((node, at) => grant("mapRoles", `nodeRoles[${at}]`, node.roleArn, NODES[node.type])),
    ...userMappings.map((user, at) => grant("mapUsers", `userMappings[${at}]`, user.userArn, user)),
    ...accounts.map((account, at) => grant("mapAccounts", `accounts[${at}]`, account, { username: "" })),
  ];
}

/** One for each principal: node groups often share a role. */
export function grantsOf(args: Declared): Grant[] {
  return [...new Map(declaredGrants(args).map((grant) => [principalId(grant.key, grant.principal), grant])).values()];
}

/** Names a principal in the ledger without revealing it. The authenticator ignores case. */
export function principalId(key: ListKey, principal: string): string {
  return `${NOUNS[key]}:${digest(principal.toLowerCase())}`;
}

export function isIdOf(key: ListKey, id: string): boolean {
  return id.startsWith(`${NOUNS[key]}:`);
}

/** Equal for mappings that give the same login. */
export function contentId({ username, groups }: Mapping): string {
  return digest(JSON.stringify([username, [...new Set(groups)].sort()]));
}

export function nameOf(key: ListKey, { principal }: Mapping): string {
  return `${NOUNS[key]} ${principal}`;
}

export function loginInWords({ username, groups }: Login): string {
  return `username ${JSON.stringify(username)}, groups ${JSON.stringify(groups)}`;
}

export function inWords(key: ListKey, mapping: Mapping): string {
  return key === "mapAccounts" ? nameOf(key, mapping) : `${nameOf(key, mapping)} (${loginInWords(mapping)})`;
}

export function outline(inputs: Values): string[] {
  const nouns = { roleMappings: "role", nodeRoles: "node role", userMappings: "user", accounts: "account" };
  return Object.entries(nouns).flatMap(([name, noun]) =>
    [inputs[name] ?? []].flat().map((item) => `+ ${noun} ${isRecord(item) ? (item.roleArn ?? item.userArn) : item}`),
  );
}
