/** Commands that a fix prints. Each says where it acts, since the shell that it is pasted into may be set up for another place. */
import { identityFlags } from "../aws/commands";
import type { Identity } from "../aws/credentials";
import { shellWord } from "../core/text";
import { flag } from "../core/wording";

export type AwsIdentity = Pick<Identity, "region" | "profile" | "assumeRoles">;

/** A cluster, and the identity through which it was found. */
export interface ClusterPlace {
  readonly name: string;
  readonly identity: AwsIdentity;
}

export interface EksContext extends ClusterPlace {
  readonly arn: string;
}

/** `words` must be quoted already. People share what they are shown, so the command holds no external id. */
export function ownCommand(identity: AwsIdentity, ...words: string[]): string {
  return ["eks-converge", ...words, ...identityFlags(identity, identity.region)].join(" ");
}

/**
 * A command of the AWS CLI in backticks. `words` must be quoted already. No flag makes that CLI assume a role, and the
 * profile alone may lead to another account, so a role is named beside the command and the profile is then left out.
 */
export function quotedAws({ region, profile, assumeRoles }: AwsIdentity, ...words: string[]): string {
  const role = assumeRoles.at(-1)?.roleArn;
  const command = ["aws", ...words, flag("region", region), ...(profile && !role ? [flag("profile", profile)] : [])];
  return `\`${command.join(" ")}\`${role ? ` as ${role}` : ""}`;
}

/** The same, for a command of EKS about a part of the cluster. */
export function quotedEks({ name, identity }: ClusterPlace, verb: string, ...words: string[]): string {
  return quotedAws(identity, "eks", verb, flag("clusterName", name), ...words);
}

/**
 * A kubectl command that writes, for the end of a sentence. The current context may be another cluster's, so the
 * command names this one's and fails if there is none.
 */
export function runKubectl(words: readonly string[], { name, identity, arn }: EksContext): string {
  const command = ["kubectl", ...words, "--context", arn].map(shellWord).join(" ");
  return `run \`${command}\` (${quotedAws(identity, "eks update-kubeconfig", flag("name", name))} makes that context)`;
}
