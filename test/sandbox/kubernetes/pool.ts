import { once } from "node:events";
import { truncateSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { listen, splice } from "../net";
import { temporaryDirectory } from "../processes";
import { adminOf, type ControlPlane, startControlPlane } from "./control-plane";
import { readContents, restoreContents } from "./etcd";

/** Names the pool's port to the test files. */
export const POOL_VARIABLE = "SANDBOX_POOL";

/** The API server looks at its admission policies once a second, and remembers a refused token for as long. */
const SETTLE_MS = 1200;
const MAX_RESTORES = 5;
/** Even an idle control plane costs some CPU. */
const MAX_IDLE = 3;

interface Member {
  plane: ControlPlane;
  lendTo(authenticatorPort: number): void;
  /** False if it cannot be made as new. */
  reset(): Promise<boolean>;
  stop(): Promise<void>;
}

async function startMember(): Promise<Member> {
  const directory = temporaryDirectory();
  // The API server's webhook cannot be changed, so it is a relay to the present borrower's authenticator.
  let target: number | undefined;
  const relay = await listen(
    createServer({ noDelay: true }, (socket) =>
      target ? splice(socket, connect({ host: "127.0.0.1", port: target, noDelay: true })) : socket.destroy(),
    ),
  );
  const servers = await startControlPlane(directory.path, `http://127.0.0.1:${relay.port}`).catch(async (error) => {
    await relay.stop();
    throw error;
  });
  const admin = adminOf(servers.plane);
  const groups = async () => JSON.stringify((await admin.request("GET", "/apis")).body);
  const look = async () => ({ contents: await readContents(directory.path), groups: await groups() });
  // A server that says it is ready may still have a few objects of its own to make.
  let fresh: Awaited<ReturnType<typeof look>>;
  do {
    fresh = await look();
    await sleep(SETTLE_MS);
  } while (!isDeepStrictEqual(await look(), fresh));

  return {
    plane: servers.plane,
    lendTo(authenticatorPort) {
      target = authenticatorPort;
      truncateSync(servers.plane.auditLog);
    },
    async reset() {
      target = undefined;
      relay.disconnect();
      // The server's own controllers may answer with writes, so it is clean only once it has stayed so.
      for (let restores = 0; restores < MAX_RESTORES; restores++) {
        await restoreContents(directory.path, fresh.contents);
        await sleep(SETTLE_MS);
        if (isDeepStrictEqual(await look(), fresh)) return true;
      }
      return false;
    },
    async stop() {
      admin.close();
      await Promise.all([servers.stop(), relay.stop()]);
      directory.remove();
    },
  };
}

const readLine = (socket: Socket) =>
  new Promise<string>((resolve, reject) => {
    createInterface(socket)
      .once("line", resolve)
      .on("error", reject)
      .on("close", () => reject(new Error("The connection to the pool of control planes has closed")));
  });

/**
 * Lends control planes to other processes, each to one at a time. A loan lasts until all that the test file
 * started has ended, so none of it can reach the next borrower. etcd is then put back as the server first filled it.
 */
export async function startPool(): Promise<{ port: number; stop(): Promise<void> }> {
  /** Oldest first. One that is still being reset is ready sooner than a new one would be. */
  const idle: Promise<Member | undefined>[] = [];
  const loans = new Set<Promise<unknown>>();
  let stopped = false;

  async function take(): Promise<Member> {
    while (idle.length > 0) {
      const member = await idle.shift();
      if (member) return member;
    }
    return startMember();
  }

  async function recycle(member: Member): Promise<Member | undefined> {
    const wanted = !stopped && idle.length < MAX_IDLE;
    if (wanted && (await member.reset().catch(() => false))) return member;
    await member.stop();
  }

  async function lend(socket: Socket): Promise<void> {
    const ended = new Promise((resolve) => socket.on("close", resolve));
    const authenticatorPort = Number(await readLine(socket));
    const member = await take();
    member.lendTo(authenticatorPort);
    socket.write(`${JSON.stringify({ plane: member.plane })}\n`);
    await ended;
    idle.push(recycle(member));
  }

  const { port, stop } = await listen(
    createServer((socket) => {
      loans.add(lend(socket).catch((error) => socket.end(`${JSON.stringify({ error: error.message })}\n`)));
    }),
  );
  return {
    port,
    async stop() {
      stopped = true;
      await stop();
      await Promise.all(loans);
      await Promise.all(idle.map(async (member) => (await member)?.stop()));
    },
  };
}

const borrowed: Socket[] = [];

/** The end of the process does the same. */
export function returnControlPlanes(): void {
  for (const socket of borrowed.splice(0)) socket.destroy();
}

/** The control plane's logins go to the authenticator on this port. */
export async function borrowControlPlane(poolPort: number, authenticatorPort: number): Promise<ControlPlane> {
  const socket = connect(poolPort, "127.0.0.1");
  await once(socket, "connect");
  socket.write(`${authenticatorPort}\n`);
  const { plane, error } = JSON.parse(await readLine(socket));
  borrowed.push(socket.unref());
  if (error) throw new Error(error);
  return plane;
}
