import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { splice } from "../net";

/** A pod's address, which leads to `port` on loopback. Without a port, connections are refused. */
export interface PodAddress {
  readonly ip: string;
  port: number | undefined;
  /** New connections get no answer, as when a security group drops them. */
  blocked?: boolean;
  /** The name of its Pod, once `addPodObject` has made one. */
  name?: string;
}

export interface PodNetwork {
  addPod(port?: number): PodAddress;
  stop(): void;
}

const SOCKET = "pods.sock";

/** Makes an API server call every Service through the socket in its own directory. */
export const EGRESS_CONFIGURATION = {
  apiVersion: "apiserver.k8s.io/v1beta1",
  kind: "EgressSelectorConfiguration",
  egressSelections: [
    { name: "cluster", connection: { proxyProtocol: "HTTPConnect", transport: { uds: { udsName: SOCKET } } } },
  ],
};

/**
 * Kubernetes allows no loopback address in an EndpointSlice. So the API server that runs in `directory` gets an egress
 * proxy, which leads made-up pod addresses to loopback ports, and never connects anywhere else.
 */
export async function startPodNetwork(directory: string): Promise<PodNetwork> {
  const pods = new Map<string, PodAddress>();
  const tunnels = new Set<Duplex>();
  const server = createServer().on("connect", ({ url = "" }, socket: Duplex) => {
    tunnels.add(socket.on("error", () => {}).on("close", () => tunnels.delete(socket)));
    const { port, blocked } = pods.get(url.split(":")[0]!) ?? {};
    if (blocked) return;
    if (!port) return void socket.end("HTTP/1.1 502 connection refused\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    splice(socket, connect({ host: "127.0.0.1", port, noDelay: true }));
  });
  const path = join(directory, SOCKET);
  // The control plane's last borrower leaves its socket behind if it is killed.
  rmSync(path, { force: true });
  await once(server.listen(path), "listening");

  return {
    addPod(port) {
      const pod = { ip: `10.200.${Math.floor(pods.size / 250)}.${(pods.size % 250) + 1}`, port };
      pods.set(pod.ip, pod);
      return pod;
    },
    stop() {
      server.close();
      for (const tunnel of tunnels) tunnel.destroy();
    },
  };
}
