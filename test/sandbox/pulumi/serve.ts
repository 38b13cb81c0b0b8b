import { mkdirSync, writeFileSync } from "node:fs";
import { createServer as createHttp2Server } from "node:http2";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Environment } from "../environment";
import { type Listener, listen } from "../net";
import { killTree } from "../processes";

const [OK, FAILED, UNIMPLEMENTED] = [0, 2, 12];

export type Methods = Record<string, (message: Buffer) => Promise<Uint8Array>>;

/** The process that the engine started for a plugin. */
export interface Launcher {
  env: Environment;
  engineAddress: string;
  /** Has it run a shell command, which is thus a descendant of the engine. Resolves to the exit code. */
  run(command: string): Promise<number>;
}

interface Place {
  home: string;
  name: string;
  version?: string;
}

export function installPlugin({ home, name, version = "0.0.0" }: Place, script: string): void {
  const directory = join(home, "plugins", `${name}-v${version}`);
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, `pulumi-${name}`), script, { mode: 0o755 });
}

/** It sends its environment, its id and its last argument, and then does as it is told. A shell starts at no cost. */
const launcherScript = (port: number) => `#!/usr/bin/env bash
exec 3<>/dev/tcp/127.0.0.1/${port} || exit 1
env -0 "SANDBOX_LAUNCHER=$$ \${!#}" >&3
while IFS= read -r -d '' command <&3; do eval "$command"; done
`;

/** Never resolves if the socket closes first. */
function readUntil(socket: Socket, pattern: RegExp): Promise<RegExpExecArray> {
  let text = "";
  return new Promise((resolve) => {
    socket.on("data", function collect(chunk) {
      text += chunk;
      const match = pattern.exec(text);
      if (!match) return;
      socket.off("data", collect);
      resolve(match);
    });
  });
}

/** Installs a plugin that is served from this process. `create` is called each time that the engine starts it. */
export async function servePlugin(place: Place, create: (launcher: Launcher) => Methods): Promise<Listener> {
  async function serve(socket: Socket): Promise<void> {
    const closed = new Promise((resolve) => socket.on("close", resolve));
    const hello = await readUntil(socket.setEncoding("utf8"), /SANDBOX_LAUNCHER=(\d+) ([^\0]*)\0/);
    const env = Object.fromEntries([...hello.input.matchAll(/([^=\0]+)=([^\0]*)\0/g)].map((match) => match.slice(1)));
    let busy = false;
    async function run(command: string): Promise<number> {
      busy = true;
      socket.write(`${command} 3>&- </dev/null; echo $? >&3\0`);
      const [code] = await readUntil(socket, /\d+\n/);
      busy = false;
      return Number(code);
    }

    const server = grpcServer(create({ env, engineAddress: hello[2]!, run }));
    // A killed engine stops none of its plugins.
    server.on("session", (session) =>
      session.on("close", () => (busy && socket.readable ? killTree(Number(hello[1])) : socket.end())),
    );
    const service = await listen(server);
    socket.write(`echo ${service.port}\0`);
    await closed;
    await service.stop();
  }

  const control = await listen(createServer({ noDelay: true }, serve));
  installPlugin(place, launcherScript(control.port));
  return control;
}

/** A gRPC message is one byte for compression, four for the length, and then the protobuf. */
function grpcServer(methods: Methods) {
  return createHttp2Server(async (request, response) => {
    const method = methods[request.url.split("/").at(-1)!];
    response.setHeader("content-type", "application/grpc");
    // A reply without a message has its status in the headers, which must also end the stream.
    const fail = (status: object) =>
      response.stream.respond({ "content-type": "application/grpc", ...status }, { endStream: true });
    try {
      const message = (await buffer(request)).subarray(5);
      const reply = await method?.(message);
      if (!reply) return fail({ "grpc-status": UNIMPLEMENTED });
      response.addTrailers({ "grpc-status": OK });
      const prefix = Buffer.alloc(5);
      prefix.writeUInt32BE(reply.length, 1);
      response.end(Buffer.concat([prefix, reply]));
    } catch (error) {
      const { message, details } = error as Error & { details?: unknown };
      fail({
        "grpc-status": FAILED,
        "grpc-message": encodeURIComponent(message),
        ...(details instanceof Uint8Array && { "grpc-status-details-bin": Buffer.from(details).toString("base64") }),
      });
    }
  });
}
