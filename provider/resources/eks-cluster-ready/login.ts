import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { AssumeRole } from "../../aws/arguments";
import { awsProviderConfig } from "../../aws/provider-config";
import type { Rule } from "../../core/resource";
import type { Run } from "../../core/run";
import type { Args } from "./schema";

const NOT_ON_PATH =
  'The kubeconfig runs "eks-converge", which is not on PATH, so it cannot log in from here. Add the project\'s ' +
  'node_modules/.bin to PATH, as `npx -c "pulumi up"` does, or install the package globally.';

/**
 * `aws eks get-token` takes one role, and nothing that a trust policy may ask for. It also names the session itself and
 * sends no session policy, but neither changes which role logs in.
 */
export const identityIsExpressible: Rule<Args> = {
  reads: ["tokenCommand", "assumeRoles"],
  check({ tokenCommand, assumeRoles: [role, second] }) {
    const obstacle = second ? "a chain of roles" : role && trustSetting(role);
    const message = `"aws eks get-token" cannot log in with ${obstacle}. Set tokenCommand: "eks-converge".`;
    return tokenCommand === "aws" && obstacle ? [{ path: "assumeRoles", message }] : [];
  },
};

function trustSetting({ externalId, tags = {}, sourceIdentity }: AssumeRole): string | undefined {
  if (externalId) return "externalId";
  return Object.keys(tags).length > 0 ? "session tags" : sourceIdentity && "sourceIdentity";
}

/** What the arguments alone do not show: a credential that no kubeconfig may hold, or a command that is missing. */
export function loginWarnings(run: Run<Args>): string[] {
  const { tokenCommand } = run.args;
  const { accessKey, assumeRoleWithWebIdentity: webIdentity } = awsProviderConfig(run).credentials ?? {};
  const ownKeys = !webIdentity && accessKey && accessKey !== process.env.AWS_ACCESS_KEY_ID;
  const setting = webIdentity?.webIdentityToken ? "webIdentityToken" : ownKeys && "aws:accessKey";
  const cannotHold =
    `A kubeconfig must not hold ${setting}, so this one logs in with the credentials of wherever it is used. To use ` +
    "it as this resource's identity, move the credentials to a profile, a token file or the AWS_* variables.";
  return [
    ...(setting ? [cannotHold] : []),
    ...(tokenCommand === "eks-converge" && !isOnPath(tokenCommand) ? [NOT_ON_PATH] : []),
  ];
}

function isOnPath(command: string): boolean {
  const file = process.platform === "win32" ? `${command}.cmd` : command;
  return (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, file)));
}
