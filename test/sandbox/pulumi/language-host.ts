import { shellLine, snapshotOptions } from "../environment";
import type { Launcher, Methods } from "./serve";

const ERROR_ALREADY_LOGGED = 32;

function commandFor(request: any, engine: string): string {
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
  const options = request.getInfo().getOptions()?.toJavaScript() ?? {};
  const variables = {
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    PULUMI_NODEJS_TYPESCRIPT: String(options.typescript ?? true),
    ...(options.tsconfig && { PULUMI_NODEJS_TSCONFIG_PATH: options.tsconfig }),
  };
  const runner = require.resolve("@pulumi/pulumi/cmd/run", { paths: [request.getPwd()] });
  return shellLine(
    "env",
    ...Object.entries(variables).map(([name, value]) => `${name}=${value}`),
    process.execPath,
    ...(runner === require.resolve("@pulumi/pulumi/cmd/run") ? snapshotOptions("program") : []),
    runner,
    ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    ...(request.getDryrun() ? ["--dry-run"] : []),
    request.getInfo().getEntryPoint(),
  );
}

/** Stands in for pulumi-language-nodejs, which conda-forge's engine lacks. It too only starts the SDK's own runner. */
export function languageHost(launcher: Launcher): Methods {
  const empty = async () => Buffer.alloc(0);
  return {
    GetPluginInfo: empty,
    GetRequiredPlugins: empty,
    async Run(message) {
      const { RunRequest, RunResponse } = require("@pulumi/pulumi/proto/language_pb");
      const code = await launcher.run(commandFor(RunRequest.deserializeBinary(message), launcher.engineAddress));
      const response = new RunResponse();
      if (code === ERROR_ALREADY_LOGGED) response.setBail(true);
      else if (code !== 0) response.setError(`Program exited with non-zero exit code: ${code}`);
      return response.serializeBinary();
    },
  };
}
