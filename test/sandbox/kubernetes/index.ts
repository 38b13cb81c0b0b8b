import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Aws } from "../aws";
import type { Certificate } from "../pki";
import { temporaryDirectory } from "../processes";
import { type AuditedRequest, followAuditLog, isWrite } from "./audit";
import { type Authenticator, startAuthenticator } from "./authenticator";
import { type Balancer, type BalancerOptions, startBalancer } from "./balancer";
import type { KubernetesClient } from "./client";
import { adminOf, type ControlPlane, runProgram, startApiServer, startControlPlane } from "./control-plane";
import { ETCD_SOCKET } from "./etcd";
import { kubeconfig } from "./kubeconfig";
import { type PodNetwork, startPodNetwork } from "./pod-network";
import { borrowControlPlane, POOL_VARIABLE } from "./pool";
import { type FrontBehaviour, startVersionFront } from "./version-front";
import { startWatchRelay } from "./watch-relay";

export interface KubernetesOptions {
  /** Also run kube-controller-manager. Off by default, because only workloads need it. */
  controllers?: boolean;
  /** How long the API server keeps the authenticator's answers, refusals too. It always keeps acceptances for 10 s. */
  webhookCacheTtl?: string;
}

/** Another API server on the same etcd. `balancer.route` leads connections to it. */
export interface SecondApiServer {
  port: number;
  admin: KubernetesClient;
  /** It learns of no new webhook, CRD, endpoint or role until the function returned is called. It still reads etcd. */
  lag(): () => void;
}

export interface Kubernetes {
  /** The API server itself, with no balancer in front. */
  url: string;
  /** PEM. */
  ca: string;
  admin: KubernetesClient;
  adminKubeconfig: string;
  /** Logs in as the user "kubernetes", who has no rights until given some. */
  clientCertificate: Certificate;
  authenticator: Authenticator;
  /** Through this the API server calls webhooks and aggregated APIs behind Services, as on EKS. */
  podNetwork: PodNetwork;
  addApiServer(): Promise<SecondApiServer>;
  /** Every request so far, from the audit log, but for those of `admin` and of the control plane itself. */
  requests(): Promise<AuditedRequest[]>;
  /** The attempts to write among them, dry runs and refused ones included. */
  writes(): Promise<AuditedRequest[]>;
  /** Given `behaviour`, requests pass through a front that can rewrite `/version` and fail them. */
  startBalancer(options?: BalancerOptions & { behaviour?: FrontBehaviour }): Promise<Balancer>;
  stop(): Promise<void>;
}

/** A real control plane that checks logins as EKS does. Under the test runner it is borrowed from the runner's pool. */
export async function startKubernetes(aws: Aws, options: KubernetesOptions = {}): Promise<Kubernetes> {
  const directory = temporaryDirectory();
  const parts: { stop(): unknown }[] = [];
  const keep = <Part extends { stop(): unknown }>(part: Part) => {
    parts.push(part);
    return part;
  };
  async function stop(): Promise<void> {
    await Promise.all(parts.map((part) => part.stop()));
    directory.remove();
  }
  function connect(plane: ControlPlane): KubernetesClient {
    const client = adminOf(plane);
    keep({ stop: () => client.close() });
    return client;
  }

  const authenticator = keep(await startAuthenticator(aws, () => admin.getAwsAuth()));

  async function obtainControlPlane(): Promise<ControlPlane> {
    const { webhookCacheTtl } = options;
    const pool = process.env[POOL_VARIABLE];
    if (pool && !webhookCacheTtl) return borrowControlPlane(Number(pool), authenticator.port);
    const flags = webhookCacheTtl ? { "authentication-token-webhook-cache-ttl": webhookCacheTtl } : {};
    return keep(await startControlPlane(directory.path, `http://127.0.0.1:${authenticator.port}`, flags)).plane;
  }

  async function stopAndThrow(error: unknown): Promise<never> {
    await stop();
    throw error;
  }

  const plane = await obtainControlPlane().catch(stopAndThrow);
  const { port, serving, clientCertificate } = plane;
  const admin = connect(plane);
  const podNetwork = keep(await startPodNetwork(plane.directory).catch(stopAndThrow));
  const { url } = admin;
  const ca = plane.authority.cert;
  const auditLogs = [followAuditLog(plane.auditLog)];

  if (options.controllers) {
    const login = join(directory.path, "controllers.json");
    writeFileSync(login, kubeconfig({ server: url, ca, token: plane.controllerToken }));
    keep(
      runProgram(directory.path, "kube-controller-manager", {
        kubeconfig: login,
        "secure-port": 0,
        "leader-elect": false,
        "root-ca-file": plane.authority.certFile,
        "flex-volume-plugin-dir": "volume-plugins",
        // Nothing sends the Nodes' heartbeats, so they must not be found dead.
        controllers: "*,-node-lifecycle-controller",
        "kube-api-qps": 1000,
        "kube-api-burst": 1000,
      }),
    );
  }

  async function requests(): Promise<AuditedRequest[]> {
    // A request is logged just after it is answered. One more round trip lets the last one land.
    await admin.request("GET", "/api/v1/namespaces/default");
    return auditLogs.flatMap((read) => read());
  }

  return {
    url,
    ca,
    admin,
    adminKubeconfig: kubeconfig({ server: url, ca, token: plane.adminToken }),
    clientCertificate,
    authenticator,
    podNetwork,
    async addApiServer() {
      const socket = join(directory.path, `etcd-relay:${auditLogs.length}`);
      const auditLog = join(directory.path, `audit-${auditLogs.length}.log`);
      auditLogs.push(followAuditLog(auditLog));
      const relay = keep(await startWatchRelay(socket, join(plane.directory, ETCD_SOCKET)));
      // A list from the watch cache would wait for the watch that is held back.
      const flags = { "etcd-servers": `unix://${socket}`, "watch-cache": false, "audit-log-path": auditLog };
      const second = await startApiServer(plane, flags);
      keep(second.server);
      return { port: second.port, admin: connect({ ...plane, port: second.port }), lag: relay.hold };
    },
    requests,
    writes: async () => (await requests()).filter(isWrite),
    async startBalancer({ behaviour, ...balancerOptions } = {}) {
      const front = behaviour && keep(await startVersionFront({ url, ca }, serving, behaviour));
      const balancer = keep(await startBalancer(front?.port ?? port, balancerOptions));
      const stopBalancer = balancer.stop;
      balancer.stop = () => stopBalancer().then(front?.stop);
      return balancer;
    },
    stop,
  };
}
