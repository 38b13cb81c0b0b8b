import { firstId, type Iam, LONG_AGO, nameKey } from "./iam";
import { QUERY_FAILURES, query } from "./query";
import { AwsError, type Context, type Service } from "./service";

export function iamService(iam: Iam): Service {
  /** It takes a bare name in any case, and sees only the caller's own account. */
  function GetRole({ RoleName = "" }: { RoleName?: string }, { account }: Context) {
    if (!/^[\w+=,.@-]{1,64}$/.test(RoleName)) {
      throw new AwsError(400, "ValidationError", "The specified value for roleName is invalid.");
    }
    const asked = `arn:${iam.partition}:iam::${account}:role/${RoleName}`;
    const role = iam.roles.get(iam.namesake(asked)?.arn ?? "");
    if (!role && iam.deleted.has(nameKey(asked))) {
      throw new AwsError(404, "NoSuchEntity", `The role with name ${RoleName} cannot be found.`);
    }
    // As elsewhere in the sandbox, a role that IAM has never heard of is taken to exist.
    const { arn, name, id, createdAt } = role ?? {
      arn: asked,
      name: RoleName,
      id: firstId(asked),
      createdAt: LONG_AGO,
    };
    const Path = arn.slice(arn.indexOf("/"), -name.length);
    // IAM keeps whole seconds, where EKS keeps milliseconds.
    const CreateDate = new Date(Math.floor(createdAt.getTime() / 1000) * 1000);
    return { Role: { Path, RoleName: name, RoleId: id, Arn: arn, CreateDate } };
  }

  function GetInstanceProfile({ InstanceProfileName = "" }: { InstanceProfileName?: string }) {
    const Arn = iam.instanceProfiles.get(InstanceProfileName);
    if (!Arn) throw new AwsError(404, "NoSuchEntity", `Instance Profile ${InstanceProfileName} cannot be found.`);
    return { InstanceProfile: { InstanceProfileName, Roles: [{ Arn }] } };
  }

  return { name: "iam", failures: QUERY_FAILURES, dateToleranceMinutes: 15, ...query({ GetRole, GetInstanceProfile }) };
}
