/** What to do about a principal that the cluster does not let in (401), or does not let do something (403). */
import { accountOf, canonicalArn, isRole } from "../aws/arn";
import { shellWord } from "../core/text";
import { byHost, flag } from "../core/wording";

export interface ClusterName {
  readonly name: string;
  readonly region: string;
  readonly account: string;
}

export interface Fix {
  readonly advice: string;
  /** The command is quoted for a POSIX shell. */
  readonly command?: string | undefined;
}

export function fixInWords({ advice, command }: Fix): string {
  return command ? `${advice} \`${command}\`` : advice;
}

/** An entry that is to be made. */
export interface NewEntry {
  readonly cluster: ClusterName;
  readonly mode: string;
  readonly arn: string;
  /** A session's ARN does not show its role's path, and nor does aws-auth. */
  readonly lacksPath: boolean;
  readonly asAccessEntry: boolean;
  /** The flags of `auth add` that give its username, groups and policies. Without any it is only a login. */
  readonly login?: { readonly flags: readonly string[]; readonly givesRights: boolean };
  /** It takes the place of an entry that exists. */
  readonly adopt?: boolean;
}

/** What lets a principal in, in this authentication mode. */
export function entryInWords(mode: string): string {
  return { API: "access entry", CONFIG_MAP: "entry in aws-auth" }[mode] ?? "access entry or entry in aws-auth";
}

/** The command that makes the entry, and who must run it. `notes` come first. */
export function grantFix(entry: NewEntry, notes: readonly string[] = []): Fix {
  const { cluster, mode, arn, asAccessEntry, login, adopt } = entry;
  // EKS refuses an access entry for a role without its path. Whoever runs the command may be allowed to read it.
  const needsPath = asAccessEntry && entry.lacksPath && isRole(arn);
  const canLookUp = needsPath && accountOf(arn) === cluster.account;
  const lookUp = `aws iam get-role --role-name ${shellWord(arn.slice(arn.lastIndexOf("/") + 1))} --query Role.Arn --output text`;
  const command = authCommand(
    "add",
    cluster,
    canLookUp ? `--role-arn "$(${lookUp})"` : flag(isRole(arn) ? "roleArn" : "userArn", arn),
    ...(login?.flags ?? []),
    ...(mode === "API_AND_CONFIG_MAP" ? [flag("backend", asAccessEntry ? "accessEntries" : "configMap")] : []),
    ...(adopt ? ["--adopt"] : []),
  );
  const sentences = [
    ...notes,
    needsPath && !canLookUp && "If the role has a path, add it to the ARN.",
    !login?.givesRights && "A login alone gives no rights, so add --groups.",
    `Run this as ${asAccessEntry ? "someone whom IAM allows to create access entries" : "an administrator of the cluster"}:`,
  ];
  return { advice: sentences.filter(Boolean).join(" "), command };
}

/** For someone who may read what the refused principal may not. */
export function whoAmICommand(cluster: ClusterName, arn: string): string {
  return authCommand("whoami", cluster, flag("arn", arn));
}

/** Whoever runs it has credentials of their own, which may reach a cluster of the same name in another account. */
function authCommand(verb: string, { name, region, account }: ClusterName, ...flags: string[]): string {
  const where = [name, flag("region", region), flag("allowedAccountIds", account)];
  return ["eks-converge auth", verb, ...where, ...flags].join(" ");
}

/** All that a wait knows of itself. It reads neither IAM nor the entries. */
export interface KnownCaller {
  readonly cluster: ClusterName;
  readonly mode: string;
  readonly callerArn: string;
  readonly assumesRole: boolean;
  /** Set if the user has probably not meant this identity. Access must then not be granted to it. */
  readonly ignoredProfile: string | undefined;
}

export function unauthorizedAdvice(caller: KnownCaller): string {
  const { cluster, mode } = caller;
  const arn = canonicalArn(caller.callerArn);
  // The command has no --adopt, which would drop the groups and policies of an entry that this has not read.
  const notes = [
    `It needs an ${entryInWords(mode)}.`,
    `If it has one, \`${whoAmICommand(cluster, arn)}\` shows what is wrong, and the command that replaces it.`,
    "Otherwise create one.",
  ];
  const grant = grantFix({ cluster, mode, arn, lacksPath: true, asAccessEntry: mode !== "CONFIG_MAP" }, notes);
  return adviceFor(caller, fixInWords(grant));
}

export const GRANT_IN_RBAC =
  "The login works. Have an administrator bind a role with that right to this user or one of its groups";

export function forbiddenAdvice(caller: KnownCaller): string {
  const orPolicy = caller.mode === "CONFIG_MAP" ? "" : ", or associate an access policy that has it";
  return adviceFor(caller, `${GRANT_IN_RBAC}${orPolicy}.`);
}

function adviceFor({ callerArn, assumesRole, ignoredProfile }: KnownCaller, fix: string): string {
  // The AWS provider's role creates the cluster, and this provider cannot see that block.
  const otherRole = "If the aws provider block has assume_role, repeat that role in this provider's assume_roles. ";
  const hint = byHost({ terraform: assumesRole ? "" : otherRole, other: "" });
  return `The caller is ${canonicalArn(callerArn)}. ${ignoredProfile ?? hint + fix}`;
}
