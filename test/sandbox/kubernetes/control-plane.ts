import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanEnvironment } from "../environment";
import { listen } from "../net";
import { type Certificate, createAuthority } from "../pki";
import { Child } from "../processes";
import { ADMIN_USER, AUDIT_POLICY, CONTROLLER_USER } from "./audit";
import { ADDRESSES } from "./balancer";
import { KubernetesClient } from "./client";
import { ETCD_FLAGS, ETCD_SOCKET } from "./etcd";
import { kubeconfig } from "./kubeconfig";
import { EGRESS_CONFIGURATION } from "./pod-network";

type Flags = Record<string, unknown>;

/** How to reach etcd and an API server, and to start more programs beside them. It is JSON, so that it can be lent. */
export interface ControlPlane {
  directory: string;
  port: number;
  authority: Certificate;
  serving: Certificate;
  clientCertificate: Certificate;
  adminToken: string;
  controllerToken: string;
  auditLog: string;
  apiServerFlags: Flags;
}

type Access = Pick<ControlPlane, "port" | "authority" | "adminToken">;

export const adminOf = ({ port, authority, adminToken }: Access) =>
  new KubernetesClient(`https://127.0.0.1:${port}`, authority.cert, adminToken);

export function runProgram(directory: string, program: string, flags: Flags): Child {
  // Collecting garbage less often takes a good part off the start-up time.
  const env = { ...cleanEnvironment(), GOGC: "400" };
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  return new Child(program, args, { cwd: directory, env });
}

async function freePort(): Promise<number> {
  const { port, stop } = await listen(createServer());
  await stop();
  return port;
}

/** False if the server exits first. */
async function becomesReady(server: Child, admin: KubernetesClient): Promise<boolean> {
  const answers = async (path: string) => (await admin.request("GET", path).catch(() => {}))?.status === 200;
  for (const deadline = Date.now() + 120_000; server.running && Date.now() < deadline; await sleep(100)) {
    if ((await answers("/readyz")) && (await answers("/api/v1/namespaces/default"))) return true;
  }
  return false;
}

export async function startApiServer(
  plane: Omit<ControlPlane, "port">,
  more: Flags = {},
): Promise<{ port: number; server: Child }> {
  for (;;) {
    const port = await freePort();
    const server = runProgram(plane.directory, "kube-apiserver", {
      ...plane.apiServerFlags,
      ...more,
      "secure-port": port,
    });
    const admin = adminOf({ ...plane, port });
    if (await becomesReady(server, admin).finally(() => admin.close())) return { port, server };
    await server.stop();
    // The server cannot be handed a socket, so someone else may take the port first.
    if (server.output.includes("address already in use")) continue;
    throw new Error(`kube-apiserver did not start:\n${server.output.slice(-3000)}`);
  }
}

/** Starts etcd and an API server in `directory`. */
export async function startControlPlane(
  directory: string,
  authenticatorUrl: string,
  more: Flags = {},
): Promise<{ plane: ControlPlane; stop(): Promise<unknown> }> {
  const etcd = runProgram(directory, "etcd", ETCD_FLAGS);
  const file = (name: string, text: string) => {
    writeFileSync(join(directory, name), text);
    return name;
  };
  const authority = createAuthority(join(directory, "pki"));
  const serving = authority.issue(["localhost", "*.eks.test", ...ADDRESSES]);
  const clientCertificate = createAuthority(join(directory, "client-pki"));
  const [adminToken, controllerToken] = [randomUUID(), randomUUID()];
  const users = `${adminToken},${ADMIN_USER},1,system:masters\n${controllerToken},${CONTROLLER_USER},2,system:masters\n`;
  const auditLog = join(directory, "audit.log");
  const apiServerFlags = {
    "etcd-servers": `unix://${ETCD_SOCKET}`,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "service-cluster-ip-range": "10.100.0.0/24",
    "tls-cert-file": serving.certFile,
    "tls-private-key-file": serving.keyFile,
    "client-ca-file": clientCertificate.certFile,
    "service-account-issuer": "https://issuer.eks.test",
    "service-account-key-file": serving.certFile,
    "service-account-signing-key-file": serving.keyFile,
    "authorization-mode": "RBAC",
    "token-auth-file": file("tokens.csv", users),
    "authentication-token-webhook-config-file": file("webhook.json", kubeconfig({ server: authenticatorUrl })),
    "authentication-token-webhook-version": "v1",
    "authentication-token-webhook-cache-ttl": "1s",
    "audit-policy-file": file("audit-policy.json", JSON.stringify(AUDIT_POLICY)),
    "audit-log-path": auditLog,
    "egress-selector-config-file": file("egress.json", JSON.stringify(EGRESS_CONFIGURATION)),
    "enable-aggregator-routing": true,
    "enable-priority-and-fairness": false,
    profiling: false,
    // Otherwise a new namespace refuses pods until its service account has been made.
    "disable-admission-plugins": "ServiceAccount",
    // The server would keep renewing a lease that says who it is.
    "feature-gates": "APIServerIdentity=false",
    ...more,
  };
  const plane = {
    directory,
    authority,
    serving,
    clientCertificate,
    adminToken,
    controllerToken,
    auditLog,
    apiServerFlags,
  };
  try {
    const { port, server } = await startApiServer(plane);
    return { plane: { ...plane, port }, stop: () => Promise.all([server.stop(), etcd.stop()]) };
  } catch (error) {
    await etcd.stop();
    throw new Error(`${(error as Error).message}\netcd:\n${etcd.output.slice(-1000)}`);
  }
}
