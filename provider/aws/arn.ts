/** The ARN as aws-auth needs it: a role without its path, also for one of its sessions. Users keep their path. */
export function canonicalArn(arn: string): string {
  const session = /^arn:([^:]+):sts::(\d+):assumed-role\/([^/]+)\//.exec(arn);
  const role = session ?? /^arn:([^:]+):iam::(\d+):role\/(?:.*\/)?([^/]+)$/.exec(arn);
  return role ? `arn:${role[1]}:iam::${role[2]}:role/${role[3]}` : arn;
}

/** IAM and the authenticator both ignore case. */
export function samePrincipal(a: string, b: string): boolean {
  return canonicalArn(a).toLowerCase() === canonicalArn(b).toLowerCase();
}

export function accountOf(arn: string): string {
  return arn.split(":")[4] ?? "";
}
