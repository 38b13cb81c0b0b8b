import type { Cluster } from "../../aws/eks";
import type { Rule } from "../../core/resource";
import type { Args } from "./schema";

type Login = Pick<Args, "tokenCommand" | "profile" | "assumeRoles">;

/** `aws eks get-token` takes one role, and neither its session name nor an external id. */
export const identityIsExpressible: Rule<Args> = {
  reads: ["tokenCommand", "assumeRoles"],
  check({ tokenCommand, assumeRoles }) {
    if (tokenCommand !== "aws") return [];
    const [role, second] = assumeRoles;
    const obstacle = second ? "a chain of roles" : role?.externalId ? "externalId" : role?.sessionName && "sessionName";
    const message = `"aws eks get-token" cannot log in with ${obstacle}. Set tokenCommand: "eks-converge".`;
    return obstacle ? [{ path: "assumeRoles", message }] : [];
  },
};

/** Any change to these bytes is a diff in every Kubernetes provider that uses them. */
export function kubeconfigFor(cluster: Cluster, region: string, login: Login): string {
  const name = cluster.arn;
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1beta1",
    command: login.tokenCommand,
    args: tokenArguments(cluster.name, region, login),
  };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [
      { name, cluster: { server: cluster.endpoint, "certificate-authority-data": cluster.certificateAuthority } },
    ],
    users: [{ name, user: { exec } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  };
  return `${JSON.stringify(config, undefined, 2)}\n`;
}

function tokenArguments(clusterName: string, region: string, { tokenCommand, profile, assumeRoles }: Login): string[] {
  // The flag, unlike AWS_PROFILE, wins over keys in the environment. Joined with "=", any name stays a value.
  const profileFlag = !profile ? [] : profile.startsWith("-") ? [`--profile=${profile}`] : ["--profile", profile];
  const [role] = assumeRoles;
  if (tokenCommand === "eks-converge") {
    const roleFlag = role ? ["--assume-roles", JSON.stringify(assumeRoles)] : [];
    return ["token", clusterName, "--region", region, ...profileFlag, ...roleFlag];
  }
  const roleFlag = role ? ["--role-arn", role.roleArn] : [];
  const target = ["--cluster-name", clusterName, "--region", region];
  return ["eks", "get-token", ...target, "--output", "json", ...profileFlag, ...roleFlag];
}
