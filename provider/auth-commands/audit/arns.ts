import { canonicalArn } from "../../aws/arn";
import { type Fault, PLACEHOLDER, quoted } from "./findings";

export const NAME = String.raw`[\w+=,.@-]+`;
/** The ARNs that a caller can have once the authenticator has turned a session into its role. It ignores case. */
const MATCHABLE = new RegExp(
  String.raw`^arn:aws[a-z-]*:(iam::\d{12}:(role/${NAME}|user/([!-~]+/)?${NAME}|root)|sts::\d{12}:federated-user/${NAME})$`,
  "i",
);
const INVISIBLE = /[\s\p{Cf}]/gu;
const MASKED = /:(x{4,}|\d*x{4,}\d*|\[[^\]]*\]|[a-z_-]*account[a-z_-]*):/i;
const WHOLE_ARN = "Write the ARN that `aws iam get-role` or `aws iam get-user` shows";

const OTHER_KINDS: Readonly<Record<string, readonly [noun: string, fix: string]>> = {
  group: ["an IAM group", "Map each member, or a role that the group may assume."],
  "instance-profile": ["an instance profile", "Write the ARN of its role, which `aws iam get-instance-profile` shows."],
  policy: ["an IAM policy", "Map the roles or users that it is attached to."],
};

/** Why no caller can ever have this ARN. `partition` is the cluster's, if it is known. Pure. */
export function arnFault(text: string, partition: string | undefined): Fault | undefined {
  const meant = correctedArn(text, partition);
  const fault = (kind: Fault["kind"], why: string, otherwise = `${WHOLE_ARN}.`): Fault => ({
    kind,
    problem: `${quoted(text)} ${why}, so it never matches`,
    fix: meant ? `Write ${meant}.` : otherwise,
    meant,
  });
  const [, written = "", service = "", region, account = "", resource = ""] = text.toLowerCase().split(":");
  const [type = ""] = resource.split("/");
  if (MATCHABLE.test(text) && !text.includes("*")) {
    const foreign = partition !== undefined && written !== partition;
    return foreign ? fault("partition", `is in the partition ${written}, and the cluster in ${partition}`) : undefined;
  }
  if (type === "assumed-role" && meant) return fault("sessionArn", "names a session, and aws-auth needs the role");
  if (PLACEHOLDER.test(text) || MASKED.test(text)) return fault("placeholder", "holds a placeholder");
  if (text.search(INVISIBLE) >= 0) return fault("whitespace", "holds white space or an invisible character");
  if (/[*?]/.test(text)) {
    return fault("wildcard", "holds a wildcard, which aws-auth does not expand", "Give each principal an entry.");
  }
  if (/^\d{12}$/.test(text)) {
    return fault("arnKind", "is an account id", `${WHOLE_ARN}, or list the account in mapAccounts.`);
  }
  if (!/^arn:/i.test(text)) return fault(/^[A-Z_]+$/.test(text) ? "placeholder" : "invalidArn", "is not an ARN");
  const [noun, fix] = Object.hasOwn(OTHER_KINDS, type) ? (OTHER_KINDS[type] ?? []) : [];
  if (noun) return fault("arnKind", `is ${noun}, which cannot log in`, fix);
  if (resource && !["iam", "sts"].includes(service)) return fault("arnKind", "is not an IAM role or user");
  if (resource && !/^\d{12}$/.test(account)) return fault("accountId", "has an account id that is not 12 digits");
  if (resource && region) return fault("invalidArn", "has a region, which no IAM ARN has");
  if (service === "iam" && /^role\/.*\/./.test(resource) && meant) return fault("rolePath", "has a path");
  return fault("invalidArn", "is not the ARN of a role or a user");
}

/** Returns the corrected ARN, if it can be corrected without guessing a name or an account. */
function correctedArn(text: string, partition: string | undefined): string | undefined {
  const bare = text.replace(INVISIBLE, "").replace(/^["'“”‘’]+|["'“”‘’,;/]+$/g, "");
  const parts = /^(?:arn:)+([\w-]*):(?:iam|sts):(?:[a-z\d-]*:)?(\d{12}):+([a-z-]+)(?:[/:]+(.+))?$/i.exec(bare);
  const [, written, account, type = "", rest = ""] = parts ?? [];
  const kind = type.toLowerCase().replace(/^(role|user)s$/, "$1");
  const prefix = `arn:${partition ?? written}:${kind === "federated-user" ? "sts" : "iam"}::${account}`;
  const resource = kind === "assumed-role" ? `role/${rest.split("/")[0]}` : rest ? `${kind}/${rest}` : kind;
  const arn = canonicalArn(`${prefix}:${resource}`);
  return parts && MATCHABLE.test(arn) && !arn.includes("*") ? arn : undefined;
}

/** Why an item of `mapAccounts` is no account. */
export function accountFault(text: string): Fault | undefined {
  if (/^\d{12}$/.test(text)) return undefined;
  const meant = /(?<!\d)\d{12}(?!\d)/.exec(text.replace(/(?<=\d)[-_ ](?=\d)/g, ""))?.[0];
  const padding = /^\d{1,11}$/.test(text) ? ", with any leading zeros" : "";
  return {
    kind: PLACEHOLDER.test(text) ? "placeholder" : "accountId",
    problem: `${quoted(text)} is not an account id of 12 digits, so it never matches`,
    fix: meant ? `Write "${meant}".` : `Write the 12 digits in quotes${padding}.`,
    meant,
  };
}

/** The authenticator drops an `sso` entry that fails these checks. */
export function ssoFault(sso: { readonly permissionSetName: string; readonly accountId: string }): Fault | undefined {
  if (!/^\d{12}$/.test(sso.accountId)) {
    const problem = `sso.accountID is ${quoted(sso.accountId)}, so the entry never matches`;
    return { kind: "accountId", problem, fix: "Write the 12 digits in quotes." };
  }
  if (/^[\w+=,.@-]{1,32}$/.test(sso.permissionSetName)) return undefined;
  const problem = `sso.permissionSetName is ${quoted(sso.permissionSetName)}, so the entry never matches`;
  return { kind: "invalidArn", problem, fix: "Write the name of one permission set." };
}
