import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Aws, type AwsOptions, type Credentials, startAws } from "./aws";
import { startTlsFront, wrapAwsCli } from "./aws/public-names";
import { addCluster, type Cluster, type SandboxClusterOptions } from "./cluster";
import {
  applyEnvironment,
  createEnvironment,
  credentialVariables,
  type Environment,
  endpointVariables,
  UNDER_TEST,
  writeCredentialsFile,
} from "./environment";
import { type Gce, startGce } from "./gcp";
import { type Kubernetes, type KubernetesOptions, startKubernetes } from "./kubernetes";
import type { Identity } from "./kubernetes/identity";
import { kubeconfig } from "./kubernetes/kubeconfig";
import { createAuthority } from "./pki";
import { Child, type Exit, temporaryDirectory } from "./processes";
import { type HttpProxy, startProxy } from "./proxy";
import { startNodePlugins } from "./pulumi/install";
import { type Plugins, startPlugins } from "./pulumi/plugins";
import { Project, type ProjectOptions } from "./pulumi/project";
import { startVault } from "./pulumi/vault";

export * from "./aws";
export { type Cluster, reviewToken } from "./cluster";
export { credentialVariables, type Environment, REPOSITORY } from "./environment";
export * from "./gcp";
export type { Kubernetes } from "./kubernetes";
export { type Balancer, type Policy, startupSchedule } from "./kubernetes/balancer";
export { signToken } from "./kubernetes/token";
export { type Latency, latency } from "./latency";
export { isAlive } from "./processes";
export type { Plugins } from "./pulumi/plugins";
export type { Project } from "./pulumi/project";

export interface SandboxOptions extends AwsOptions, KubernetesOptions {
  /** `false` starts no API server, which saves seconds. Clusters then come from `aws.eks.add`. */
  kubernetes?: boolean;
}

export interface KubectlOptions {
  /** A user or role ARN, or the text of a kubeconfig. By default the API server's own admin. */
  as?: string;
  /** With an ARN: the cluster to log in to, by default the newest. */
  cluster?: Cluster;
  env?: Environment;
  input?: string;
}

export interface Sandbox {
  directory: string;
  aws: Aws;
  gce: Gce;
  /** The control plane that clusters share, aws-auth included, unless given one from `startKubernetes`. */
  kubernetes: Kubernetes;
  proxy: HttpProxy;
  /** The whole environment for a child. Its identity is `aws.admin`, through the credentials file. */
  env: Environment;
  /** Variables with which AWS can be reached only through `proxy`. Node reads the CA among them only at start. */
  proxyEnv: Environment;
  /** Gives this process `env`, until `stop` or a call of the function returned. */
  applyEnv(overrides?: Environment): () => void;
  /** Puts the machine's clock this far ahead of both clouds', or behind if negative. The clouds' clocks move. */
  skew(ms: number): void;
  /** Variables that make a child this user or role. */
  envFor(principalArn: string): Environment;
  /** Replaces the credentials file. */
  writeCredentials(profiles: Record<string, Credentials>): void;
  addCluster(name: string, options?: SandboxClusterOptions & { kubernetes?: Kubernetes }): Promise<Cluster>;
  startKubernetes(options?: KubernetesOptions): Promise<Kubernetes>;
  /** Lets projects use `@pulumi/aws` and `@pulumi/kubernetes`, through stand-ins for their plugins. */
  startPlugins(): Promise<Plugins>;
  project(options?: ProjectOptions): Project;
  /** Runs any program in the sandbox's environment. Resolves whatever the exit code. */
  run(command: string, args: string[], options?: { env?: Environment; cwd?: string; input?: string }): Promise<Exit>;
  kubectl(args: string[], options?: KubectlOptions): Promise<Exit>;
  /** `whoAmI` on the newest cluster. */
  whoAmI(principalArn: string, sessionName?: string): Promise<Identity | undefined>;
  stop(): Promise<void>;
}

export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const { path: directory, remove } = temporaryDirectory();
  const parts: { stop(): unknown }[] = [{ stop: remove }];
  const keep = <Part extends { stop(): unknown }>(part: Part) => {
    parts.push(part);
    return part;
  };
  const stop = async () => {
    for (const part of parts.splice(0).reverse()) await part.stop();
  };

  try {
    const aws = keep(await startAws(options));
    const gce = keep(await startGce(options));
    const vault = UNDER_TEST ? keep(await startVault()) : undefined;
    const env: Environment = { ...createEnvironment(directory, aws), ...gce.env, ...vault?.env };
    const authority = createAuthority(join(directory, "pki"));
    const tlsFront = keep(await startTlsFront(aws, authority));
    const proxy = keep(await startProxy());
    keep(await wrapAwsCli(join(directory, "bin"), tlsFront.port, authority));
    keep(await startNodePlugins(env.PULUMI_HOME!));
    const shared = options.kubernetes === false ? undefined : keep(await startKubernetes(aws, options));

    const newestCluster = () => {
      const cluster = aws.eks.all.findLast((each): each is Cluster => "balancer" in each);
      if (!cluster) throw new Error("Call addCluster first");
      return cluster;
    };
    const kubeconfigFor = ({ as, cluster }: KubectlOptions) => {
      if (!as?.startsWith("arn:")) return as ?? (cluster ?? sandbox).kubernetes.adminKubeconfig;
      const { kubernetes, token } = cluster ?? newestCluster();
      return kubeconfig({ server: kubernetes.url, ca: kubernetes.ca, token: token(as) });
    };

    const sandbox: Sandbox = {
      directory,
      aws,
      gce,
      get kubernetes() {
        if (!shared) throw new Error("This sandbox was started without Kubernetes");
        return shared;
      },
      proxy,
      env,
      proxyEnv: {
        ...endpointVariables(`https://aws.eks.test:${tlsFront.port}`, aws.serviceNames),
        HTTPS_PROXY: proxy.url,
        NODE_EXTRA_CA_CERTS: authority.certFile,
        AWS_CA_BUNDLE: authority.certFile,
      },
      applyEnv: (overrides) => keep({ stop: applyEnvironment({ ...env, ...overrides }) }).stop,
      skew(ms) {
        aws.clock.skewMs = gce.clock.skewMs = ms;
      },
      envFor: (principalArn) => credentialVariables(aws.iam.credentialsFor(principalArn)),
      writeCredentials: (profiles) => writeCredentialsFile(env.AWS_SHARED_CREDENTIALS_FILE!, profiles),
      addCluster: (name, { kubernetes, ...rest } = {}) => addCluster(aws, kubernetes ?? sandbox.kubernetes, name, rest),
      startKubernetes: async (overrides) => keep(await startKubernetes(aws, { ...options, ...overrides })),
      startPlugins: async () => keep(await startPlugins(sandbox)),
      project: (projectOptions) => keep(new Project(join(directory, `stack-${parts.length}`), env, projectOptions)),
      run: (command, args, rest = {}) =>
        keep(new Child(command, args, { cwd: directory, ...rest, env: { ...env, ...rest.env } })).exited,
      kubectl(args, kubectlOptions = {}) {
        const file = join(directory, `kubeconfig-${randomUUID()}`);
        writeFileSync(file, kubeconfigFor(kubectlOptions));
        return sandbox.run("kubectl", args, {
          input: kubectlOptions.input,
          env: { ...kubectlOptions.env, KUBECONFIG: file },
        });
      },
      whoAmI: (principalArn, sessionName) => newestCluster().whoAmI(principalArn, sessionName),
      stop,
    };
    return sandbox;
  } catch (error) {
    await stop();
    throw error;
  }
}
