import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { listen, splice } from "./net";
import { loopbackAddress } from "./proxy";

async function read(socket: Socket, size: number): Promise<Buffer> {
  for (;;) {
    const bytes = size === 0 ? Buffer.alloc(0) : socket.read(size);
    if (bytes) return bytes;
    await once(socket, "readable");
  }
}

const readCounted = async (socket: Socket) => read(socket, (await read(socket, 1)).readUInt8());

/** A SOCKS5 proxy (RFC 1928 and 1929) that dials only loopback, and resolves `*.eks.test` as the HTTP proxy does. */
export async function startSocksProxy(login?: { user: string; password: string }) {
  const log: string[] = [];

  async function serve(client: Socket): Promise<unknown> {
    await read(client, 1);
    const method = login ? 2 : 0;
    if (!(await readCounted(client)).includes(method)) return client.end(Buffer.of(5, 0xff));
    client.write(Buffer.of(5, method));
    if (login) {
      await read(client, 1);
      const [user, password] = [`${await readCounted(client)}`, `${await readCounted(client)}`];
      if (user !== login.user || password !== login.password) return client.end(Buffer.of(1, 1));
      client.write(Buffer.of(1, 0));
    }
    const isName = (await read(client, 4))[3] === 3;
    const name = isName ? `${await readCounted(client)}` : (await read(client, 4)).join(".");
    const port = (await read(client, 2)).readUInt16BE();
    log.push(name);
    const reply = (code: number) => Buffer.of(5, code, 0, 1, 0, 0, 0, 0, 0, 0);
    const host = loopbackAddress(name);
    if (!host) return client.end(reply(2));
    const upstream = connect({ host, port });
    await once(upstream, "connect");
    client.write(reply(0));
    return splice(client, upstream);
  }

  const { port, stop } = await listen(createServer((client) => void serve(client).catch(() => client.destroy())));
  return { url: `socks5://127.0.0.1:${port}`, log, stop };
}
