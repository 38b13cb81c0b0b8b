import { z } from "zod";
import { type CommonArgs, commonArguments, identityArguments, text } from "../core/arguments";

function iamArn(type: "role" | "user"): z.ZodString {
  // An account's root logs in as a user does, so it is accepted as one.
  const root = type === "user" ? "|root" : "";
  const hint = `must be an IAM ${type} ARN such as "arn:aws:iam::111122223333:${type}/name"`;
  return z
    .string(hint)
    .regex(new RegExp(`^arn:aws[a-z-]*:iam::\\d{12}:(${type}/([!-~]+/)?[\\w+=,.@-]+${root})$`), hint);
}

export const roleArn = iamArn("role");
export const userArn = iamArn("user");

const ACCOUNT_HINT = 'must be 12 digits in a string, such as "012345678901"';
export const accountId = z.string(ACCOUNT_HINT).regex(/^\d{12}$/, ACCOUNT_HINT);

export const clusterName = z
  .string()
  .regex(/^[0-9A-Za-z][\w-]{0,99}$/, "must be a cluster's name, not its ARN: up to 100 letters, digits, - and _")
  .describe("The name of the EKS cluster.");

const VERSION_HINT = 'must be a Kubernetes minor version in a string, such as "1.30" (the number 1.30 is 1.3)';
export const kubernetesVersion = z.string(VERSION_HINT).regex(/^[1-9]\d*\.(0|[1-9]\d*)$/, VERSION_HINT);

export const assumeRole = z
  .strictObject({
    roleArn: roleArn.describe("The ARN of the role to assume."),
    sessionName: z
      .string()
      .regex(/^[\w+=,.@-]{2,64}$/, "must be 2 to 64 letters, digits and +=,.@_-")
      .optional()
      .describe("The session's name in CloudTrail."),
    // STS quotes an external id that breaks its pattern, so one is never sent.
    externalId: z
      .string()
      .regex(/^[\w+=,.@:/-]{1,1224}$/, "must be up to 1,224 letters, digits and +=,.@:/_-")
      .optional()
      .describe("The external id that the role's trust policy requires."),
    tags: z.record(text, z.string()).optional().describe("Session tags."),
    transitiveTagKeys: z
      .array(text)
      .optional()
      .describe("The keys of the session tags that are passed on to the next role."),
    sourceIdentity: text.optional().describe("The source identity to set on the session."),
    policy: text.optional().describe("A session policy, as JSON, that limits what the role may do."),
    policyArns: z.array(text).optional().describe("The ARNs of managed policies that limit what the role may do."),
  })
  .meta({ title: "AssumeRole" });

function withoutSessionNames(roles: unknown): unknown {
  return Array.isArray(roles) ? roles.map((role: AssumeRole) => ({ ...role, sessionName: undefined })) : roles;
}

export const awsArguments = {
  region: z
    .string()
    .regex(/^[a-z]+(-[a-z]+)+-\d+$/, 'must be a region such as "eu-west-1"')
    .optional()
    .describe("The AWS region."),
  profile: text
    .optional()
    .describe("The profile in the shared AWS files to take credentials from.")
    .register(identityArguments, {}),
  assumeRoles: z
    .array(assumeRole)
    .default([])
    .describe("Roles to assume in order, each with the credentials of the one before.")
    .register(identityArguments, { comparable: withoutSessionNames }),
  allowedAccountIds: z.array(accountId).optional().describe("Refuse to act in any other AWS account."),
  forbiddenAccountIds: z.array(accountId).optional().describe("Refuse to act in these AWS accounts."),
};

/** The schema of a resource or a task: its own arguments, and then those that all of them take. */
export function argumentsWith<Own extends z.ZodRawShape>(
  own: Own,
): z.ZodObject<Own & typeof awsArguments & typeof commonArguments, z.core.$strict> {
  return z.strictObject({ ...own, ...awsArguments, ...commonArguments });
}

export type AwsSettings = z.output<z.ZodObject<typeof awsArguments>>;
export type AwsArgs = AwsSettings & CommonArgs;
export type AssumeRole = z.output<typeof assumeRole>;
