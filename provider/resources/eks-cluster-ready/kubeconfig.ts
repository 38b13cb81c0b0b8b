import type { AssumeRole } from "../../aws/arguments";
import type { Cluster } from "../../aws/eks";
import type { WebIdentity } from "../../aws/provider-config";
import { parseJson } from "../../core/values";
import type { Args } from "./schema";

/** How a kubeconfig logs in. A web identity comes from a Pulumi program, and takes the place of `profile`. */
export interface KubeconfigIdentity extends Pick<Args, "tokenCommand" | "profile" | "assumeRoles"> {
  readonly webIdentity?: WebIdentity | undefined;
}

type ClusterFields = Pick<Cluster, "name" | "arn" | "endpoint" | "certificateAuthority">;

interface WrittenKubeconfig {
  readonly clusters?: { name: string; cluster?: { server: string; "certificate-authority-data": string } }[];
}

/** Any change to these bytes is a diff in every Kubernetes provider that uses them. */
export function kubeconfigFor(cluster: ClusterFields, region: string, identity: KubeconfigIdentity): string {
  const name = cluster.arn;
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1beta1",
    command: identity.tokenCommand,
    args: tokenArguments(cluster.name, region, identity),
    env: identity.webIdentity && webIdentityVariables(identity.webIdentity),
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

/**
 * The same cluster with another identity. A kubeconfig that `kubeconfigFor` did not write, such as a mock's, is returned
 * unchanged.
 */
export function kubeconfigAs(kubeconfig: string, identity: KubeconfigIdentity): string {
  const { name: arn = "", cluster } =
    (parseJson(kubeconfig) as WrittenKubeconfig | null | undefined)?.clusters?.[0] ?? {};
  const [, region, name] = /^arn:[^:]+:eks:([^:]+):\d+:cluster\/(.+)$/.exec(arn) ?? [];
  if (!cluster || !region || !name) return kubeconfig;
  const target = { name, arn, endpoint: cluster.server, certificateAuthority: cluster["certificate-authority-data"] };
  return kubeconfigFor(target, region, identity);
}

function tokenArguments(clusterName: string, region: string, identity: KubeconfigIdentity): string[] {
  const { tokenCommand, profile, assumeRoles } = identity;
  // The flag, unlike AWS_PROFILE, wins over keys in the environment. A name that starts with "-" is joined with "=", so
  // that it is not read as a flag.
  const profileFlag = !profile ? [] : profile.startsWith("-") ? [`--profile=${profile}`] : ["--profile", profile];
  const [role] = assumeRoles;
  if (tokenCommand === "eks-converge") {
    const roleFlag = role ? ["--assume-roles", JSON.stringify(assumeRoles.map(inFixedOrder))] : [];
    return ["token", clusterName, "--region", region, ...profileFlag, ...roleFlag];
  }
  const roleFlag = role ? ["--role-arn", role.roleArn] : [];
  const target = ["--cluster-name", clusterName, "--region", region];
  return ["eks", "get-token", ...target, "--output", "json", ...profileFlag, ...roleFlag];
}

/** A program and the engine order a role's fields differently, and the kubeconfig's bytes must be the same for both. */
function inFixedOrder({ roleArn, sessionName, externalId, tags, ...rest }: AssumeRole): object {
  const sorted = (fields: object): object =>
    Object.fromEntries(Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1)));
  return { roleArn, sessionName, externalId, tags: tags && sorted(tags), ...sorted(rest) };
}

function webIdentityVariables({ roleArn, sessionName, webIdentityTokenFile }: WebIdentity): object[] {
  const variables = {
    // Keys in the environment would take precedence over the web identity, so they are blanked.
    AWS_ACCESS_KEY_ID: "",
    AWS_ROLE_ARN: roleArn,
    AWS_ROLE_SESSION_NAME: sessionName,
    AWS_WEB_IDENTITY_TOKEN_FILE: webIdentityTokenFile,
  };
  return Object.entries(variables).flatMap(([name, value]) => (value === undefined ? [] : [{ name, value }]));
}
