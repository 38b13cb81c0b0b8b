import type {
  AssumeRoleRequest,
  AssumeRoleResponse,
  AssumeRoleWithWebIdentityRequest,
  AssumeRoleWithWebIdentityResponse,
  GetCallerIdentityResponse,
} from "@aws-sdk/client-sts";
import { type Iam, isAllowed, type Role } from "./iam";
import { QUERY_FAILURES, query } from "./query";
import { AwsError, type Context, type Service, type UnsignedContext } from "./service";

type SessionRequest = Pick<AssumeRoleRequest, "RoleSessionName" | "DurationSeconds">;

function validate({ RoleSessionName = "", DurationSeconds = 3600 }: SessionRequest): void {
  const invalid = (value: unknown, field: string) =>
    new AwsError(400, "ValidationError", `Value '${value}' at '${field}' failed to satisfy constraint`);
  if (!/^[\w+=,.@-]{2,64}$/.test(RoleSessionName)) throw invalid(RoleSessionName, "roleSessionName");
  if (DurationSeconds < 900 || DurationSeconds > 3600) throw invalid(DurationSeconds, "durationSeconds");
}

/** A form has no lists, so tags arrive as `Tags.member.1.Key` and `Tags.member.1.Value`. */
function tagsOf(input: Record<string, any>): Record<string, string> {
  const keys = Object.keys(input).filter((field) => /^Tags\.member\.\d+\.Key$/.test(field));
  return Object.fromEntries(keys.map((field) => [input[field], input[field.replace(/Key$/, "Value")]]));
}

export function stsService(iam: Iam): Service {
  function startSession(role: Role, { RoleSessionName: sessionName, DurationSeconds = 3600 }: SessionRequest) {
    const seconds = role.sessionSeconds ?? iam.sessionSeconds ?? Number(DurationSeconds);
    const { arn, userId, credentials } = iam.startSession(role, { sessionName, seconds });
    return {
      AssumedRoleUser: { Arn: arn, AssumedRoleId: userId },
      Credentials: {
        AccessKeyId: credentials.accessKeyId,
        SecretAccessKey: credentials.secretAccessKey,
        SessionToken: credentials.sessionToken,
        Expiration: credentials.expiration,
      },
    };
  }

  function GetCallerIdentity(_: unknown, { caller, account }: Context): GetCallerIdentityResponse {
    return { Arn: caller.arn, UserId: caller.userId, Account: account };
  }

  function AssumeRole(input: AssumeRoleRequest, { caller }: Context): AssumeRoleResponse {
    const { RoleArn = "", ExternalId } = input;
    const denied = (action: string) =>
      new AwsError(
        403,
        "AccessDenied",
        `User: ${caller.arn} is not authorized to perform: ${action} on resource: ${RoleArn}`,
      );
    validate(input);
    // A missing role, a wrong external id, a missing tag and a lack of trust all look the same to the caller.
    const role = iam.roles.get(RoleArn);
    const tags = tagsOf(input);
    const trusted = role?.trusts?.includes(caller.principal.arn) ?? true;
    const tagged = Object.entries(role?.requiredTags ?? {}).every(([key, value]) => tags[key] === value);
    if (!role || !trusted || !tagged || (role.externalId && role.externalId !== ExternalId)) {
      throw denied("sts:AssumeRole");
    }
    if (Object.keys(tags).length > 0 && !isAllowed(caller.principal, "sts:TagSession")) throw denied("sts:TagSession");
    return startSession(role, input);
  }

  function AssumeRoleWithWebIdentity(input: AssumeRoleWithWebIdentityRequest): AssumeRoleWithWebIdentityResponse {
    const token = input.WebIdentityToken?.trim() ?? "";
    validate(input);
    if (![...iam.roles.values()].some(({ webTokens }) => webTokens?.includes(token))) {
      throw new AwsError(400, "InvalidIdentityToken", "The web identity token could not be validated.");
    }
    const role = iam.roles.get(input.RoleArn ?? "");
    if (role?.webTokens?.includes(token)) return startSession(role, input);
    throw new AwsError(403, "AccessDenied", "Not authorized to perform sts:AssumeRoleWithWebIdentity");
  }

  return {
    name: "sts",
    failures: QUERY_FAILURES,
    dateToleranceMinutes: 15,
    ...query({ GetCallerIdentity, AssumeRole }),
    parseUnsigned: query<UnsignedContext>({ AssumeRoleWithWebIdentity }).parse,
  };
}
