import type { Aws, ClusterOptions, ClusterState } from "./aws";
import type { Kubernetes } from "./kubernetes";
import type { Balancer, BalancerOptions } from "./kubernetes/balancer";
import { KubernetesClient } from "./kubernetes/client";
import type { Identity } from "./kubernetes/identity";
import { signToken } from "./kubernetes/token";
import type { FrontBehaviour } from "./kubernetes/version-front";

export interface SandboxClusterOptions extends ClusterOptions, BalancerOptions {
  /** The endpoint's host: `127.0.0.1` by default, `localhost`, or a name under `.eks.test` that only the proxy knows. */
  host?: string;
  /** Makes `/version` report the cluster's version, at the cost of a second TLS hop. */
  rewriteVersion?: boolean;
}

/** A cluster in the EKS stand-in whose endpoint leads, through a balancer of its own, to a real API server. */
export interface Cluster extends ClusterState {
  kubernetes: Kubernetes;
  balancer: Balancer;
  /** With `rewriteVersion`, asked at each `/version`. Assign another to play old API servers that linger. */
  reportedVersion: () => string;
  /** With `rewriteVersion`, asked before each request to the endpoint. */
  fault?: FrontBehaviour["fault"];
  /** A new token for any user or role, signed by the sandbox's own code. */
  token(principalArn: string, sessionName?: string): string;
  /** Logs in to the API server. `undefined` if it refuses; `system:authenticated` is left out of the groups. */
  whoAmI(principalArn: string, sessionName?: string): Promise<Identity | undefined>;
  /** EKS forgets it and its endpoint closes. */
  delete(): Promise<void>;
  /** Deletes it and gives a new cluster of the same name, with another endpoint and no aws-auth. */
  recreate(options?: SandboxClusterOptions): Promise<Cluster>;
}

export async function reviewToken(kubernetes: Kubernetes, token: string): Promise<Identity | undefined> {
  const client = new KubernetesClient(kubernetes.url, kubernetes.ca, token);
  const review = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
  const { status, body } = await client
    .request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
    .finally(() => client.close());
  if (status === 401) return undefined;
  if (status !== 201) throw new Error(`The login review got ${status}: ${JSON.stringify(body)}`);
  const { username = "", groups = [] } = body.status.userInfo;
  return { username, groups: groups.filter((group: string) => group !== "system:authenticated") };
}

export async function addCluster(
  aws: Aws,
  kubernetes: Kubernetes,
  name: string,
  options: SandboxClusterOptions = {},
): Promise<Cluster> {
  const { host = "127.0.0.1", addresses, policy, latency, rewriteVersion, ...fields } = options;
  const front: FrontBehaviour = {
    version: () => cluster.reportedVersion(),
    fault: (request) => cluster.fault?.(request),
  };
  const balancer = await kubernetes.startBalancer({
    addresses,
    policy,
    latency,
    behaviour: rewriteVersion ? front : undefined,
  });
  const endpoint = `https://${host}:${balancer.port}`;
  const state = aws.eks.add(name, { endpoint, certificateAuthority: btoa(kubernetes.ca), ...fields });
  kubernetes.authenticator.clusters.add(state);

  const cluster: Cluster = Object.assign(state, {
    kubernetes,
    balancer,
    reportedVersion() {
      aws.eks.updates.advance();
      return state.version;
    },
    token: (principalArn: string, sessionName?: string) =>
      signToken(aws.iam.credentialsFor(principalArn, sessionName), name, { region: state.region, at: aws.now() }),
    whoAmI: (principalArn: string, sessionName?: string) =>
      reviewToken(kubernetes, cluster.token(principalArn, sessionName)),
    async delete() {
      aws.eks.delete(state);
      kubernetes.authenticator.clusters.delete(state);
      await balancer.stop();
    },
    async recreate(changes?: SandboxClusterOptions) {
      await cluster.delete();
      await kubernetes.admin.setAwsAuth(undefined);
      // A simulated clock may not have moved, and a real re-creation takes minutes.
      const createdAt = new Date(Math.max(aws.now(), state.createdAt.getTime() + 1000));
      return addCluster(aws, kubernetes, name, { ...options, createdAt, ...changes });
    },
  });
  return cluster;
}
