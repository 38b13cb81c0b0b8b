import { isDeepStrictEqual, promisify } from "node:util";

export type Properties = Record<string, any>;

export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export interface Subject {
  type: string;
  /** The resource's name in the program. */
  name: string;
}

/** What a change would do to a stored resource. */
export interface Plan {
  /** The outputs after an update, as far as they are known before it. */
  planned: Properties;
  changed: string[];
  /** Those of `changed` that replace the resource. */
  replacing: string[];
  deletesFirst?: boolean;
}

export interface Change {
  oldInputs: Properties;
  outputs: Properties;
  news: Properties;
  /** An engine before 3.214 leaves this empty when it retries a failed update. */
  ignoreChanges: string[];
}

/** One instance of a provider. What it makes and changes is asked of it only outside a preview. */
export interface Plugin {
  /** Which of these changed settings replace the provider, and so all its resources. */
  configReplaces(changed: string[], olds: Properties, news: Properties): string[];
  configure(config: Properties): void;
  /** Adds the provider's defaults to the inputs. `olds` is empty for a new resource and for a replacement. */
  check?(subject: Subject, olds: Properties, news: Properties, seed: Uint8Array): Properties;
  plan(subject: Subject, change: Change): Plan;
  create(subject: Subject, inputs: Properties): Promise<{ id: string; outputs: Properties }>;
  update(subject: Subject, outputs: Properties, planned: Properties): Promise<Properties>;
  /** The properties that a refresh finds changed in the cloud, or `undefined` if the resource is gone. */
  read?(subject: Subject, outputs: Properties): Properties | undefined;
  delete(subject: Subject, outputs: Properties): Promise<void>;
  invoke?(token: string, args: Properties): Properties;
  /** The children of a component that the plugin builds. The engine does not ask while a setting of the provider is unknown. */
  construct?(subject: Subject, inputs: Properties): (Subject & { inputs: Properties })[];
}

/** A create that failed after the thing had come to exist. The engine stores it, and updates it in the next run. */
export class InitError extends Error {
  /** An `ErrorResourceInitFailed`, in a `google.rpc.Status`. */
  details?: Uint8Array;

  constructor(
    message: string,
    readonly id: string,
    readonly outputs: Properties = {},
  ) {
    super(message);
  }
}

export function changedKeys(olds: Properties, news: Properties): string[] {
  const keys = Object.keys({ ...olds, ...news });
  return keys.filter((key) => !key.startsWith("__") && !isDeepStrictEqual(olds[key], news[key]));
}

const [DIFF_NONE, DIFF_SOME] = [1, 2];

