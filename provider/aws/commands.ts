import { UserError } from "../core/errors";
import { shellWord } from "../core/text";
import { isRecord } from "../core/values";
import { flag } from "../core/wording";
import type { AssumeRole, AwsArgs } from "./arguments";
import type { Identity } from "./credentials";

/** A kubeconfig that must not hold a role's external id names a variable in its place, which the token command reads. */
const REFERENCE = /^env:(EKS_CONVERGE_EXTERNAL_ID(?:_\d+)?)$/;

export interface SweepTarget {
  readonly clusterName: string;
  readonly vpcId: string;
  readonly region: string;
}

/** The CLI command that searches a VPC as the same identity as this run, for a message. `more` are further flags. */
export function sweepCommand({ clusterName, vpcId, region }: SweepTarget, args: AwsArgs, ...more: string[]): string {
  return [`eks-converge sweep ${clusterName}`, flag("vpcId", vpcId), ...identityFlags(args, region), ...more].join(" ");
}

export function withExternalIdVariables(roles: readonly Partial<AssumeRole>[]): object[] {
  return roles.map((role, at) =>
    role.externalId ? { ...role, externalId: `env:EKS_CONVERGE_EXTERNAL_ID${at === 0 ? "" : `_${at + 1}`}` } : role,
  );
}

/** The roles have not been validated yet, so anything else is returned as it is. */
export function withExternalIdValues(roles: readonly unknown[], env: NodeJS.ProcessEnv): unknown[] {
  return roles.map((role) => {
    if (!isRecord(role)) return role;
    const [, variable] = REFERENCE.exec(String(role.externalId)) ?? [];
    if (!variable) return role;
    if (!env[variable]) throw new UserError(`set ${variable} to the external id of ${role.roleArn}.`);
    return { ...role, externalId: env[variable] };
  });
}

/** The flags with which a printed command acts as this identity. An external id comes from the user's shell. */
export function identityFlags(
  { profile, assumeRoles }: Partial<Pick<Identity, "profile">> & Pick<Identity, "assumeRoles">,
  region: string,
): string[] {
  const roles = assumeRoles.map((role, at) => {
    if (Object.keys(role).length === 1) return flag("assumeRoles", role.roleArn);
    if (!role.externalId) return flag("assumeRoles", role);
    const before = JSON.stringify({ ...role, externalId: undefined }).replace(/}$/, ',"externalId":"');
    const variable = at === 0 ? "EXTERNAL_ID" : `EXTERNAL_ID_${at + 1}`;
    return `--assume-roles ${shellWord(before)}"\${${variable}:?}"${shellWord('"}')}`;
  });
  return [flag("region", region), ...(profile ? [flag("profile", profile)] : []), ...roles];
}
