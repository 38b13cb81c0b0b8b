import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

export interface ServiceRole {
  readonly role: aws.iam.Role;
  /** Whatever uses the role must depend on these, or it would start without them and lose them before it is gone. */
  readonly attachments: pulumi.Resource[];
}

/** A role that an AWS service assumes, with managed policies by name. */
export function serviceRole(
  name: string,
  service: string,
  policies: readonly string[],
  opts: pulumi.CustomResourceOptions,
): ServiceRole {
  const trust = { Effect: "Allow", Principal: { Service: service }, Action: ["sts:AssumeRole", "sts:TagSession"] };
  const assumeRolePolicy = JSON.stringify({ Version: "2012-10-17", Statement: [trust] });
  const role = new aws.iam.Role(name, { assumeRolePolicy }, opts);
  const partition = role.arn.apply((arn) => arn?.split(":")[1] ?? "aws");
  const attachments = policies.map((policy) => {
    const policyArn = pulumi.interpolate`arn:${partition}:iam::aws:policy/${policy}`;
    return new aws.iam.RolePolicyAttachment(`${name}-${policy}`, { role: role.name, policyArn }, opts);
  });
  return { role, attachments };
}