/** A plugin registers a component's resources with the engine as a program does. `register` resolves to the URN. */
function connectToMonitor(address: string) {
  const { ResourceMonitorClient } = require("@pulumi/pulumi/proto/resource_grpc_pb");
  const { RegisterResourceRequest } = require("@pulumi/pulumi/proto/resource_pb");
  const { credentials } = require(require.resolve("@grpc/grpc-js", { paths: [require.resolve("@pulumi/pulumi")] }));
  const client = new ResourceMonitorClient(address, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  const send = promisify(client.registerResource).bind(client);
  return {
    register: async ({ type, name }: Subject, complete: (request: any) => unknown): Promise<string> =>
      (await send(complete(new RegisterResourceRequest().setType(type).setName(name)))).getUrn(),
    close: () => client.close(),
  };
}

/** The part of Pulumi's `ResourceProvider` service that a plugin needs, from bytes to bytes. */
export function methodsOf(plugin: Plugin, version: string): Record<string, (bytes: Buffer) => Promise<Uint8Array>> {
  const proto = require("@pulumi/pulumi/proto/provider_pb");
  const { PluginInfo } = require("@pulumi/pulumi/proto/plugin_pb");
  const { Status } = require("@pulumi/pulumi/proto/status_pb");
  const { Struct } = require(
    require.resolve("google-protobuf/google/protobuf/struct_pb", { paths: [require.resolve("@pulumi/pulumi")] }),
  );
  const read = (struct: any): Properties => struct?.toJavaScript() ?? {};
  const write = (values: Properties) => Struct.fromJavaScript(JSON.parse(JSON.stringify(values)));
  const subjectOf = (request: any): Subject => {
    const [, , types, name] = request.getUrn().split("::");
    return { type: types.split("$").at(-1), name };
  };
  const method = (type: string, answer: (request: any) => any) => async (bytes: Buffer) =>
    (await answer(proto[`${type}Request`].deserializeBinary(bytes)))?.serializeBinary() ?? new Uint8Array();
  const withDetails = (error: Error, inputs: Properties): never => {
    if (!(error instanceof InitError)) throw error;
    const failed = new proto.ErrorResourceInitFailed().setId(error.id).addReasons(error.message);
    failed.setProperties(write({ ...inputs, ...error.outputs })).setInputs(write(inputs));
    const status = new Status().setCode(2).setMessage(error.message);
    status.addDetails().pack(failed.serializeBinary(), "pulumirpc.ErrorResourceInitFailed");
    throw Object.assign(error, { details: status.serializeBinary() });
  };
  const planOf = (request: any): Plan =>
    plugin.plan(subjectOf(request), {
      oldInputs: read(request.getOldInputs()),
      outputs: read(request.getOlds()),
      news: read(request.getNews()),
      ignoreChanges: request.getIgnorechangesList(),
    });
  const diffOf = ({ changed, replacing, deletesFirst = false }: Omit<Plan, "planned">) =>
    new proto.DiffResponse()
      .setChanges(changed.length > 0 ? DIFF_SOME : DIFF_NONE)
      .setDiffsList(changed)
      .setReplacesList(replacing)
      .setDeletebeforereplace(deletesFirst);

  return {
    GetPluginInfo: async () => new PluginInfo().setVersion(version).serializeBinary(),
    CheckConfig: method("Check", (request) => new proto.CheckResponse().setInputs(request.getNews())),
    DiffConfig: method("Diff", (request) => {
      const [olds, news] = [read(request.getOldInputs()), read(request.getNews())];
      const changed = changedKeys(olds, news);
      return diffOf({ changed, replacing: plugin.configReplaces(changed, olds, news) });
    }),
    Configure: method("Configure", (request) => {
      plugin.configure(read(request.getArgs()));
      // The engine has only a plugin that accepts secrets build a component.
      return new proto.ConfigureResponse().setSupportspreview(true).setAcceptsecrets(plugin.construct !== undefined);
    }),
    Check: method("Check", (request) => {
      const [olds, news] = [read(request.getOlds()), read(request.getNews())];
      const inputs = plugin.check?.(subjectOf(request), olds, news, request.getRandomseed_asU8()) ?? news;
      return new proto.CheckResponse().setInputs(write(inputs));
    }),
    Diff: method("Diff", (request) => diffOf(planOf(request))),
    Create: method("Create", async (request) => {
      const inputs = read(request.getProperties());
      const made = request.getPreview()
        ? { id: "", outputs: {} }
        : await plugin.create(subjectOf(request), inputs).catch((error) => withDetails(error, inputs));
      return new proto.CreateResponse().setId(made.id).setProperties(write({ ...inputs, ...made.outputs }));
    }),
    Update: method("Update", async (request) => {
      const { planned } = planOf(request);
      // Terraform's SDK stores the plan even if the update fails, so the next diff finds no change.
      const failed = ({ message }: Error) =>
        withDetails(new InitError(message, request.getId(), planned), read(request.getNews()));
      const outputs = request.getPreview()
        ? {}
        : await plugin.update(subjectOf(request), read(request.getOlds()), planned).catch(failed);
      return new proto.UpdateResponse().setProperties(write({ ...planned, ...outputs }));
    }),
    Read: method("Read", (request) => {
      const [outputs, inputs] = [read(request.getProperties()), read(request.getInputs())];
      const live = plugin.read ? plugin.read(subjectOf(request), outputs) : {};
      if (!live) return new proto.ReadResponse();
      // A refresh updates only those inputs that the program gave.
      const given = Object.fromEntries(Object.entries(live).filter(([key]) => key in inputs));
      return new proto.ReadResponse()
        .setId(request.getId())
        .setProperties(write({ ...outputs, ...live }))
        .setInputs(write({ ...inputs, ...given }));
    }),
    Delete: method("Delete", (request) => plugin.delete(subjectOf(request), read(request.getProperties()))),
    Construct: method("Construct", async (request) => {
      const subject = { type: request.getType(), name: request.getName() };
      if (!plugin.construct) throw new Error(`The stand-in has no component ${subject.type}`);
      const monitor = connectToMonitor(request.getMonitorendpoint());
      try {
        const urn = await monitor.register(subject, (own) => own.setParent(request.getParent()));
        const provider = request.getProvidersMap().get(subject.type.split(":")[0]);
        for (const child of plugin.construct(subject, read(request.getInputs()))) {
          await monitor.register(child, (each) =>
            each.setParent(urn).setCustom(true).setProvider(provider).setObject(write(child.inputs)),
          );
        }
        return new proto.ConstructResponse().setUrn(urn).setState(write({}));
      } finally {
        monitor.close();
      }
    }),
    Invoke: method("Invoke", (request) => {
      if (!plugin.invoke) throw new Error(`The stand-in has no function ${request.getTok()}`);
      return new proto.InvokeResponse().setReturn(write(plugin.invoke(request.getTok(), read(request.getArgs()))));
    }),
  };
}
