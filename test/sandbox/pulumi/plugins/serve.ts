import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer as createHttp2Server } from "node:http2";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import type { Environment } from "../../environment";
import { listen } from "../../net";
import { methodsOf, type Plugin } from "./protocol";

const [OK, FAILED, UNIMPLEMENTED] = [0, 2, 12];

/** Puts a plugin where the engine looks for the installed SDK's version. Each provider instance gets a `Plugin`. */
export async function servePlugin(pulumiHome: string, name: string, create: (env: Environment) => Plugin) {
  const { version } = require(`@pulumi/${name}/package.json`);
  const control = await listen(
    createServer(async (socket) => {
      socket.on("error", () => socket.destroy());
      const lines = createInterface(socket).on("error", () => socket.destroy());
      const env = await new Promise<string>((resolve) => lines.once("line", resolve));
      const service = await listen(grpcServer(methodsOf(create(JSON.parse(env)), version)));
      socket.write(`${service.port}\n`);
      if (!socket.closed) await once(socket, "close").catch(() => undefined);
      await service.stop();
    }),
  );
  const directory = join(pulumiHome, "plugins", `resource-${name}-v${version}`);
  const script = `#!/bin/sh\nexec '${process.execPath}' '${join(__dirname, "launcher.js")}' ${control.port}\n`;
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, `pulumi-resource-${name}`), script, { mode: 0o755 });
  return control;
}

/** A gRPC message is one byte for compression, four for the length, and then the protobuf. */
function grpcServer(methods: ReturnType<typeof methodsOf>) {
  return createHttp2Server(async (request, response) => {
    const method = methods[request.url.split("/").at(-1)!];
    response.setHeader("content-type", "application/grpc");
    try {
      const message = (await buffer(request)).subarray(5);
      const reply = await method?.(message);
      response.addTrailers({ "grpc-status": reply ? OK : UNIMPLEMENTED });
      if (!reply) return void response.end();
      const prefix = Buffer.alloc(5);
      prefix.writeUInt32BE(reply.length, 1);
      response.end(Buffer.concat([prefix, reply]));
    } catch (error) {
      response.addTrailers({ "grpc-status": FAILED, "grpc-message": encodeURIComponent((error as Error).message) });
      response.end();
    }
  });
}
