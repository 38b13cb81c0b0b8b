import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { AssumeRole } from "../../aws/arguments";
import { awsProviderConfig } from "../../aws/provider-config";
import { type ArgumentProblem, problemIf } from "../../core/errors";
import type { Rule } from "../../core/resource";
import type { Run } from "../../core/run";
import type { Values } from "../../core/values";
import { byHost, field, setting, term } from "../../core/wording";
import type { Args } from "./schema";

const NOT_ON_PATH =
  'The kubeconfig runs "eks-converge", which is not on PATH, so it cannot log in from here. Add the project\'s ' +
  `node_modules/.bin to PATH${byHost({ pulumi: ', as `npx -c "pulumi up"` does', other: "" })}, or install the package globally.`;
const NO_AWS_CLI =
  'The kubeconfig runs "aws", which is not on PATH, so a Kubernetes provider cannot log in from here. Install the ' +
  `AWS CLI, or ${term("set")} ${setting("tokenCommand", "eks-converge")}.`;
const MOVE_CREDENTIALS =
  "To use it as this resource's identity, move the credentials to a profile, a token file or the AWS_* variables.";

/**
 * `aws eks get-token` takes one role, and none of the settings that a trust policy may require, so those are refused.
 * It also names the session itself and sends no session policy, but neither changes which role logs in.
 */
export const tokenCommandSupportsRoles: Rule<Args> = {
  reads: ["tokenCommand", "assumeRoles"],
  onlyForApply: true,
  check(args) {
    const blocker = unsupportedRoleSetting(args);
    const message = `"aws eks get-token" cannot log in with ${blocker}. ${term("Set")} ${setting("tokenCommand", "eks-converge")}.`;
    return problemIf(blocker, "assumeRoles", message);
  },
};

/** The part of the roles that the token command cannot express, if any. */
export function unsupportedRoleSetting({ tokenCommand, assumeRoles: [role, second] }: Args): string | undefined {
  if (tokenCommand !== "aws") return undefined;
  return second ? "a chain of roles" : role && trustSetting(role);
}

function trustSetting({ externalId, tags = {}, sourceIdentity }: AssumeRole): string | undefined {
  if (externalId) return field("externalId");
  return Object.keys(tags).length > 0 ? "session tags" : sourceIdentity && field("sourceIdentity");
}

/** The provider's setting that is itself a credential, which no kubeconfig may hold. */
function inlineCredential(providerConfig: Values): string | undefined {
  const { accessKey, assumeRoleWithWebIdentity: webIdentity } = awsProviderConfig({ providerConfig }).credentials ?? {};
  if (webIdentity) return webIdentity.webIdentityToken && "webIdentityToken";
  return accessKey && accessKey !== process.env.AWS_ACCESS_KEY_ID ? "aws:accessKey" : undefined;
}

export function providerProblems({ tokenCommand = "aws" }: Values, providerConfig: Values): ArgumentProblem[] {
  const blocker = inlineCredential(providerConfig);
  const message =
    `"aws eks get-token" cannot log in with ${blocker}, which a kubeconfig must not hold. ${MOVE_CREDENTIALS} To ` +
    `accept a kubeconfig that logs in with the credentials of wherever it is used, ${term("set")} ${setting("tokenCommand", "eks-converge")}.`;
  return problemIf(blocker && tokenCommand === "aws", "tokenCommand", message);
}

/** Warns of what the arguments do not show: a credential that no kubeconfig may hold, or a missing command. */
export function loginWarnings({ args, providerConfig }: Run<Args>): string[] {
  const { tokenCommand, checkEndpoint } = args;
  // Roles may force this command on a Terraform user who logs in with eksconverge_token, on a runner without Node.
  const isForced =
    byHost({ terraform: true, other: false }) && unsupportedRoleSetting({ ...args, tokenCommand: "aws" });
  // The other hosts have ways to log in without the kubeconfig, and a runner with no route has no use for it.
  const needsCommand =
    tokenCommand === "eks-converge" ? !isForced : checkEndpoint && byHost({ pulumi: true, other: false });
  const blocker = inlineCredential(providerConfig);
  const cannotHold =
    `A kubeconfig must not hold ${blocker}, so this one logs in with the credentials of wherever it is used. ` +
    MOVE_CREDENTIALS;
  return [
    ...(blocker ? [cannotHold] : []),
    ...(needsCommand && !isOnPath(tokenCommand) ? [tokenCommand === "aws" ? NO_AWS_CLI : NOT_ON_PATH] : []),
  ];
}

function isOnPath(command: string): boolean {
  const files = process.platform === "win32" ? [`${command}.cmd`, `${command}.exe`] : [command];
  const folders = (process.env.PATH ?? "").split(delimiter);
  return folders.some((folder) => files.some((file) => existsSync(join(folder, file))));
}
