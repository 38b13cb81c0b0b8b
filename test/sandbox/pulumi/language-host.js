// Stands in for pulumi-language-nodejs, which conda-forge's engine lacks. Like the real one, it only starts the SDK's
// own runner. The engine starts it twice for each command, so it is plain JavaScript and speaks gRPC without a library.
const { spawn } = require("node:child_process");
const { createServer } = require("node:http2");
const { buffer } = require("node:stream/consumers");

const OK = 0;
const UNIMPLEMENTED = 12;
const ERROR_ALREADY_LOGGED = 32;
const engine = process.argv.at(-1);
let program;

function run(message, reply) {
  const { RunRequest, RunResponse } = require("@pulumi/pulumi/proto/language_pb");
  const request = RunRequest.deserializeBinary(message);
  const flags = {
    monitor: request.getMonitorAddress(),
    engine,
    organization: request.getOrganization(),
    project: request.getProject(),
    "root-directory": request.getInfo().getRootDirectory(),
    stack: request.getStack(),
    pwd: request.getPwd(),
    parallel: request.getParallel(),
  };
  const args = [
    require.resolve("@pulumi/pulumi/cmd/run", { paths: [request.getPwd()] }),
    ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    ...(request.getDryrun() ? ["--dry-run"] : []),
    request.getInfo().getEntryPoint(),
  ];
  const options = request.getInfo().getOptions()?.toJavaScript() ?? {};
  const env = {
    ...process.env,
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    PULUMI_NODEJS_TYPESCRIPT: String(options.typescript ?? true),
    PULUMI_NODEJS_TSCONFIG_PATH: options.tsconfig,
  };
  program = spawn(process.execPath, args, { env, stdio: ["ignore", "inherit", "inherit"] });
  program.on("exit", (code, signal) => {
    const response = new RunResponse();
    if (code === ERROR_ALREADY_LOGGED) response.setBail(true);
    else if (code !== 0) response.setError(`Program exited with non-zero exit code: ${code ?? signal}`);
    reply(response.serializeBinary());
  });
}

const empty = (_, reply) => reply(Buffer.alloc(0));
const methods = { Run: run, GetPluginInfo: empty, GetRequiredPlugins: empty };

// A gRPC message is one byte for compression, four for the length, and then the protobuf.
const server = createServer(async (request, response) => {
  const message = (await buffer(request)).subarray(5);
  const method = methods[request.url.split("/").at(-1)];
  response.setHeader("content-type", "application/grpc");
  response.addTrailers({ "grpc-status": method ? OK : UNIMPLEMENTED });
  if (!method) return response.end();
  method(message, (reply) => {
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(reply.length, 1);
    response.end(Buffer.concat([prefix, reply]));
  });
});
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));

// A killed engine stops none of its plugins.
const parent = process.ppid;
setInterval(() => {
  if (process.ppid === parent) return;
  program?.kill("SIGKILL");
  process.exit(1);
}, 200);
