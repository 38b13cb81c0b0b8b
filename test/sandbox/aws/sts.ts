import type { AssumeRoleRequest, AssumeRoleResponse, GetCallerIdentityResponse } from "@aws-sdk/client-sts";
import type { Iam } from "./iam";
import { QUERY_FAILURES, query } from "./query";
import { AwsError, type Context, type Service } from "./service";

export function stsService(iam: Iam): Service {
  function GetCallerIdentity(_: unknown, { caller, account }: Context): GetCallerIdentityResponse {
    return { Arn: caller.arn, UserId: caller.userId, Account: account };
  }

  function AssumeRole(input: AssumeRoleRequest, { caller }: Context): AssumeRoleResponse {
    const { RoleArn = "", RoleSessionName: sessionName = "", ExternalId } = input;
    const requested = Number(input.DurationSeconds ?? 3600);
    if (!/^[\w+=,.@-]{2,64}$/.test(sessionName)) {
      throw new AwsError(
        400,
        "ValidationError",
        `Value '${sessionName}' at 'roleSessionName' failed to satisfy constraint`,
      );
    }
    if (requested < 900 || requested > 3600) {
      throw new AwsError(
        400,
        "ValidationError",
        `Value '${requested}' at 'durationSeconds' failed to satisfy constraint`,
      );
    }
    // A missing role, a wrong external id and a lack of trust all look the same to the caller.
    const role = iam.roles.get(RoleArn);
    const trusted = role?.trusts?.includes(caller.principal.arn) ?? true;
    if (!role || !trusted || (role.externalId && role.externalId !== ExternalId)) {
      const message = `User: ${caller.arn} is not authorized to perform: sts:AssumeRole on resource: ${RoleArn}`;
      throw new AwsError(403, "AccessDenied", message);
    }
    const seconds = role.sessionSeconds ?? iam.sessionSeconds ?? requested;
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

  return {
    name: "sts",
    failures: QUERY_FAILURES,
    dateToleranceMinutes: 15,
    ...query({ GetCallerIdentity, AssumeRole }),
  };
}
