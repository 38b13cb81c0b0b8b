import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { Agent } from "node:https";
import type { AddressInfo, Server, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { finished } from "node:stream/promises";
import { createSecureContext, type SecureContext } from "node:tls";
import { getOrAdd } from "../../provider/core/values";

export interface Listener {
  port: number;
  /** Cuts the connections that are open now. */
  disconnect(): void;
  stop(): Promise<void>;
}

export async function listen(server: Server, address = "127.0.0.1", port = 0): Promise<Listener> {
  // Every sandbox begins with a stand-in, so this also stops an API server, the engine, Terraform and moto.
  if (process.env.SANDBOX_NO_SERVERS) {
    throw new Error("test:quick starts no server. Make STARTS_SERVER in test/support/test-files.ts match this file.");
  }
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket));
  });
  await once(server.listen(port, address), "listening");
  const disconnect = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    port: (server.address() as AddressInfo).port,
    disconnect,
    stop: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        disconnect();
      }),
  };
}

const contexts = new Map<string, SecureContext>();

/** Given only `ca`, an agent would parse it again for each connection, and name its sockets by it for each request. */
export const agentTrusting = (ca: string) =>
  new Agent({ secureContext: getOrAdd(contexts, ca, () => createSecureContext({ ca })), keepAlive: true });

/** Joins two sockets until either ends. */
export function splice(a: Duplex, b: Duplex): void {
  a.on("error", () => b.destroy()).on("close", () => b.end(() => b.destroy()));
  b.on("error", () => a.destroy()).on("close", () => a.end(() => a.destroy()));
  a.pipe(b).pipe(a);
}

export async function readBody(message: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  await finished(message.on("data", (chunk) => chunks.push(chunk)));
  return Buffer.concat(chunks).toString();
}

/**
 * Only a plain TCP socket can send a reset. Resetting one that is already ending, as after its client was killed,
 * leaves a handle on which Node spins for ever at exit.
 */
export function reset(socket: Socket): void {
  if ("encrypted" in socket || socket.writableEnded) socket.destroy();
  else socket.resetAndDestroy();
}
