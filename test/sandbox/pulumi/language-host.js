// Stands in for pulumi-language-nodejs, which conda-forge's engine lacks. Like the real one, it only starts the SDK's
// own runner. Plain JavaScript, because every pulumi command waits for it.
const { spawn } = require("node:child_process");
const grpc = require("@grpc/grpc-js");
const { LanguageRuntimeService } = require("@pulumi/pulumi/proto/language_grpc_pb");
const { GetRequiredPluginsResponse, RunResponse } = require("@pulumi/pulumi/proto/language_pb");
const { PluginInfo } = require("@pulumi/pulumi/proto/plugin_pb");

const ERROR_ALREADY_LOGGED = 32;
const engine = process.argv.at(-1);
let program;

function run({ request }, reply) {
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
    reply(null, response);
  });
}

const server = new grpc.Server();
server.addService(LanguageRuntimeService, {
  run,
  getRequiredPlugins: (_, reply) => reply(null, new GetRequiredPluginsResponse()),
  getPluginInfo: (_, reply) => reply(null, new PluginInfo()),
});
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(port);
});

// A killed engine stops none of its plugins.
const parent = process.ppid;
setInterval(() => {
  if (process.ppid === parent) return;
  program?.kill("SIGKILL");
  process.exit(1);
}, 200);
